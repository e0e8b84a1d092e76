"""The call of `torch.compile` that made a value, so that a copy of the kernel is compiled too.

This imports no PyTorch, since any value of any kernel may be asked about.
"""

import inspect
import sys
from typing import Any, NamedTuple


class CompileCall(NamedTuple):
    model: Any
    keywords: dict[str, Any]


def compile_call_of(value: Any) -> CompileCall | None:
    frames = sys.modules.get("torch._dynamo.eval_frame")
    if frames is None:
        return None
    if isinstance(value, frames.OptimizedModule):
        model, context = value._orig_mod, value.dynamo_ctx
    elif inspect.isfunction(value) and value.__code__.co_filename == frames.__file__:
        enclosed = inspect.getclosurevars(value).nonlocals
        model, context = getattr(value, "__wrapped__", None), enclosed.get("self")
    else:
        return None
    backend: Any = getattr(context, "callback", None)
    while hasattr(backend, "_torchdynamo_orig_backend"):
        backend = backend._torchdynamo_orig_backend
    # torch.compiler.disable makes wrappers of the same kinds, with no back end.
    if not hasattr(backend, "compiler_name"):
        return None
    keywords = {"dynamic": backend.dynamic, "fullgraph": context.fullgraph}
    if hasattr(backend, "config"):
        return CompileCall(model, keywords | {"options": dict(backend.config)})
    registered = sys.modules["torch._dynamo.backends.registry"]._COMPILER_FNS
    is_named = registered.get(backend.compiler_name) is backend.compiler_fn
    keywords["backend"] = backend.compiler_name if is_named else backend.compiler_fn
    return CompileCall(model, keywords | backend.kwargs)

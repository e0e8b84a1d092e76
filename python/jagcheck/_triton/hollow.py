"""Lets a wrapper run on tensors of gigabytes, whose values do not matter, without touching them."""

import math
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

_HUGE = 1 << 26
"""In elements."""


class SkippingHugeOps(TorchDispatchMode):  # type: ignore[misc]
    """An op on a huge tensor, or for one, only gives new memory of the right shape."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first op imports the compiler, which takes seconds.
        return False

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        # Otherwise torch.compile runs the kernel's source in place of what it compiles.
        return True

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not isinstance(function, torch._ops.OpOverload) or not _is_huge(function, args, kwargs):
            return function(*args, **kwargs)
        if function._schema.is_mutable:
            return kwargs.get("out", args[0])
        if any(argument.name == "device" for argument in function._schema.arguments):
            kwargs = kwargs | {"device": "meta"}
        args, kwargs = tree_map_only(torch.Tensor, lambda it: it.to("meta"), (args, kwargs))
        return tree_map_only(torch.Tensor, _with_memory, function(*args, **kwargs))


def _is_huge(op: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    # An op of the user's may launch a kernel, and `empty` touches nothing as it is.
    if op.namespace != "aten" or op.is_view or "empty" in op.__name__:
        return False
    counts = [it.numel() for it in tree_leaves((args, kwargs)) if isinstance(it, torch.Tensor)]
    if not op._schema.is_mutable:
        shapes = (it for it in args if isinstance(it, list) and all(type(n) is int for n in it))
        counts += map(math.prod, shapes)
    return max(counts, default=0) > _HUGE


def _with_memory(meta: Any) -> Any:
    tensor = torch.empty_strided(meta.shape, meta.stride(), dtype=meta.dtype)
    return tensor if tensor.numel() > _HUGE else tensor.zero_()

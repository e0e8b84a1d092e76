"""vLLM's `unified_attention`, from its installed files. The rest of vLLM needs a GPU, and is left out."""

import ast
import enum
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
import triton
from kernels import Launch


class _Platform:
    """A GPU with nothing special about it."""

    def fp8_dtype(self) -> Any:
        return torch.float8_e4m3fn

    def __getattr__(self, question: str) -> Any:
        return lambda *_: False


def unified_attention() -> Launch:
    """vLLM's `unified_attention`: 32 heads of 128, 32 queries on 512 keys, float16"""
    attend = _load()
    torch.manual_seed(0)
    q, (k, v) = torch.randn(32, 32, 128).half(), torch.randn(2, 32, 16, 32, 128).half()
    offsets, keys, pages = torch.tensor([0, 32]), torch.tensor([512]), torch.randperm(32)[None]

    def launch() -> Any:
        out = torch.full_like(q, torch.nan)
        rows = offsets.int(), 32, keys.int(), 512
        attend(q, k, v, out, *rows, 128**-0.5, True, (-1, -1), pages.int(), 0, None, None, None)
        return out

    return launch


def _load() -> Any:
    spec = find_spec("vllm")
    assert spec and spec.origin, "install vllm with --no-deps"
    root = Path(spec.origin).parent
    tree = ast.parse((root / "v1/kv_cache_interface.py").read_text("utf-8"))
    modes = next(it for it in tree.body if getattr(it, "name", None) == "KVQuantMode")
    exec(ast.unparse(modes), interface := dict(vars(enum)))  # noqa: S102
    contents: dict[str, dict[str, Any]] = {
        "": {"envs": SimpleNamespace(VLLM_BATCH_INVARIANT=False)},
        ".envs": {},
        ".logger": {"init_logger": lambda name: None},
        ".platforms": {"current_platform": _Platform()},
        ".triton_utils": {"triton": triton, "tl": triton.language},
        ".v1.kv_cache_interface": {"KVQuantMode": interface["KVQuantMode"]},
        ".v1.attention.ops": {"__path__": [str(root / "v1/attention/ops")]},
    }
    for name, attributes in contents.items():
        module = sys.modules[f"vllm{name}"] = ModuleType(f"vllm{name}")
        vars(module).update(attributes)
    from vllm.v1.attention.ops import triton_unified_attention

    return triton_unified_attention.unified_attention

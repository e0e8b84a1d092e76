"""Loads the files of vLLM and SGLang that hold kernels. The rest of each needs a GPU, and is stubbed."""

import ast
import enum
import functools
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

import torch
import triton

_REAL_MODULES = (
    *("triton_unified_attention", "triton_attention_helpers", "triton_prefill_attention"),
    *("triton_merge_attn_states", "triton_reshape_and_cache_flash", "mamba.ops.causal_conv1d"),
    *(
        "fused_moe.fused_moe",
        "deep_gemm_utils",
        "fp8_utils",
        "math_utils",
        "triton_utils.allocation",
    ),
    *("extend_attention", "decode_attention", "attention.score_mod", "kernels.moe_align"),
    *("triton_decode_attention", "chunked_prefill_paged_decode", "causal_conv1d_triton"),
    *("ssd_combined", "ssd_bmm", "ssd_chunk_scan", "ssd_chunk_state", "ssd_state_passing"),
    *("mamba_ssm", "mamba2_attn", "fla.ops.fused_recurrent", "fla.ops.op"),
)
_ANSWERED_NO = (
    *("is_hip", "is_gfx95_supported", "is_gfx1250_supported", "is_deep_gemm_e8m0_used"),
    *("enable_swap_ab", "resolve_moe_use_td", "use_rocm_custom_paged_attention"),
    "vllm_is_batch_invariant",
)
_HOPPER = (9, 0)


class _Gpu:
    """An H100, to which any other question gets a no."""

    def is_cuda(self) -> bool:
        return True

    def fp8_dtype(self) -> Any:
        return torch.float8_e4m3fn

    def has_device_capability(self, capability: int) -> bool:
        return divmod(capability, 10) <= _HOPPER

    def is_device_capability_family(self, capability: int) -> bool:
        return capability // 10 == _HOPPER[0]

    def is_sm(self, *version: int) -> bool:
        return _HOPPER[: len(version)] == version

    def is_sm_at_least(self, *version: int) -> bool:
        return _HOPPER >= version

    def __getattr__(self, question: str) -> Any:
        return _no


class _Stubs(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self._values = dict.fromkeys(_ANSWERED_NO, _no) | {
            "triton": triton,
            "tl": triton.language,
            "current_platform": _Gpu(),
            "current_arch": _Gpu,
            "VLLM_BATCH_INVARIANT": False,
            "FP8_DTYPE": torch.float8_e4m3fn,
            "NULL_BLOCK_ID": 0,
            "PAD_SLOT_ID": -1,
            "get_fp8_min_max": lambda: (-448.0, 448.0),
            "is_quantized_kv_cache": lambda name: name.startswith("fp8"),
            "get_max_shared_memory_bytes": lambda *_: 227 << 10,
        }

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in ("vllm", "sglang"):
            return None
        if name.endswith(tuple(f".{it}" for it in _REAL_MODULES)):
            return spec_from_file_location(name, _file_of(name))
        return ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        def attribute(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            if name == "KVQuantMode":
                return _enum_in("vllm.v1.kv_cache_interface", name)
            return self._values.get(name, MagicMock(name=name))

        vars(module)["__getattr__"] = attribute


def install() -> None:
    sys.meta_path.insert(0, _Stubs())


def _no(*args: object, **keywords: object) -> bool:
    return False


def _file_of(module: str) -> Path:
    package, *path = module.split(".")
    spec = PathFinder.find_spec(package)
    assert spec and spec.origin, f"install {package} with --no-deps"
    return Path(spec.origin).parent.joinpath(*path).with_suffix(".py")


@functools.cache
def _enum_in(module: str, name: str) -> Any:
    tree, scope = ast.parse(_file_of(module).read_text("utf-8")), dict(vars(enum))
    exec(ast.unparse(next(it for it in tree.body if getattr(it, "name", None) == name)), scope)  # noqa: S102
    return scope[name]

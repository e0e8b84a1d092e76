"""PyTorch's tensors, in and out. Neither way copies."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.utils.dlpack import to_dlpack

from jagcheck._containers import cuda, dtypes

# Every version of PyTorch exports these with DLPack, which is the quickest way out.
COMMON = {
    *(torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
}
INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class CudaLibrary(cuda.Library):
    """Works on PyTorch's current stream, and takes results from its allocator."""

    def __init__(self, first: Any) -> None:
        super().__init__(first, first.device.index)
        self.stream = torch.cuda.current_stream(first.device).cuda_stream

    def capsule_of(self, value: Any, is_written: bool) -> object:
        if not isinstance(value, torch.Tensor):
            return super().capsule_of(value, is_written)
        if not value.is_cuda:
            return None
        if value.is_nested or value.layout is not torch.strided or value.is_quantized:
            raise TypeError(
                "a nested, sparse or quantized tensor must be made flat and plain first"
            )
        if is_written:
            _prepare_out(value)
            return to_dlpack(_untracked(value))
        return to_dlpack(_untracked(value).resolve_conj().resolve_neg().contiguous())

    def flatten(self, rows: Any) -> tuple[object, list[object]]:
        return flatten(rows) or super().flatten(rows)

    def convert(self, value: Any, dtype: str) -> object:
        return value.to(getattr(torch, dtype))

    def empty(self, shape: list[int], dtype: str) -> object:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=self.first.device)


def cuda_library(value: Any) -> cuda.Library | None:
    return CudaLibrary(value) if isinstance(value, torch.Tensor) and value.is_cuda else None


def reader(kind: type) -> Callable[[Any], object] | None:
    if kind is torch.Tensor and not _is_watched():
        return _tensor
    return _any_tensor if issubclass(kind, torch.Tensor) else None


def flatten(tensor: Any) -> tuple[object, list[object]] | None:
    if getattr(tensor, "layout", None) is not torch.jagged:
        return None
    # Its rows lie end to end unless it was narrowed, and along the first axis unless transposed.
    if tensor.lengths() is not None or not isinstance(tensor.shape[1], torch.SymInt):
        return None
    values, offsets = _untracked(tensor).values(), tensor.offsets()
    return values[offsets[0] : offsets[-1]], [offsets - offsets[0]]


def writable(out: Any) -> object:
    _prepare_out(out)
    return _any_tensor(out)


def _prepare_out(out: Any) -> None:
    if not isinstance(out, torch.Tensor) or out.is_nested or out.is_conj() or out.is_neg():
        raise TypeError("out must be a plain tensor, not a nested, conjugate or negated view")
    # Autograd then notices if it had saved the old contents.
    if not out.is_inference():
        torch.autograd.graph.increment_version(out)


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    return dtypes.named(str(dtype).removeprefix("torch."), dtype.itemsize)


def tensor_of(array: np.ndarray[Any, Any]) -> Any:
    if array.dtype.kind in "biufc" and array.dtype.isbuiltin == 1:
        return torch.from_numpy(array)
    dtype = getattr(torch, dtypes.name_of(array.dtype), None)
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"torch has no dtype {array.dtype}")
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)


def snapshot(tensor: Any) -> object:
    if _is_watched():
        _refuse_tracing()
    return tensor.detach().clone()


def _tensor(tensor: Any) -> object:
    # DLPack would drop the first two silently. It refuses nested and sparse tensors.
    if tensor.requires_grad or tensor.is_neg() or tensor.dtype not in COMMON:
        return _any_tensor(tensor)
    try:
        return to_dlpack(tensor)
    except (BufferError, RuntimeError):
        return _any_tensor(tensor)


def _any_tensor(given: Any) -> object:
    tensor = _readable(given)
    if tensor.is_nested:
        return list(tensor.unbind())
    if tensor.layout is not torch.strided or tensor.is_quantized:
        raise TypeError("a sparse or quantized tensor must be made dense, or dequantized, first")
    tensor, dtype = tensor.resolve_conj().resolve_neg(), numpy_dtype(tensor.dtype)
    if dtype.isbuiltin == 1:
        return tensor.numpy()
    return tensor.view(INTEGERS[dtype.itemsize]).numpy().view(dtype)


def _readable(tensor: Any) -> Any:
    if not tensor.is_cpu:
        raise TypeError(f"a tensor is on {tensor.device}, so move it with .cpu() first")
    return _untracked(tensor)


def _is_watched() -> bool:
    """Whether PyTorch may be recording or transforming operations, which it cannot do with ours."""
    return bool(
        forward_ad._current_level >= 0
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._len_torch_function_stack()
        or torch._C._are_functorch_transforms_active()
    )


def _refuse_tracing() -> None:
    # It is slow to import, and whatever traces with it has done so.
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if torch.jit.is_tracing() or (proxies and proxies.get_proxy_mode() is not None):
        raise ValueError(
            "PyTorch is tracing this call, and would keep its answer for every later input."
            " Call jagcheck outside the traced code, or wrap the call in torch.library.custom_op"
        )


def _untracked(tensor: Any) -> Any:
    """`tensor`, unless PyTorch would lose track of something that it is following."""
    if _is_watched():
        _refuse_tracing()
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            raise ValueError(
                "a tensor is inside a transform of torch.func, which cannot follow it here"
            )
        if forward_ad.unpack_dual(tensor).tangent is not None:
            raise ValueError(
                "a tensor has a tangent, which would be lost here, so .detach() it first"
            )
    if not tensor.requires_grad:
        return tensor
    if torch.is_grad_enabled():
        raise ValueError("a tensor requires grad, which would be lost here, so .detach() it first")
    return tensor.detach()

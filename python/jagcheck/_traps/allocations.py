"""Gives each tensor that PyTorch allocates other memory, and leaves it an ordinary tensor."""

# A failure's script has a copy of this file, so it imports only PyTorch and the standard library.

import ctypes
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

ALIGNMENT = 64
"""The alignment of PyTorch's own CPU allocator."""

_UNWRITTEN = {
    *("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
}
_WRITTEN = {
    *("zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones"),
    *("full", "full_like", "new_full", "clone"),
}
_RESIZING = {"resize_", "resize_as_"}


def swap_memory(storage: Any, other: Any) -> None:
    """Swaps the data of two storages. Each keeps its allocator, so PyTorch's can still be resized.

    PyTorch has no call for this. A `StorageImpl` has two words of header, and then four of
    `DataPtr`, which owns the memory, and one of size.
    """
    fields: list[Any] = [(ctypes.c_size_t * 7).from_address(it._cdata) for it in (storage, other)]
    if [(it[2], it[6]) for it in fields] != [(it.data_ptr(), len(it)) for it in (storage, other)]:
        raise RuntimeError(f"the storages of PyTorch {torch.__version__} have an unknown layout")
    fields[0][2:], fields[1][2:] = fields[1][2:], fields[0][2:]


class Allocator:
    """Moves new tensors into poisoned storages. `allocate` takes a tensor and its op's name."""

    def __init__(self, device: Any, allocate: Callable[[Any, str], Any]) -> None:
        self._device, self._allocate = torch.empty(0, device=device).device, allocate

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = getattr(function, "__name__", "").partition(".")[0]
        is_resize = name in _RESIZING and self._is_ordinary(args[0])
        written = len(args[0].untyped_storage()) if is_resize else 0
        made = function(*args, **kwargs)
        is_new = name in _UNWRITTEN or name in _WRITTEN
        is_new = is_new and "out" not in kwargs and not kwargs.get("pin_memory")
        if is_resize or (is_new and self._is_ordinary(made)):
            size = len(made.untyped_storage())
            if size > written:
                self._move(made, name, size if name in _WRITTEN else written)
        return made

    def _move(self, tensor: Any, name: str, written: int) -> None:
        storage, poisoned = tensor.untyped_storage(), self._allocate(tensor, name)
        if written:
            poisoned[:written].copy_(storage[:written])
        swap_memory(storage, poisoned)

    def _is_ordinary(self, tensor: Any) -> bool:
        return bool(
            type(tensor) is torch.Tensor
            and tensor.layout == torch.strided
            and not (tensor.is_nested or tensor.is_quantized)
            and tensor.device == self._device
        )


class AllocatingEverywhere(TorchDispatchMode):  # type: ignore[misc]
    """Also sees backward passes and the inside of ops. An argument of -0.0 may become 0."""

    supports_higher_order_operators = True

    def __init__(self, allocator: Allocator) -> None:
        super().__init__()
        self._allocator = allocator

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
        key = None if types else _key_of_users_kernel(function, args, kwargs)
        if key is None:
            return self._allocator.call(function, args, kwargs or {})
        # The mode is off while it handles an op, but this one has a kernel inside.
        with self:
            return function.redispatch(torch.DispatchKeySet(key), *args, **kwargs or {})


def _key_of_users_kernel(op: Any, args: Any, kwargs: Any) -> Any:
    """The dispatch key that would handle this call next, unless its kernel is PyTorch's own."""
    if not isinstance(op, torch._ops.OpOverload) or op.namespace in ("prim", "profiler"):
        return None
    if op.namespace == "aten" and not _is_replaced(op, "CPU", "CUDA", "XPU", "MPS"):
        return None
    # PyTorch's own ops take a number for a tensor, but `redispatch` does not.
    types = zip((it.type for it in op._schema.arguments), args)
    if any(str(kind) == "Tensor" and not isinstance(it, torch.Tensor) for kind, it in types):
        return None
    keys = torch.DispatchKeySet(torch.DispatchKey.Undefined)
    for argument in torch.utils._pytree.tree_leaves((args, kwargs)):
        if isinstance(argument, torch.Tensor):
            keys |= torch._C._dispatch_keys(argument)
    below = torch._C._dispatch_keyset_full_after(torch.DispatchKey.BackendSelect)
    key = (keys & below).highestPriorityTypeId()
    if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "BackendSelect"):
        key = torch.DispatchKey.BackendSelect
    return key if op.namespace != "aten" or _is_replaced(op, key.name) else None


def _is_replaced(op: Any, *keys: str) -> bool:
    name = op.name().replace("::", "/")
    return not torch.library._impls.isdisjoint([f"{name}/{key}" for key in keys])


if hasattr(_frames := torch._C._dynamo.eval_frame, "set_code_exec_strategy"):
    # Or else torch.compile would take the mode for part of the kernel, and compile it too.
    _frames.set_code_exec_strategy(
        AllocatingEverywhere.__torch_dispatch__.__code__,
        _frames._FrameExecStrategy(_frames._FrameAction.SKIP, _frames._FrameAction.SKIP),
    )

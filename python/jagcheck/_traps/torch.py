"""PyTorch tensors in the harness's memory: those that a kernel is lent, and those that it makes."""

from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from .._native import Loan, Traps

_UNWRITTEN = {
    *("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
}
_WRITTEN = {
    *("zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones"),
    *("full", "full_like", "new_full", "clone"),
}


class Memory:
    """Makes tensors of loans. On a device each is a copy, with its canaries around it."""

    def __init__(self, device: Any, is_copied: bool) -> None:
        self.device, self._is_copied = device, is_copied
        self._copies: list[tuple[Any, Any]] = []

    def tensor(self, loan: Loan, dtype: Any, *offset_shape_and_strides: Any) -> Any:
        whole = torch.from_numpy(np.asarray(loan))
        if self._is_copied:
            self._copies.append((whole, whole.to(self.device, copy=True)))
            whole = self._copies[-1][1]
        storage = whole.untyped_storage()[loan.start : loan.stop]
        tensor = torch.empty(0, dtype=dtype, device=self.device)
        return tensor.set_(storage, *offset_shape_and_strides)

    def copy_back(self) -> None:
        """Lets the harness see what the kernel did to each copy."""
        for original, copy in self._copies:
            original.copy_(copy)


class Allocator:
    """Moves each tensor that a kernel allocates between guards. An empty one gets poison."""

    def __init__(self, memory: Memory, traps: Traps) -> None:
        self.memory, self._traps = memory, traps

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = getattr(function, "__name__", "").partition(".")[0]
        if name == "resize_" and type(args[0]) is torch.Tensor:
            _make_resizable(args[0])
        made = function(*args, **kwargs)
        if name not in _UNWRITTEN and name not in _WRITTEN:
            return made
        if "out" in kwargs or kwargs.get("pin_memory") or not self._is_ordinary(made):
            return made
        size = made.element_size()
        label = f"a tensor of shape {list(made.shape)} from {name}"
        loan = self._traps.allocate(label, made.untyped_storage().nbytes() // size, size, False)
        moved = self.memory.tensor(loan, made.dtype, 0, made.shape, made.stride())
        return moved if name in _UNWRITTEN else moved.copy_(made)

    def _is_ordinary(self, made: Any) -> bool:
        # An op may grow a tensor of no elements, which ours would not allow.
        return bool(
            type(made) is torch.Tensor
            and made.layout == torch.strided
            and not (made.is_nested or made.is_quantized or made.requires_grad)
            and made.device == self.memory.device
            and made.numel() > 0
        )


class AllocatingInPython(TorchFunctionMode):  # type: ignore[misc]
    """Sees only the calls that the kernel's own Python makes, and keeps every bit of them."""

    def __init__(self, allocator: Allocator) -> None:
        super().__init__()
        self._allocator = allocator

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if torch.compiler.is_compiling():
            return function(*args, **kwargs or {})
        return self._allocator.call(function, args, kwargs or {})


class AllocatingEverywhere(TorchDispatchMode):  # type: ignore[misc]
    """Also sees backward passes and custom ops. An argument of -0.0 may become its default, 0."""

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
        if types or function.name() not in torch._library.custom_ops.OPDEFS:
            return self._allocator.call(function, args, kwargs or {})
        backend = getattr(torch.DispatchKey, self._allocator.memory.device.type.upper())
        # The mode is off while it handles an op, but this one has a kernel inside.
        with self:
            return function.redispatch(torch.DispatchKeySet(backend), *args, **kwargs or {})


def _make_resizable(tensor: Any) -> None:
    storage = tensor.untyped_storage()
    if not storage.resizable():
        tensor.set_(storage.clone(), tensor.storage_offset(), tensor.shape, tensor.stride())

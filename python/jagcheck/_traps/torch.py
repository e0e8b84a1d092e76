"""PyTorch tensors in the harness's memory: those that a kernel is lent, and those that it makes."""

from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .._native import Loan, Traps

_UNWRITTEN = {
    *("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
}
_WRITTEN = {
    *("zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones"),
    *("full", "full_like", "new_full", "clone", "_to_copy"),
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
        return whole.new_empty(0, dtype=dtype).set_(storage, *offset_shape_and_strides)

    def copy_back(self) -> None:
        """Lets the harness see what the kernel did to each copy."""
        for original, copy in self._copies:
            original.copy_(copy)


class TrappedAllocations(TorchDispatchMode):  # type: ignore[misc]
    """Moves each tensor that the kernel allocates between guards. An empty one gets poison."""

    supports_higher_order_operators = True

    def __init__(self, memory: Memory, traps: Traps) -> None:
        super().__init__()
        self._memory, self._traps = memory, traps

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
        if not types and self._is_custom_op(function):
            # The mode is off while it handles an op, but this one has a kernel inside.
            with self:
                return function.redispatch(self._backend(), *args, **kwargs)
        name = function.__name__.partition(".")[0]
        if name == "resize_" and not types and not args[0].untyped_storage().resizable():
            tensor, storage = args[0], args[0].untyped_storage().clone()
            tensor.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
        made = function(*args, **kwargs)
        is_allocation = name in _UNWRITTEN or name in _WRITTEN
        if is_allocation and self._is_ordinary(made) and not kwargs.get("pin_memory"):
            return made if "out" in kwargs else self._moved(made, name)
        return made

    def _moved(self, made: Any, name: str) -> Any:
        size = made.element_size()
        count = made.untyped_storage().nbytes() // size
        label = f"a tensor of shape {list(made.shape)} from {name.lstrip('_')}"
        loan = self._traps.allocate(label, count, size, False)
        moved = self._memory.tensor(loan, made.dtype, 0, made.shape, made.stride())
        return moved if name in _UNWRITTEN else moved.copy_(made)

    def _is_ordinary(self, made: Any) -> bool:
        # An op may grow a tensor of no elements, which ours would not allow.
        return bool(
            type(made) is torch.Tensor
            and made.layout == torch.strided
            and not (made.is_nested or made.is_quantized)
            and made.device == self._memory.device
            and made.numel() > 0
        )

    def _backend(self) -> Any:
        return torch.DispatchKeySet(getattr(torch.DispatchKey, self._memory.device.type.upper()))

    def _is_custom_op(self, function: Any) -> bool:
        return function.namespace != "aten" and function.name() in torch._library.custom_ops.OPDEFS

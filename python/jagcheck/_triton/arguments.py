"""The arguments of a launch, as the simulator takes them."""

import gc
import operator
import sys
from collections.abc import Iterable
from typing import Any

from .problems import OnDevice

RawStorage = tuple[int, int]
"""Its address and its bytes."""


class Arguments:
    """It holds each storage that the launch may touch."""

    def __init__(self, types: Iterable[Any], values: Iterable[Any], has_descriptors: bool) -> None:
        """`types` are Triton's. On a GPU that has no descriptors, it passes their fields apart."""
        self._has_descriptors = has_descriptors
        self.storages: list[Any] = []
        self.raw: list[object] = []
        self._others: list[Any] = []
        self._generations = iter(range(3))
        self._add_all(types, values)

    def storage_at(self, address: int) -> RawStorage | None:
        """For a table of pointers. Its tensors are usually new, so the young objects come first."""
        while True:
            for storage in self._others:
                if 0 <= address - storage.data_ptr() < storage.nbytes():
                    self.storages.append(storage)
                    return storage.data_ptr(), storage.nbytes()
            if (generation := next(self._generations, None)) is None:
                return None
            self._others += [
                it.untyped_storage() for it in gc.get_objects(generation) if _has_memory(it)
            ]

    def _add_all(self, types: Iterable[Any], values: Iterable[Any]) -> None:
        for kind, value in zip(types, values):
            if isinstance(kind, tuple):
                self._add_all(kind, value)
            elif kind[0] == "*":
                self.raw.append(self._pointer(value) if hasattr(value, "data_ptr") else value or 0)
            elif kind[0] in "iu":
                self.raw.append(operator.index(value))
            elif kind.startswith("tensordesc"):
                self._add_descriptor(value)
            elif kind != "constexpr":
                self.raw.append(float(value))

    def _add_descriptor(self, descriptor: Any) -> None:
        base, shape, strides = self._pointer(descriptor.base), descriptor.shape, descriptor.strides
        flags = [descriptor.padding == "nan"]
        if hasattr(descriptor, "round_f32_to_tf32"):
            flags.append(descriptor.round_f32_to_tf32)
        if self._has_descriptors:
            self.raw.append((base, shape, strides, *[*flags, False][:2]))
        else:
            self.raw += [base, *shape, *strides, *flags]
        self.raw += [*shape, *strides]

    def _pointer(self, value: Any) -> tuple[RawStorage, int, int]:
        # What `triton.reinterpret` gives has its tensor as a base.
        tensor = value if hasattr(value, "untyped_storage") else value.base
        if not tensor.is_cpu:
            raise OnDevice(f"the simulator cannot run a kernel on a tensor on {tensor.device}")
        storage = tensor.untyped_storage()
        self.storages.append(storage)
        # An empty tensor has a null pointer, which would not say where it lies.
        offset = tensor.storage_offset() * tensor.element_size()
        return (storage.data_ptr(), storage.nbytes()), offset, tensor.numel()


def _has_memory(tensor: Any) -> bool:
    torch = sys.modules["torch"]
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.is_cpu
    return bool(
        is_plain and torch._C._has_storage(tensor) and not torch._is_functional_tensor(tensor)
    )

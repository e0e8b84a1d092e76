"""One call of an adapter's function, with or without traps."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .._native import Traps
from .._triton import interpreter
from .values import Array

_INDICES = ("splits", "partitions", "offsets", "q_offsets", "k_offsets")


class Call:
    """With no traps."""

    def place(self, name: str, array: Array) -> Array:
        return array

    def run(self, function: Callable[[], Any]) -> Any:
        return function()

    def stray_access(self) -> str | None:
        """Describes an access out of bounds, if there was one. Call it once, at the end."""
        return None


class TrappedCall(Call):
    def __init__(self, is_strided: bool) -> None:
        self._traps, self._is_strided = Traps(), is_strided

    def place(self, name: str, array: Array) -> Array:
        if array.dtype.hasobject or array.size == 0:
            return array
        raw = array.dtype.name, array.shape, array.tobytes()
        buffer, strides = self._traps.guarded_copy(
            name, raw, self._is_strided and name not in _INDICES
        )
        strides = [it * array.itemsize for it in strides]
        return np.ndarray(array.shape, array.dtype, np.asarray(buffer), buffer.start, strides)

    def run(self, function: Callable[[], Any]) -> Any:
        with interpreter.hooks(), self._around_torch():
            return self._traps.around_numpy(function)

    def stray_access(self) -> str | None:
        return self._traps.stray_access()

    def _around_torch(self) -> AbstractContextManager[object]:
        if "torch" not in sys.modules:
            return nullcontext()
        from .._traps.torch import AllocatingInPython, CpuMemory, TrappingAllocator

        return AllocatingInPython(TrappingAllocator(CpuMemory("cpu"), self._traps))

"""Watches Triton's interpreter, to see a stray access that stops short of a guard page, to name
its line, and to stop one that would crash.

This uses private APIs. Where a version of Triton lacks one, the traps work without that part.
"""

import ctypes
import gc
import mmap
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._native import Traps
from .patching import Patches

_MS_ASYNC = 1
_msync = ctypes.CDLL(None).msync
_msync.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class _Access(NamedTuple):
    """A method of the interpreter that touches memory, and where two of its arguments stand."""

    is_write: bool
    pointers_at: int
    mask_at: int


_ACCESSES = {
    "create_masked_load": _Access(is_write=False, pointers_at=0, mask_at=1),
    "create_masked_store": _Access(is_write=True, pointers_at=0, mask_at=2),
    "create_atomic_rmw": _Access(is_write=True, pointers_at=1, mask_at=3),
}


def is_interpreted() -> bool:
    return os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")


def is_watched() -> bool:
    """Whether the interpreter is loaded, where each access is held to the exact bounds."""
    return "triton.runtime.interpreter" in sys.modules


def has_autotuned_kernels() -> bool:
    autotuner = getattr(sys.modules.get("triton.runtime.autotuner"), "Autotuner", None)
    return autotuner is not None and any(
        type(it) is autotuner for it in gc.get_referrers(autotuner)
    )


class StrayAccess(BaseException):
    """An access that would crash. The interpreter would wrap an ordinary exception."""


class Bfloat16Launch(BaseException):
    """A launch in that dtype, which the interpreter computes wrongly."""


class InterpreterHooks:
    def __init__(self, traps: Traps, stops_at_bfloat16: bool = False) -> None:
        self._traps, self._stops_at_bfloat16 = traps, stops_at_bfloat16
        self.site: str | None = None
        """The line that first touched a guard."""

    @contextmanager
    def installed(self) -> Iterator[None]:
        interpreter = sys.modules.get("triton.runtime.interpreter")
        if interpreter is None:
            yield
            return
        with Patches() as patches:
            patches.wrap(interpreter, "_implicit_cvt", self._converting)
            builder = getattr(interpreter, "InterpreterBuilder", None)
            for name, access in _ACCESSES.items():
                patches.wrap(builder, name, self._accessing, access)
            if is_interpreted():
                autotuner = getattr(sys.modules.get("triton.runtime.autotuner"), "Autotuner", None)
                # Timing needs a GPU. With a tie, it takes its first configuration.
                patches.wrap(autotuner, "_bench", lambda _: lambda *_, **__: [0.0])
            yield

    def _converting(self, convert: Callable[..., Any]) -> Callable[..., Any]:
        def converting(argument: Any) -> Any:
            converted = convert(argument)
            if hasattr(argument, "untyped_storage"):
                if self._stops_at_bfloat16 and str(argument.dtype) == "torch.bfloat16":
                    raise Bfloat16Launch
                if argument.numel() == 0:
                    # PyTorch gives it a null pointer, but its storage has the guards.
                    converted.handle.data[...] = argument.untyped_storage().data_ptr()
            return converted

        return converting

    def _accessing(self, method: Callable[..., Any], access: _Access) -> Callable[..., Any]:
        def accessing(builder: Any, *args: Any, **kwargs: Any) -> Any:
            pointers, mask = args[access.pointers_at].data, args[access.mask_at].data
            used = pointers[mask.astype(bool)] if pointers.shape == mask.shape else np.empty(0)
            for address in (int(used.min()), int(used.max())) if used.size else ():
                if _msync(address - address % mmap.PAGESIZE, 1, _MS_ASYNC) != 0:
                    place = "an empty tensor" if address < 1 << 24 else "memory far from any tensor"
                    verb = "wrote" if access.is_write else "read"
                    raise StrayAccess(f"it {verb} {place}, in {_kernel_line()}")
            width = max(args[access.pointers_at].get_element_ty().primitive_bitwidth // 8, 1)
            self._traps.observe(used.astype(np.uint64).tobytes(), width, access.is_write)
            result = method(builder, *args, **kwargs)
            if self.site is None and self._traps.has_touched_guard():
                self.site = _kernel_line()
            return result

        return accessing


def _kernel_line() -> str:
    inner = (sys.modules["triton"].__path__[0] + os.sep, __file__)
    frame = next(it for it in traceback.extract_stack()[::-1] if not it.filename.startswith(inner))
    return f"{Path(frame.filename).name}:{frame.lineno}: {frame.line}"

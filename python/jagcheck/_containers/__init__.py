"""Getting at the data in other libraries' containers, for the extension module.

A library is imported only once one of its objects has turned up.
"""

import copy
import functools
import importlib
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from jagcheck._containers import cuda, protocols

Reader = Callable[[Any], object]

# Each has a module here, whose `reader` knows those of its classes that no protocol serves well.
LIBRARIES = {"awkward", "numpy", "pandas", "polars", "pyarrow", "torch"}


def reader(kind: type) -> Reader:
    """What puts objects of this class in a form that the extension module reads, with their nulls.

    That is None for a null, a sequence, a NumPy array, a DLPack capsule, an exporter of Arrow's
    capsules, or else a single item. The answer holds for one call.
    """
    for module in _modules(kind):
        if read := module.reader(kind):
            return cast(Reader, read)
    return protocols.unwrap


def flatten(value: Any) -> tuple[object, list[object]] | None:
    """The flat values and the row splits of a container that is made of those."""
    flat_form = _flattener(value.__class__)
    return flat_form and flat_form(value)


def cuda_library(value: Any) -> cuda.Library | None:
    """What serves a call whose first tensor is `value`, if that is on a GPU."""
    return _locator(value.__class__)(value)


def writable(out: Any) -> object:
    """A NumPy array over the memory of `out`."""
    if "torch" not in _libraries(out.__class__):
        raise TypeError(f"out must be a NumPy array or a torch tensor, not {type(out).__name__}")
    return _module("torch").writable(out)


def snapshot(tensor: Any) -> object:
    """A copy on the same device, which shares no memory and no graph with `tensor`."""
    if "torch" in _libraries(tensor.__class__):
        return _module("torch").snapshot(tensor)
    return copy.deepcopy(tensor)


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    is_torchs = "torch" in _libraries(dtype.__class__)
    named: np.dtype[Any] = np.dtype(_module("torch").numpy_dtype(dtype) if is_torchs else dtype)
    return named


@functools.lru_cache(256)
def _flattener(kind: type) -> Callable[[Any], Any] | None:
    flatteners = (getattr(module, "flatten", None) for module in _modules(kind))
    return next(filter(None, flatteners), None)


@functools.lru_cache(256)
def _locator(kind: type) -> Callable[[Any], cuda.Library | None]:
    return _module("torch").cuda_library if "torch" in _libraries(kind) else cuda.library_of


@functools.lru_cache(256)
def _modules(kind: type) -> list[Any]:
    return [_module(library) for library in _libraries(kind)]


def _libraries(kind: type) -> list[str]:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return [package for package in packages if package in LIBRARIES]


def _module(library: str) -> Any:
    return importlib.import_module(f"{__name__}.{library}")

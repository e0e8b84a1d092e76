"""NumPy's subclasses of `ndarray`."""

from collections.abc import Callable
from typing import Any

import numpy as np


def reader(kind: type) -> Callable[[Any], object] | None:
    if issubclass(kind, np.ma.MaskedArray):
        return _masked
    return np.asarray if issubclass(kind, np.ndarray) else None


def with_nulls(present: Any, nulls: Any) -> Any:
    """A masked array that has `present` wherever `nulls` is false."""
    values = np.zeros(len(nulls), present.dtype)
    values[~nulls] = present
    return np.ma.array(values, mask=nulls)


def _masked(array: Any) -> object:
    nulls = np.ma.getmask(array)
    if nulls.dtype.names and np.any(nulls != np.zeros((), nulls.dtype)):
        raise TypeError("the fields of records cannot be masked")
    return array if not nulls.dtype.names and nulls.any() else np.asarray(array)

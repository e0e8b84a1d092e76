"""Awkward's arrays, without going through pyarrow."""

from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np


def reader(kind: type) -> Callable[[Any], object] | None:
    return _array if issubclass(kind, ak.Array) else None


def flatten(array: Any) -> tuple[object, list[object]] | None:
    if not isinstance(array, ak.Array) or not _holds_numbers(array):
        return None
    splits: list[object] = []
    while not array.layout.purelist_isregular:
        lengths = ak.to_numpy(ak.fill_none(ak.num(array, axis=1), 0))
        splits.append(np.concatenate([[0], np.cumsum(lengths)]))
        array = ak.flatten(array, axis=1)
    return (ak.to_numpy(array, allow_missing=True), splits) if splits else None


def _array(array: Any) -> object:
    if not _holds_numbers(array):
        return array.to_list()
    is_regular = array.layout.purelist_isregular
    return ak.to_numpy(array, allow_missing=True) if is_regular else list(array)


def _holds_numbers(array: Any) -> bool:
    """It does not if its items are strings or records, or have mixed types or none."""
    kind = array.type.content
    while hasattr(kind, "content") and kind.parameter("__array__") not in ("string", "bytestring"):
        kind = kind.content
    return isinstance(kind, ak.types.NumpyType)

"""Offsets in the terms of systems that describe rows in another way."""

import numpy as np

from ...adapter import Array

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")


def row_ids(offsets: Array) -> Array:
    """The row of each value."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=offsets.dtype), np.diff(offsets))


def longest(offsets: Array) -> int:
    return int(np.diff(offsets).max(initial=0))


def occupied(offsets: Array) -> Array:
    """Which cells hold a value, once the rows are padded to the longest."""
    return np.arange(longest(offsets)) < np.diff(offsets)[:, None]


def padded(values: Array, offsets: Array) -> Array:
    mask = occupied(offsets)
    dense = np.zeros(mask.shape + values.shape[1:], values.dtype)
    dense[mask] = values
    return dense

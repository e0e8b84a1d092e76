"""Awkward Array's reducers and its softmax."""

from typing import Any

import awkward as ak

from ...adapter import Adapter, Array, Unsupported
from ._rows import INTEGERS

adapter = Adapter(
    "awkward-reducers",
    dtypes=["float16", "float32", "float64", *INTEGERS],
    valid_only=True,
    grade="strict",
)


def rows(values: Array, offsets: Array) -> Any:
    content = ak.contents.NumpyArray(values)
    return ak.Array(ak.contents.ListOffsetArray(ak.index.Index(offsets), content))


@adapter.op
def row_reduce(values: Array, offsets: Array, reduction: str) -> Any:
    reduced = getattr(ak, reduction)(rows(values, offsets), axis=1, mask_identity=False)
    # A mean is a float64, and a sum of integers has 64 bits.
    return ak.to_numpy(reduced).astype(values.dtype)


@adapter.op
def row_softmax(values: Array, offsets: Array) -> Any:
    if values.ndim > 1:
        raise Unsupported("a softmax along any axis but the last")
    return ak.to_numpy(ak.flatten(ak.softmax(rows(values, offsets), axis=-1)))

"""Awkward Array's padding."""

from typing import Any

import awkward as ak
import numpy as np

from ..adapter import DTYPES, Adapter, Array, Partition, Shape
from ._requests import ragged_sizes

adapter = Adapter(
    "awkward",
    dtypes=[dtype for dtype in DTYPES if dtype != "string"],
    partition_types=["ROW_SPLITS"],
    # Its offsets may start anywhere and stop short.
    valid_only=True,
    without=["tensor-default"],
)


def nested(values: Array, splits: list[Array]) -> Any:
    layout = ak.contents.NumpyArray(values)
    for level in reversed(splits):
        layout = ak.contents.ListOffsetArray(ak.index.Index(level), layout)
    return ak.Array(layout)


@adapter.op
def ragged_to_dense(
    values: Array, partitions: list[Partition], shape: Shape, default: Array
) -> Any:
    splits = [level.data for level in partitions]
    rows = len(splits[0]) - 1 if shape is None or shape[0] is None else shape[0]
    array = nested(values, splits)
    for axis, size in enumerate([rows, *ragged_sizes(shape, splits)]):
        array = ak.pad_none(array, size, axis=axis, clip=True)
    fill: Any = default[()]
    # A missing row or cell comes out as masked numbers.
    return np.ma.filled(ak.to_numpy(array), fill)


adapter.serve()

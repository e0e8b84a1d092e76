"""TensorFlow's segment ops for sorted ids."""

from typing import Any

import tensorflow as tf

from ...adapter import Adapter, Array, Unsupported
from ._rows import FLOATS, INTEGERS, row_ids

adapter = Adapter(
    "tensorflow-segment",
    dtypes=[*FLOATS, *INTEGERS],
    valid_only=True,
    grade="narrow",
    empty_max="zero",
    empty_mean="zero",
)


@adapter.op
def row_reduce(values: Array, offsets: Array, reduction: str) -> Any:
    if len(offsets) > 1 and offsets[-2] == offsets[-1]:
        raise Unsupported("an empty last row, which ids cannot describe")
    return getattr(tf.math, f"segment_{reduction}")(values, row_ids(offsets)).numpy()

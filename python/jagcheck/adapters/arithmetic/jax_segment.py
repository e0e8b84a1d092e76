"""JAX's `segment_sum`, `segment_max` and `segment_min`."""

from functools import partial

import jax

from ...adapter import Adapter, Array
from ._jax import run
from ._rows import FLOATS, INTEGERS, row_ids

adapter = Adapter(
    "jax-segment",
    dtypes=[*FLOATS, *INTEGERS],
    valid_only=True,
    without=["reduction:mean"],
    grade="narrow",
)


@adapter.op
def row_reduce(values: Array, offsets: Array, reduction: str) -> Array:
    reduce = getattr(jax.ops, f"segment_{reduction}")
    rows = len(offsets) - 1
    return run(
        partial(reduce, num_segments=rows, indices_are_sorted=True), values, row_ids(offsets)
    )

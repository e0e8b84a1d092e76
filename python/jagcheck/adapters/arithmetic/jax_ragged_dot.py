"""JAX's `ragged_dot` and `ragged_dot_general`."""

from functools import partial

import numpy as np
from jax import lax

from ...adapter import Adapter, Array
from ._jax import run
from ._rows import FLOATS

adapter = Adapter("jax-ragged-dot", dtypes=FLOATS, valid_only=True, grade="strict")

ALONG_ROWS = lax.RaggedDotDimensionNumbers(
    dot_dimension_numbers=(([0], [0]), ([], [])), lhs_ragged_dimensions=[0], rhs_group_dimensions=[]
)


@adapter.op
def row_matmul(values: Array, offsets: Array, weights: Array) -> Array:
    return run(lax.ragged_dot, values, weights, np.diff(offsets))


@adapter.op
def row_contract(a: Array, b: Array, offsets: Array) -> Array:
    contract = partial(lax.ragged_dot_general, ragged_dot_dimension_numbers=ALONG_ROWS)
    return run(contract, a, b, np.diff(offsets))

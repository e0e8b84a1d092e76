"""A JAX function. It compiles for each new shape, so a few cases take as long as many elsewhere."""

import jax
import jax.numpy as jnp

from jagcheck.testing import check


@jax.jit
def segment_softmax(values, row_ids, lengths):
    scores = values.astype(jnp.float32)
    highest = jax.ops.segment_max(jax.lax.stop_gradient(scores), row_ids, len(lengths))
    weights = jnp.exp(scores - highest[row_ids])
    totals = jax.ops.segment_sum(weights, row_ids, len(lengths))
    return (weights / totals[row_ids]).astype(values.dtype)


def test_segment_softmax():
    check(segment_softmax, "row_softmax", framework="jax", gradients=True, cases=20)

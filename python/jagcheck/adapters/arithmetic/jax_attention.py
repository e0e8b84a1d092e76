"""JAX's `dot_product_attention`, which takes padded rows and their lengths."""

from typing import Any

import jax
import numpy as np

from ...adapter import Adapter, Array
from ._jax import run
from ._rows import longest, occupied, padded

adapter = Adapter(
    "jax-attention",
    # Compiled for the CPU, its products refuse float16.
    dtypes=["bfloat16", "float32", "float64"],
    index_dtypes=["int32"],
    valid_only=True,
    grade="strict",
    causal_alignment="start",
    no_key="open",
)


@adapter.op
def attention(
    q: Array,
    k: Array,
    v: Array,
    q_offsets: Array,
    k_offsets: Array,
    scale: float,
    causal: bool,
    window: int | None,
) -> Any:
    def batch(values: Array, offsets: Array) -> Array:
        # It takes only keys and values of one size, and zeros add nothing to a product.
        spare = max(k.shape[2], v.shape[2]) - values.shape[2]
        return padded(np.pad(values, [(0, 0), (0, 0), (0, spare)]), offsets)

    def attend(*rows: Any) -> Any:
        return jax.nn.dot_product_attention(
            *rows,
            scale=scale,
            is_causal=causal,
            query_seq_lengths=np.diff(q_offsets),
            key_value_seq_lengths=np.diff(k_offsets),
            local_window_size=None if window is None else (window, longest(k_offsets)),
        )

    attended = run(attend, batch(q, q_offsets), batch(k, k_offsets), batch(v, k_offsets))
    return attended[occupied(q_offsets)][..., : v.shape[2]]

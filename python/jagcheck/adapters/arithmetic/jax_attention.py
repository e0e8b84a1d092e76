"""JAX's `dot_product_attention`, which takes padded rows and their lengths."""

from typing import Any

import jax
import numpy as np

from ...adapter import Adapter, Array, Unsupported
from ._jax import run
from ._rows import FLOATS, longest, occupied, padded

adapter = Adapter(
    "jax-attention",
    dtypes=FLOATS,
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
    if k.shape != v.shape:
        raise Unsupported("keys and values of different sizes")

    def attend(*rows: Any) -> Any:
        return jax.nn.dot_product_attention(
            *rows,
            scale=scale,
            is_causal=causal,
            query_seq_lengths=np.diff(q_offsets),
            key_value_seq_lengths=np.diff(k_offsets),
            local_window_size=None if window is None else (window, longest(k_offsets)),
        )

    attended = run(attend, padded(q, q_offsets), padded(k, k_offsets), padded(v, k_offsets))
    return attended[occupied(q_offsets)]

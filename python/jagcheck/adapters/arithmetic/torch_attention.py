"""PyTorch's `scaled_dot_product_attention`, on the CPU, called once for each row."""

from itertools import pairwise
from typing import Any

import torch

from ...adapter import Adapter, Array
from .._tensors import to_numpy, to_torch
from ._rows import FLOATS

adapter = Adapter(
    "torch-attention",
    dtypes=FLOATS,
    valid_only=True,
    without=["window"],
    grade="strict",
    causal_alignment="start",
)


def batches(values: Array, offsets: Array) -> list[Any]:
    """Each row as a batch of one, with its heads outermost."""
    return [to_torch(values)[None, start:end].transpose(1, 2) for start, end in pairwise(offsets)]


@adapter.op
def attention(
    q: Array,
    k: Array,
    v: Array,
    q_offsets: Array,
    k_offsets: Array,
    scale: float,
    causal: bool,
    window: None,
) -> Any:
    rows = zip(batches(q, q_offsets), batches(k, k_offsets), batches(v, k_offsets))
    attend = torch.nn.functional.scaled_dot_product_attention
    attended = [attend(*row, scale=scale, is_causal=causal, enable_gqa=True) for row in rows]
    no_rows = to_torch(q).new_empty(0, q.shape[1], v.shape[2])
    return to_numpy(torch.cat([no_rows, *(it[0].transpose(0, 1) for it in attended)]))

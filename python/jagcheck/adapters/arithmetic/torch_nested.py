"""Arithmetic on PyTorch's nested tensors of the jagged layout, on the CPU."""

from typing import Any

import torch

from ...adapter import Adapter, Array
from .._tensors import to_numpy, to_torch
from ._rows import FLOATS, longest

adapter = Adapter(
    "torch-nested",
    # Wider unsigned integers have few kernels.
    dtypes=[*FLOATS, "int8", "int16", "int32", "int64", "uint8"],
    valid_only=True,
    # On the CPU its attention has no masks, and a key head for each query head.
    without=["causal", "window", "grouped-heads"],
    grade="mixed",
    empty_max="lowest",
)


def nested(values: Array, offsets: Any) -> Any:
    # Without the longest row's length, each row would be padded to the length of all together.
    width = longest(to_numpy(offsets))
    return torch.nested.nested_tensor_from_jagged(to_torch(values), offsets, max_seqlen=width)


@adapter.op
def row_reduce(values: Array, offsets: Array, reduction: str) -> Any:
    rows = nested(values, to_torch(offsets))
    if reduction == "sum":
        # By default, integers are summed into int64.
        return to_numpy(rows.sum(1, dtype=rows.dtype))
    return to_numpy({"mean": rows.mean, "max": rows.amax, "min": rows.amin}[reduction](1))


@adapter.op
def row_softmax(values: Array, offsets: Array) -> Any:
    return to_numpy(nested(values, to_torch(offsets)).softmax(1).values())


@adapter.op
def row_matmul(values: Array, offsets: Array, weights: Array) -> Any:
    return to_numpy((nested(values, to_torch(offsets)) @ to_torch(weights)).values())


@adapter.op
def row_contract(a: Array, b: Array, offsets: Array) -> Any:
    # Two nested tensors have the same rows only if they share one tensor of offsets.
    shared = to_torch(offsets)
    return to_numpy(nested(a, shared).transpose(1, 2) @ nested(b, shared))


@adapter.op
def attention(
    q: Array, k: Array, v: Array, q_offsets: Array, k_offsets: Array, scale: float, **_masks: object
) -> Any:
    shared = to_torch(k_offsets)
    rows = nested(q, to_torch(q_offsets)), nested(k, shared), nested(v, shared)
    heads = (it.transpose(1, 2) for it in rows)
    attended = torch.nn.functional.scaled_dot_product_attention(*heads, scale=scale)
    return to_numpy(attended.transpose(1, 2).values())

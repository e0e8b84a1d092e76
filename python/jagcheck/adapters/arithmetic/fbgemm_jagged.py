"""FBGEMM's softmax and products of jagged tensors, on the CPU."""

from typing import Any

import fbgemm_gpu  # noqa: F401 - it registers the operators.
import torch

from ...adapter import Adapter, Array
from .._requests import with_flat_cells
from .._tensors import to_numpy, to_torch
from ._rows import longest

adapter = Adapter(
    "fbgemm-jagged", dtypes=["float16", "bfloat16", "float32"], valid_only=True, grade="mixed"
)


@adapter.op
def row_softmax(values: Array, offsets: Array) -> Any:
    weights, _ = torch.ops.fbgemm.jagged_softmax(
        to_torch(with_flat_cells(values, 1)), to_torch(offsets), longest(offsets)
    )
    return to_numpy(weights).reshape(values.shape)


@adapter.op
def row_matmul(values: Array, offsets: Array, weights: Array) -> Any:
    tensors = map(to_torch, (values, offsets, weights))
    products, _ = torch.ops.fbgemm.jagged_dense_bmm(*tensors, longest(offsets))
    return to_numpy(products)


@adapter.op
def row_contract(a: Array, b: Array, offsets: Array) -> Any:
    tensors = map(to_torch, (a, b, offsets))
    return to_numpy(torch.ops.fbgemm.jagged_jagged_bmm(*tensors, longest(offsets)))

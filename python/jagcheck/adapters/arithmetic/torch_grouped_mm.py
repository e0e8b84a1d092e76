"""PyTorch's `_grouped_mm`, on the CPU."""

from typing import Any

import torch

from ...adapter import Adapter, Array
from .._tensors import to_numpy, to_torch

adapter = Adapter(
    "torch-grouped-mm",
    dtypes=["float16", "bfloat16", "float32"],
    index_dtypes=["int32"],
    valid_only=True,
    grade="strict",
)

STRIDE_BYTES = 16


def aligned(matrices: Array) -> Any:
    """The same elements, with the strides that the kernel demands."""
    *outer, width = matrices.shape
    unit = STRIDE_BYTES // matrices.itemsize
    tensor = to_torch(matrices)
    return tensor.new_zeros(*outer, (width // unit + 1) * unit)[..., :width].copy_(tensor)


@adapter.op
def row_matmul(values: Array, offsets: Array, weights: Array) -> Any:
    return to_numpy(torch._grouped_mm(aligned(values), aligned(weights), to_torch(offsets[1:])))


@adapter.op
def row_contract(a: Array, b: Array, offsets: Array) -> Any:
    return to_numpy(torch._grouped_mm(aligned(a).T, aligned(b), to_torch(offsets[1:])))

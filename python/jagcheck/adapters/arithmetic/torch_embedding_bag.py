"""PyTorch's `embedding_bag`, on the CPU, with the values as its table."""

from typing import Any

import numpy as np
import torch

from ...adapter import Adapter, Array
from .._requests import with_flat_cells
from .._tensors import to_numpy, to_torch
from ._rows import FLOATS

adapter = Adapter(
    "torch-embedding-bag",
    dtypes=FLOATS,
    valid_only=True,
    without=["reduction:min"],
    grade="narrow",
    empty_max="zero",
    empty_mean="zero",
)


@adapter.op
def row_reduce(values: Array, offsets: Array, reduction: str) -> Any:
    bags = torch.nn.functional.embedding_bag(
        to_torch(np.arange(len(values), dtype=offsets.dtype)),
        to_torch(with_flat_cells(values, 1)),
        to_torch(offsets),
        mode=reduction,
        include_last_offset=True,
    )
    return to_numpy(bags).reshape(len(bags), *values.shape[1:])

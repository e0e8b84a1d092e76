"""PyTorch's `segment_reduce`, on the CPU."""

from typing import Any

import torch

from ...adapter import Adapter, Array
from .._tensors import to_numpy, to_torch
from ._rows import FLOATS

adapter = Adapter("torch-segment-reduce", dtypes=FLOATS, valid_only=True, grade="narrow")


@adapter.op
def row_reduce(values: Array, offsets: Array, reduction: str) -> Any:
    return to_numpy(torch.segment_reduce(to_torch(values), reduction, offsets=to_torch(offsets)))

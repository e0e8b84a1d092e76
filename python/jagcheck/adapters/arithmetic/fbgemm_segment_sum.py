"""FBGEMM's `segment_sum_csr`, on the CPU."""

from typing import Any

import fbgemm_gpu  # noqa: F401 - it registers the operators.
import torch

from ...adapter import Adapter, Array
from .._tensors import to_numpy, to_torch

adapter = Adapter(
    "fbgemm-segment-sum",
    dtypes=["int32", "int64", "float16", "bfloat16", "float32"],
    valid_only=True,
    without=["reduction:mean", "reduction:max", "reduction:min", "inner-axes"],
    grade="narrow",
)


@adapter.op
def row_reduce(values: Array, offsets: Array, reduction: str) -> Any:
    return to_numpy(torch.ops.fbgemm.segment_sum_csr(1, to_torch(offsets), to_torch(values)))

"""FBGEMM's jagged tensor operators, on the CPU."""

from typing import Any

import fbgemm_gpu  # noqa: F401 - it registers the operators.
import torch

from ..adapter import Adapter, Array, Partition, Shape
from ._requests import ragged_sizes, with_flat_cells
from ._tensors import to_numpy, to_torch

adapter = Adapter(
    "fbgemm",
    dtypes=["int32", "int64", "float16", "bfloat16", "float32"],
    partition_types=["ROW_SPLITS"],
    max_ragged_rank=5,
    # Offsets are trusted.
    valid_only=True,
    without=["tensor-default", "other-row-count"],
)


@adapter.op
def ragged_to_dense(
    values: Array, partitions: list[Partition], shape: Shape, default: Array
) -> Any:
    splits = [level.data for level in partitions]
    dense = torch.ops.fbgemm.jagged_to_padded_dense(
        to_torch(with_flat_cells(values, 1)),
        [to_torch(level) for level in splits],
        ragged_sizes(shape, splits),
        to_torch(default).item(),
    )
    return to_numpy(dense).reshape(*dense.shape[:-1], *values.shape[1:])


@adapter.op
def dense_to_ragged(dense: Array, splits: list[Array]) -> Any:
    outer_rank = len(splits) + 1
    values, _ = torch.ops.fbgemm.dense_to_jagged(
        to_torch(with_flat_cells(dense, outer_rank)), [to_torch(level) for level in splits]
    )
    return to_numpy(values).reshape(len(values), *dense.shape[outer_rank:])


adapter.serve()

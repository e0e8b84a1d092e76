"""PyTorch's nested tensors and split, on the CPU."""

import argparse
from typing import Any

import numpy as np
import torch

from ..adapter import Adapter, Array, Partition, Shape, Unsupported
from ._requests import ragged_sizes, with_flat_cells
from ._tensors import to_numpy, to_torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("layout", nargs="?", choices=["jagged", "strided"], default="jagged")
layout = parser.parse_args().layout

adapter = Adapter(
    f"torch-{layout}",
    # The padding is a real number, and wider unsigned integers have few kernels.
    dtypes=[
        *("bool", "int8", "int16", "int32", "int64", "uint8"),
        *("float16", "bfloat16", "float32", "float64"),
    ],
    partition_types=["ROW_SPLITS"],
    max_ragged_rank=1,
    # Offsets are trusted.
    valid_only=True,
    without=["tensor-default", "other-row-count"],
)


@adapter.op
def ragged_to_dense(
    values: Array, partitions: list[Partition], shape: Shape, default: Array
) -> Any:
    splits = partitions[0].data
    size = [len(splits) - 1, *ragged_sizes(shape, [splits]), *values.shape[1:]]
    if layout == "jagged":
        nested = torch.nested.nested_tensor_from_jagged(to_torch(values), to_torch(splits))
    elif len(splits) == 1:
        raise Unsupported("no rows, since an empty list cannot tell PyTorch their rank")
    else:
        rows = to_torch(values).split(np.diff(splits).tolist())
        nested = torch.nested.nested_tensor(list(rows), dtype=to_torch(values).dtype)
    return to_numpy(torch.nested.to_padded_tensor(nested, to_torch(default).item(), size))


@adapter.op
def split_v(value: Array, sizes: list[int], axis: int) -> list[Array]:
    return [to_numpy(piece) for piece in torch.split(to_torch(value), sizes, axis)]


def dense_to_ragged(dense: Array, splits: list[Array]) -> Any:
    """The gradient of jagged padding."""
    gather = torch.ops.aten._padded_dense_to_jagged_forward
    values = to_numpy(gather(to_torch(with_flat_cells(dense, 2)), [to_torch(splits[0])]))
    return values.reshape(len(values), *dense.shape[2:])


if layout == "jagged":
    adapter.op(dense_to_ragged)
adapter.serve()

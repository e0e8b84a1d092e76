"""Ragged-tensor kernels that are checked against an executable specification.

>>> to_dense([[1, 2, 3], [4]], default=-1, pad_side="left").tolist()
[[1, 2, 3], [-1, -1, 4]]
"""

from jagcheck import shapes
from jagcheck._campaign import Campaign, campaign
from jagcheck._collate import Collate
from jagcheck._native import (
    TensorPool,
    __version__,
    add,
    attention,
    from_dense,
    row_contract,
    row_cumsum,
    row_matmul,
    row_reduce,
    row_softmax,
    set_cache_limit,
    split,
    to_dense,
)

__all__ = [
    "Campaign",
    "Collate",
    "TensorPool",
    "__version__",
    "add",
    "attention",
    "campaign",
    "from_dense",
    "row_contract",
    "row_cumsum",
    "row_matmul",
    "row_reduce",
    "row_softmax",
    "set_cache_limit",
    "shapes",
    "split",
    "to_dense",
]

"""Partial shapes, and what can be inferred from them.

A shape is None if its rank is unknown, or else a tuple. Each size is a number, None if it is
unknown, or a name that stands for the same unknown wherever it appears.

>>> merge(("n", "n", None), (2, None, 3))
(2, 2, 3)
>>> split_shapes(("batch", 10), [4, -1], axis=1)
[('batch', 4), ('batch', 6)]
"""

from jagcheck._native import (
    broadcast,
    compatible,
    concat,
    dense_shape,
    join,
    merge,
    refines,
    split_shapes,
)

__all__ = [
    "broadcast",
    "compatible",
    "concat",
    "dense_shape",
    "join",
    "merge",
    "refines",
    "split_shapes",
]

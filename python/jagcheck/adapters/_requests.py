"""Shapes in the terms of systems that have no partial shapes, or only vectors for cells."""

import math

import numpy as np

from ..adapter import Array, Shape


def ragged_sizes(shape: Shape, splits: list[Array]) -> list[int]:
    """The size of each ragged axis: as requested, or else that of its longest row."""
    requested = [None] * len(splits) if shape is None else shape[1:]
    return [
        size if isinstance(size, int) else int(np.diff(level).max(initial=0))
        for size, level in zip(requested, splits)
    ]


def with_flat_cells(array: Array, outer_rank: int) -> Array:
    """The array with exactly one axis after its outer ones."""
    return array.reshape(*array.shape[:outer_rank], math.prod(array.shape[outer_rank:]))

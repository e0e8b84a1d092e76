"""Padding in plain Python, to compare with."""

import itertools


def levels(rows, rank):
    """The rows of each level, and then the items. A null row is empty."""
    found = [rows]
    for _ in range(rank):
        found.append([child for row in found[-1] for child in row or []])
    return found


def splits_and_items(rows, rank):
    *above, items = levels(rows, rank)
    return [[0, *itertools.accumulate(len(row or []) for row in level)] for level in above], items


def natural_shape(rows, rank):
    longest = [
        max((len(row or []) for row in level), default=0) for level in levels(rows, rank)[:-1]
    ]
    return [len(rows), *longest]


def padded(rows, shape, default, pad_side="right", cut_side="right"):
    rows, (size, *inner) = list(rows or []), shape
    if inner:
        rows = rows[:size] + [None] * (size - len(rows))
        return [padded(row, inner, default, pad_side, cut_side) for row in rows]
    kept = rows[:size] if cut_side == "right" else rows[max(len(rows) - size, 0) :]
    kept = [default if item is None else item for item in kept]
    gap = [default] * (size - len(kept))
    return kept + gap if pad_side == "right" else gap + kept


def random_rows(random, rank):
    if rank < 0:
        return random.randrange(1, 100)
    return [random_rows(random, rank - 1) for _ in range(random.randrange(5))]

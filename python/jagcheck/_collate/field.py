"""One field of rows in one batch."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import Any

from jagcheck import _native
from jagcheck._collate.settings import Options

# The length of a sample's row, or if it has rows of rows, a tuple with the same for each.
Length = int | tuple["Length", ...]


class Field:
    def __init__(self, name: str, role: str | None, column: list[Any]) -> None:
        self.name, self.role = name, role
        self.rows = _native.rereadable(column)
        self.dtype, self.rank, self._levels = _native.measure(self.rows)
        # How many axes are ragged in this batch: all those of lists, and of arrays those that differ.
        self.seen_ragged_rank = len(self._levels)

        # `alignment` sets the rest.
        self.ragged_rank: int | None = None
        self.leader: Field | None = None
        self.options: Options = {}
        # Those of the options that move items or change a width.
        self.layout: Options = {}

    @property
    def axis(self) -> int:
        """The axis of the batch that the rows run along, and that options act on."""
        return self.ragged_rank or 1

    def lengths(self, axis: int) -> list[Length]:
        """For each sample, along this axis."""
        if axis > len(self._levels):
            self._levels = _native.measure(self.rows, axis)[2]
        lengths: list[Length] = list(self._levels[axis - 1])
        for counts in reversed(self._levels[: axis - 1]):
            rest = iter(lengths)
            lengths = [tuple(islice(rest, count)) for count in counts]
        return lengths

    def mismatch(self, axis: int, other: Field, others_axis: int) -> str | None:
        """Why this field is not as long on `axis` as `other` is on its own. A null row is."""
        own, expected = self.lengths(axis), other.lengths(others_axis)
        if axis != others_axis:
            own, expected = [_common(it) for it in own], [_common(it) for it in expected]
        if own == expected:
            return None
        for number, row in enumerate(self.rows):
            if row is not None and own[number] != expected[number]:
                return (
                    f"row {number} has {own[number]!s:.40} items in {self.name!r},"
                    f" but {expected[number]!s:.40} in {other.name!r}"
                )
        return None

    def only_length(self) -> int | None:
        """That of every row on its axis, if they all have the same."""
        length = _common(tuple(self.lengths(self.axis)))
        return length if isinstance(length, int) else None

    def fill_null_rows(self, make_row: Callable[[int], Any]) -> None:
        """Gives them the lengths of the leader's rows."""
        if self.leader is None or all(row is not None for row in self.rows):
            return

        def made(length: Length) -> Any:
            return make_row(length) if isinstance(length, int) else [made(it) for it in length]

        lengths = self.leader.lengths(self.leader.axis)
        if self.axis != self.leader.axis:
            lengths = [_common(it) for it in lengths]
        self.rows = [made(n) if row is None else row for row, n in zip(self.rows, lengths)]

    def has_ragged_items(self) -> bool:
        """Whether sizes differ on an axis after its own."""
        return any(len(set(level)) > 1 for level in self._levels[self.axis :])

    def has_leading_ones(self) -> bool:
        """Whether each sample is one row inside axes of size 1, as from `return_tensors="pt"`."""
        if self.rank == 1 or max(self._levels[0]) > 1:
            return False
        self.lengths(self.rank - 1)
        return all(max(level, default=1) == 1 for level in self._levels[: self.rank - 1])

    def is_like_tokens(self) -> bool:
        """Ids, tags, flags and boxes are. A vector of floats or an image is not."""
        return self.rank <= 2 and (self.dtype is None or self.dtype.kind in "biu")

    def holds_integers(self) -> bool:
        return self.dtype is None or self.dtype.kind in "iu"

    def runs_along(self, other: Field) -> bool:
        return self is other or (self.leader is not None and self.leader.runs_along(other))


def _common(length: Length) -> Length:
    """One number, if all the rows within are equally long."""
    if isinstance(length, int):
        return length
    distinct = {_common(it) for it in length}
    return distinct.pop() if len(distinct) == 1 else length

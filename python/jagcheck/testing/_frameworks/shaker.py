"""Disturbs each step of a reference as a kernel's rounding would. docs/bounds.md has the model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

Array = Any


class Kind(Enum):
    """What a step does, as far as rounding goes. Steps of no kind only move or select numbers."""

    ADDITION = auto()
    PRODUCT = auto()
    QUOTIENT = auto()
    EXPONENTIAL = auto()
    FUNCTION = auto()
    SUM = auto()
    RUNNING_SUM = auto()
    MATRIX_PRODUCT = auto()


_SUMS = (Kind.SUM, Kind.RUNNING_SUM, Kind.MATRIX_PRODUCT)


def kinds_by_name(**names: str) -> dict[str, Kind]:
    """From the names of the steps of each kind, with spaces between."""
    return {name: Kind[kind.upper()] for kind, each in names.items() for name in each.split()}


def is_carried(kind: Kind | None, operands: Sequence[bool]) -> bool:
    """Whether a result is a running total, which stays in float32, and not a term.

    `operands` says the same of each operand that depends on the inputs.
    """
    if kind is None:
        return all(operands)
    if kind in (Kind.PRODUCT, Kind.QUOTIENT):
        return any(operands)
    return kind in (Kind.ADDITION, Kind.RUNNING_SUM)


@dataclass
class Shaker:
    """Its fields are those of `Steps` in the harness."""

    seed: int
    register: float
    term: float
    least_normal: float
    float8: Sequence[float] | None
    largest: float
    accumulator: float | None
    is_random: bool
    has_shaken: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._random = np.random.default_rng(self.seed)
        # The size of what was last added or subtracted, and of what was so before an exponential.
        self._addend: Array = 0.0
        self._offset: Array = 0.0
        self._has_weights = False

    def step(
        self,
        kind: Kind,
        is_total: bool,
        operands: list[Array],
        compute: Callable[[list[Array] | None], list[Array]],
    ) -> None:
        """Takes a step, and shakes its results where they lie.

        `compute` takes it, with others in place of the float operands if it is given any, and gives
        the float results. Its last call is the one that counts.
        """
        self.has_shaken = True
        # A step may overwrite an operand, so whatever needs them comes first.
        sizes = [np.abs(it) for it in operands] if kind is Kind.ADDITION else []
        if sizes:
            self._addend = sizes[-1]
        elif kind is Kind.EXPONENTIAL:
            self._offset, self._has_weights = self._addend, True
        sums = self._sums(operands, compute) if self.accumulator and kind in _SUMS else []
        factors = None
        if kind is Kind.MATRIX_PRODUCT:
            factors = [self._as_factor(np.array(it)) for it in operands]
        results = compute(factors)
        for result, (ceiling, count) in zip(results, sums):
            self._as_narrow_sum(result, ceiling, count)
        for result in results:
            if is_total:
                self._move(result, self.register * (sum(sizes) if sizes else np.abs(result)))
            if kind is Kind.QUOTIENT:
                self._as_weights(result)
            if not is_total or self.accumulator:
                self.as_term(result)
            self.store(result)

    def store(self, result: Array) -> None:
        """With narrow sums, any result may overflow the dtype or be flushed to 0."""
        if self.accumulator:
            sizes = np.abs(result)
            result *= np.where(sizes > self.largest, np.inf, sizes >= self.least_normal)

    def _as_weights(self, quotient: Array) -> None:
        """A kernel may take a softmax from a rounded log-sum-exp, whose error does not cancel."""
        with suppress(ValueError):  # The shapes of another division need not fit.
            self._move(quotient, self.register * np.abs(quotient) * self._offset)

    def _as_factor(self, array: Array) -> Array:
        """Weights are rounded to FP8 to be multiplied in it, with the largest at about 1."""
        if not (self.float8 and self._has_weights):
            return self.as_term(array)
        (share, least_normal), sizes = self.float8, np.abs(array)
        floor = least_normal * sizes.max(initial=0, where=np.isfinite(sizes))
        return self._move(array, share * np.maximum(sizes, floor) * (array != 0))

    def as_term(self, array: Array) -> Array:
        sizes = np.maximum(np.abs(array), self.least_normal) * (array != 0)
        return self._move(array, self.term * sizes)

    @staticmethod
    def _sums(
        operands: list[Array], compute: Callable[[list[Array]], list[Array]]
    ) -> list[tuple[Array, Array]]:
        """For each result, the sizes of its terms added up, and their number."""
        # They are copied, since each call may write to one `out`.
        ceilings = [it.copy() for it in compute([np.array(np.abs(it)) for it in operands])]
        counts = [it.copy() for it in compute([np.ones_like(it) for it in operands])]
        # A mean of ones does not count them.
        reduced = operands[0].size if len(operands) == 1 else 1
        return [(a, np.fmax(b, reduced / max(b.size, 1))) for a, b in zip(ceilings, counts)]

    def _as_narrow_sum(self, total: Array, ceiling: Array, count: Array) -> None:
        assert self.accumulator
        size, reach = np.abs(total), count * self.accumulator
        self._move(total, self.accumulator * (np.abs(ceiling) / 3 + np.sqrt(count) * size / 5))
        # Terms of one sign are lost more and more as their total grows, and equal ones all alike.
        bias = np.fmin((reach / 4) ** 2, reach) + (0 if self.is_random else reach / 8)
        agreement = np.nan_to_num(size / np.fmax(np.abs(ceiling), size))
        total *= (1 + agreement * bias) ** self._uniform(total)

    def _move(self, array: Array, most: Array) -> Array:
        array += np.where(np.isfinite(most), most, 0) * self._uniform(array)
        return array

    def _uniform(self, like: Array) -> Array:
        return 2 * self._random.random(like.shape, np.float32) - 1

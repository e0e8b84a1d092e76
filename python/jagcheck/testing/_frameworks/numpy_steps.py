"""Shakes the steps of a reference in NumPy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .shaker import Array, Shaker, is_carried, kinds_by_name

_KINDS = kinds_by_name(
    addition="add subtract",
    product="multiply",
    quotient="divide",
    exponential="exp exp2",
    function="""reciprocal power square sqrt expm1 log log2 log10 log1p logaddexp sin cos
        tan sinh cosh tanh expit erf erfc arctan2 hypot multiply.reduce multiply.accumulate""",
    sum="add.reduce add.reduceat logaddexp.reduce var std norm",
    running_sum="add.accumulate logaddexp.accumulate",
    matrix_product="matmul vecdot dot vdot inner outer tensordot einsum convolve",
)


class Shaken(np.ndarray[Any, Any]):
    """An array that depends on the inputs, as does whatever is computed from it."""

    shaker: Shaker
    is_total = False

    @classmethod
    def of(cls, value: Any, shaker: Shaker, is_total: bool = False) -> Any:
        """A view of a float array or scalar. Any other value stays as it is."""
        if not _is_float(value):
            return value
        view = np.asarray(value).view(cls)
        view.shaker, view.is_total = shaker, is_total
        return view

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Shaken):
            self.shaker, self.is_total = source.shaker, source.is_total

    def __getitem__(self, index: Any) -> Any:
        return self.of(super().__getitem__(index), self.shaker, self.is_total)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__ + ("" if method in ("__call__", "outer") else f".{method}")
        if name == "logaddexp" and method == "__call__" and not kwargs:
            return _log_of_sum(*args)
        return self._step(name, partial(getattr(ufunc, method), **_plain(kwargs)), args)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if func.__name__ in _KINDS:
            return self._step(func.__name__, partial(func, **_plain(kwargs)), args)
        # Its own steps come back here, but what it gives may be a plain array.
        result = super().__array_function__(func, types, args, kwargs)
        if isinstance(result, Shaken):
            return result
        return self.of(result, self.shaker, is_carried(None, _totals(args)))

    def _step(self, name: str, function: Callable[..., Any], args: Any) -> Any:
        kind, plain = _KINDS.get(name), _plain(args)
        floats = [at for at, it in enumerate(plain) if _is_float(it)]
        is_total, result = is_carried(kind, _totals(args)), None

        def compute(others: list[Array] | None) -> list[Array]:
            nonlocal result
            replaced = dict(zip(floats, others or []))
            result = function(*(replaced.get(at, it) for at, it in enumerate(plain)))
            if not _is_float(result):
                return []
            result = np.asarray(result)
            return [result]

        if kind is None:
            compute(None)
        else:
            self.shaker.step(kind, is_total, [np.asarray(plain[at]) for at in floats], compute)
        return self.of(result, self.shaker, is_total)


def _log_of_sum(a: Any, b: Any) -> Any:
    """`logaddexp` as a kernel takes it: the logarithm of a rounded sum, with no `log1p`."""
    most = np.maximum(a, b)
    shift = np.where(np.isinf(most), 0, most)
    return shift + np.log(np.exp(a - shift) + np.exp(b - shift))


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f"


def _totals(values: Any) -> list[bool]:
    def within(value: Any) -> Iterator[bool]:
        if isinstance(value, Shaken):
            yield value.is_total
        elif isinstance(value, list | tuple):
            yield from _totals(value)

    return [it for value in values for it in within(value)]


def _plain(value: Any) -> Any:
    match value:
        case Shaken():
            return value.view(np.ndarray)
        case list() | tuple():
            return type(value)(map(_plain, value))
        case dict():
            return {key: _plain(it) for key, it in value.items()}
    return value

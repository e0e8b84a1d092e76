"""The description of an op whose rows are independent."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Axis = str | int
"""A name, or a fixed size. Axes of one name have one size."""


class Role:
    """How a tensor belongs to the rows."""

    def __init__(
        self, *axes: Axis, within: tuple[float, float] | None = None, dtype: object = None
    ) -> None:
        """`within` is the least and the most of its values. Give `dtype` if it is not the op's."""
        if within is not None and np.shape(within) != (2,):
            raise TypeError(f"within must be a pair, the least and the most, not {within!r}")
        self._form: dict[str, object] = {
            "axes": [_axis(axis) for axis in axes],
            "within": None if within is None else [str(float(end)) for end in within],
            "dtype": None if dtype is None else dtype_name(dtype),
        }


class Packed(Role):
    """All rows end to end. The first axis is the ragged one, and the reference gets one row."""


class PerRow(Role):
    """One entry with these axes for each row. The reference gets that row's entry."""


class Shared(Role):
    """One tensor for all the rows. The reference gets it whole."""


class Indices(Packed):
    """Packed integers under the size `below`, with repeats. The reference gets them as int64."""

    def __init__(self, *axes: Axis, below: Axis, dtype: object = None) -> None:
        super().__init__(*axes, dtype=dtype)
        self._form["below"] = _axis(below)


class Op:
    """An op of your own: the role of each argument by name, and the role of each result.

    `reference` takes the arguments of one row, in float64, and gives that row's results. Without
    it, a kernel is held only to the traps and to its own answers.
    """

    def __init__(
        self,
        arguments: Mapping[str, Role],
        returns: Role | Sequence[Role],
        reference: Callable[..., Any] | None = None,
    ) -> None:
        if not isinstance(arguments, Mapping):
            raise TypeError('arguments must be a dict of roles, as {"x": Packed("n", "d")}')
        if reference is not None and not callable(reference):
            raise TypeError(f"reference must be a function of one row, not {reference!r}")
        self.arguments, self.returns, self.reference = dict(arguments), returns, reference
        results = returns if isinstance(returns, tuple | list) else [returns]
        self._form = {
            "arguments": [[name, _form_of(role, name)] for name, role in arguments.items()],
            "returns": [_form_of(role, "returns") for role in results],
            "has_reference": reference is not None,
        }


def dtype_name(dtype: Any) -> str:
    """The name of a dtype of any framework."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)


def _axis(axis: Axis) -> str:
    try:
        return axis if isinstance(axis, str) else str(operator.index(axis))
    except TypeError:
        raise TypeError(
            f'an axis is a name or a size, as in Packed("n", 4), and not {axis!r}'
        ) from None


def _form_of(role: object, name: str) -> dict[str, object]:
    for kind in (Packed, PerRow, Shared):
        if isinstance(role, kind):
            return {"role": kind.__name__, **role._form}
    raise TypeError(
        f"{name} must be a role, made by Packed(…), PerRow(…), Shared(…) or Indices(…), "
        f"and not {role!r}"
    )

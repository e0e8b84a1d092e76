"""The description of an op whose rows are independent."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Axis = str | int
"""A name, a fixed size, or a formula such as "2*r". Axes of one name have one size."""


class Role:
    """How a tensor belongs to the rows."""

    def __init__(
        self,
        *axes: Axis,
        within: tuple[float, float] | None = None,
        also: Sequence[float] = (),
        dtype: object = None,
    ) -> None:
        """`within` is the least and the most of its values, and `also` has some to draw besides.

        Give `dtype` if it is not the op's.
        """
        if within is not None and np.shape(within) != (2,):
            raise TypeError(f"within must be a pair, the least and the most, not {within!r}")
        self._form: dict[str, object] = {
            "axes": [_axis(axis) for axis in axes],
            "within": None if within is None else [str(float(end)) for end in within],
            "also": [str(float(value)) for value in as_list("also", also)],
            "dtype": None if dtype is None else dtype_name(dtype),
            "is_distinct": False,
        }


class Packed(Role):
    """All rows end to end. The first axis is the ragged one, and the reference gets one row."""


class PerRow(Role):
    """One entry with these axes for each row. The reference gets that row's entry."""


class Shared(Role):
    """One tensor for all the rows. The reference gets it whole."""


class Indices(Packed):
    """Packed integers under the size `below`. The reference gets them as int64."""

    def __init__(
        self,
        *axes: Axis,
        below: Axis,
        distinct: bool = False,
        skip: int | None = None,
        also: Sequence[int] = (),
        dtype: object = None,
    ) -> None:
        """With `distinct`, none repeats along the last axis. Some are `skip`, if that is given."""
        super().__init__(
            *axes, also=also if skip is None else [skip, *as_list("also", also)], dtype=dtype
        )
        self._form |= {"below": _axis(below), "is_distinct": bool(distinct)}


class Op:
    """An op of your own.

    Args:
        arguments: The role of each argument, by name.
        returns: The role of the result, or a tuple of them, or a dict of them by name.
        reference: From the arguments of one row, in float64, to that row's results. With neither
            this nor `accepts`, a kernel is held only to the traps and to its own answers.
        updates: The arguments that the kernel changes in place. The reference gives their new
            values after its results.
        options: Lists of plain values. One of each is given by name to the kernel and the reference.
        where: Constraints on the sizes and on each row's lengths, as `["2*r <= d", "n <= m"]`.
        exact: The results must be the reference's, rounded once.
        accepts: For an op with many right answers. It gets one row's arguments and then its
            results, and asserts that they are right.
    """

    def __init__(
        self,
        arguments: Mapping[str, Role],
        returns: Role | Sequence[Role] | Mapping[str, Role],
        reference: Callable[..., Any] | None = None,
        *,
        updates: Sequence[str] = (),
        options: Mapping[str, Sequence[object]] | None = None,
        where: Sequence[str] = (),
        exact: bool = False,
        accepts: Callable[..., Any] | None = None,
    ) -> None:
        if not isinstance(arguments, Mapping):
            raise TypeError('arguments must be a dict of roles, as {"x": Packed("n", "d")}')
        if not isinstance(options, Mapping | None):
            raise TypeError('options must be a dict of lists, as {"interleaved": [False, True]}')
        for name, function in {"reference": reference, "accepts": accepts}.items():
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function of one row, not {function!r}")
        self.arguments, self.returns = dict(arguments), returns
        self.reference, self.accepts = reference, accepts
        roles = list(returns.values()) if isinstance(returns, Mapping) else returns
        results = roles if isinstance(roles, tuple | list) else [roles]
        self._form = {
            "arguments": [[name, _form_of(role, name)] for name, role in arguments.items()],
            "returns": [_form_of(role, "returns") for role in results],
            "result_names": _texts("returns", returns) if isinstance(returns, Mapping) else [],
            "updates": _texts("updates", updates),
            "options": [
                [name, [_option_form(it) for it in as_list(f"the option {name}", values)]]
                for name, values in (options or {}).items()
            ],
            "constraints": _texts("where", where),
            "is_exact": bool(exact),
            "has_reference": reference is not None,
            "has_accepts": accepts is not None,
        }


def dtype_name(dtype: Any) -> str:
    """The name of a dtype of any framework."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)


def as_list(keyword: str, values: Any) -> list[Any]:
    if isinstance(values, str | type) or not isinstance(values, Iterable):
        raise TypeError(f"{keyword} must be a list, as [{values!r}]")
    return list(values)


def option_from(form: Any) -> Any:
    """The value of an option, from its JSON."""
    if isinstance(form, dict):
        return float(form["float"])
    return tuple(map(option_from, form)) if isinstance(form, list) else form


def _option_form(value: object) -> object:
    match value:
        case np.generic():
            return _option_form(value.item())
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | int() | float() | str():
            return value
        case tuple() | list():
            return [_option_form(item) for item in value]
    raise TypeError(f"an option cannot be {value!r}; use None, numbers, strings and tuples")


def _texts(keyword: str, values: Any) -> list[str]:
    for value in (texts := as_list(keyword, values)):
        if not isinstance(value, str):
            raise TypeError(f"{keyword} takes strings, and not {value!r}")
    return texts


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

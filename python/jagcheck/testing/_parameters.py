"""Which parameter of a reference, or of `accepts`, gets which tensor, option or size."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, Literal, NamedTuple

from .._native import Harness
from ._op import option_from

_IN_ORDER: Final = "in order"
_Places = dict[str, int] | Literal["in order"]
"""The position of the tensor that each parameter gets."""


class Names(NamedTuple):
    """What an op of the user's has."""

    arguments: list[str]
    results: int
    """With the new values of those that it updates."""
    options: list[str]
    sizes: list[str]

    @classmethod
    def of(cls, op: Mapping[str, Any], harness: Harness) -> "Names":
        arguments, options = ([name for name, _ in op[it]] for it in ("arguments", "options"))
        return cls(arguments, len(op["returns"]) + len(op["updates"]), options, harness.sizes())


class RowFunction:
    """A function of one row. It gets the tensors by name or in order, and plain values by name."""

    def __init__(self, role: str, function: Callable[..., Any], names: Names, results: int) -> None:
        """It is to get so many `results` after the arguments."""
        self._function, self._values = function, list[str]()
        self._places: _Places | None = _IN_ORDER
        try:
            self._signature = inspect.signature(function)
        except ValueError:
            return
        parameters = self._signature.parameters
        has_any = any(it.kind is it.VAR_KEYWORD for it in parameters.values())
        options = [name for name in names.options if name in parameters or has_any]
        required = [name for name, it in parameters.items() if it.default is it.empty]
        sizes = [name for name in names.sizes if name in required and name not in names.arguments]
        # A tensor that is taken in order may have the name of a size by chance.
        for values in (options, [*options, *sizes]):
            rest = [it for it in parameters.values() if it.name not in values]
            self._values, self._tensors = values, self._signature.replace(parameters=rest)
            self._places = _places(self._tensors, names.arguments, results)
            if self._places is not None:
                return
        raise TypeError(_complaint(role, self._signature, names, results))

    def __call__(self, tensors: Sequence[Any], values: Mapping[str, Any]) -> Any:
        plain = {name: option_from(values[name]) for name in self._values}
        if isinstance(self._places, dict):
            return self._function(
                **{name: tensors[at] for name, at in self._places.items()}, **plain
            )
        if not plain:
            return self._function(*tensors)
        bound = self._signature.bind_partial(**plain)
        bound.arguments.update(self._tensors.bind(*tensors).arguments)
        return self._function(*bound.args, **bound.kwargs)


def _places(signature: inspect.Signature, names: list[str], results: int) -> _Places | None:
    """None if it cannot take the tensors, or could in more than one way."""
    parameters = signature.parameters
    named = {name: at for at, name in enumerate(names) if name in parameters}
    left_out = [name for name in names if name not in named]
    others = [it for it in parameters.values() if it.name not in named]
    # Beside parameters that match by name, one with a default such as 1e-5 is a setting.
    slots = [it.name for it in others if it.default is None or it.default is it.empty]
    if results:
        by_name = named | dict(zip(slots, range(len(names), len(names) + results)))
        is_by_name = len(slots) == results
    elif any(it.kind is it.VAR_KEYWORD for it in others):
        by_name, is_by_name = {name: at for at, name in enumerate(names)}, True
    else:
        by_name, is_by_name = named, not (left_out and others)
    if is_by_name and _can_bind(signature, **by_name):
        return by_name
    by_slot = dict(zip(slots, left_out))
    order = [by_slot.get(name, name) for name in parameters][: len(names)]
    is_clear = not named or (order == names and len(slots) == len(left_out) + results)
    return _IN_ORDER if is_clear and _can_bind(signature, *range(len(names) + results)) else None


def _complaint(role: str, signature: inspect.Signature, names: Names, results: int) -> str:
    left_out = [name for name in names.arguments if name not in signature.parameters]
    if left_out and left_out != names.arguments and not results:
        return (
            f"{role} takes {signature}, and it is not clear where {', '.join(left_out)} "
            "should go; give its parameters the names of the op's arguments"
        )
    after = f", then its {results} result{'s' * (results > 1)}," if results else ""
    return (
        f"{role} takes {signature}, but it gets one row of {', '.join(names.arguments)}{after} and "
        "nothing else, besides any option or size that it names; give any other parameter a default"
    )


def _can_bind(signature: inspect.Signature, /, *args: object, **kwargs: object) -> bool:
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True

"""Taking a user's object apart, without running its own code where that can be helped."""

import copyreg
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from types import MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

LOCKS = {type(threading.Lock()): "Lock", type(threading.RLock()): "RLock"}


class Reduction(NamedTuple):
    """How `pickle` would make an object anew."""

    make: Any
    arguments: tuple[Any, ...]
    state: Any
    items: list[Any]
    entries: dict[Any, Any]


def reduction_of(value: Any) -> Reduction | str | None:
    """A string is its name in its module. None if it cannot be taken apart."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        parts = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(parts, str):
            return parts
        make, arguments, *rest = parts
        state, items, entries = [*rest, None, None, None][:3]
        return Reduction(make, arguments, state, list(items or ()), dict(entries or ()))
    except Exception:  # noqa: BLE001 - each class has its own way to refuse.
        return None


def is_plain(value: Any) -> bool:
    """Whether its attributes are all that there is to it."""
    kind: Any = type(value)
    return kind is not object and kind.__new__ in (object.__new__, SimpleNamespace.__new__)


def attributes_of(value: Any) -> dict[str, Any]:
    """Its own, in its dict or its slots."""
    attributes = {}
    for kind in type(value).__mro__:
        for name, member in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(member, MemberDescriptorType):
                with suppress(AttributeError):
                    attributes[name] = member.__get__(value)
    if isinstance(value, defaultdict):
        attributes["default_factory"] = value.default_factory
    with suppress(AttributeError):
        attributes |= object.__getattribute__(value, "__dict__")
    return attributes


def is_instance(value: Any, module: str, kind: str) -> bool:
    """As `isinstance`, for a class of a library that may not be loaded."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def is_array(value: Any) -> bool:
    return (
        isinstance(value, np.ndarray | np.generic)
        or is_instance(value, "torch", "Tensor")
        or is_instance(value, "jax", "Array")
    )


def receiver_of(method: Any) -> Any:
    """The object of a bound method, in Python or in C; or None."""
    is_method = type(method).__name__ in ("method", "builtin_function_or_method", "method-wrapper")
    receiver = method.__self__ if is_method else None
    return None if isinstance(receiver, ModuleType) else receiver

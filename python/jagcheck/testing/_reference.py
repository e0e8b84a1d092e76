"""Calls the reference of a user's op on one row."""

import bdb
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._workers import stacks
from ._frameworks import Framework, RawTensor
from ._frameworks.shaker import Shaker
from ._launch import listed


class Reference:
    def __init__(
        self, function: Callable[..., Any], names: list[str], framework: Framework
    ) -> None:
        self._function, self._names, self._framework = function, names, framework
        self._keywords = _keywords_of(function, names)

    def call(
        self,
        row: list[RawTensor],
        differentiated: tuple[list[int], list[int]],
        in_float32: bool,
        steps: dict[str, Any] | None,
    ) -> list[RawTensor] | str | None:
        """The results and the gradients, or else words that complete "The reference …".

        `differentiated` has the positions of the arguments and of the results that have gradients.
        It gives None if `steps` are to be shaken, and the reference has none that can be.
        """
        shaker = Shaker(**steps) if steps else None
        try:
            with np.errstate(all="ignore"), self._framework.in_float64():
                tensors = [self._tensor(it, in_float32) for it in row]
                function = partial(self._results, *differentiated)
                if shaker:
                    results = self._framework.with_shaken_steps(function, tensors, shaker)
                else:
                    results = function(tensors)
                raw = [self._framework.to_raw(it) for it in results]
        except bdb.BdbQuit:
            raise
        except SystemExit as ending:
            return f"called exit({ending.code!r})."
        except Exception as error:  # noqa: BLE001 - it is reported as the test's own fault.
            if in_float32:
                # It may hold float64 constants, which some libraries will not mix with float32.
                return self.call(row, differentiated, False, steps)
            if shaker:
                return None
            summary, trace = stacks.of_exception(error)
            return (
                f"raised {summary}. Fix it, or leave such rows out with lengths=, only= or a "
                f"role's within=.\n{trace}"
            )
        if shaker and not shaker.has_shaken:
            return None
        if None in raw:
            kind = type(results[raw.index(None)]).__name__
            return f"returned a {kind}. It must return a tensor for each role in returns."
        return [it for it in raw if it]

    def _tensor(self, raw: RawTensor, in_float32: bool) -> Any:
        dtype, shape, data = raw
        own = "float32" if in_float32 and dtype == "float64" else dtype
        return self._framework.from_array(np.frombuffer(data, dtype).reshape(shape).astype(own))

    def _results(self, arguments: list[int], results: list[int], tensors: list[Any]) -> list[Any]:
        def forward(*inputs: Any) -> list[Any]:
            replaced = dict(zip(arguments, inputs))
            given = {name: replaced.get(at, tensors[at]) for at, name in enumerate(self._names)}
            if self._keywords is None:
                return listed(self._function(*given.values()))
            return listed(self._function(**{name: given[name] for name in self._keywords}))

        if not arguments:
            return forward()
        upstream = list(zip(results, tensors[len(self._names) :]))
        return self._framework.with_gradients(forward, [tensors[at] for at in arguments], upstream)


def _keywords_of(function: Callable[..., Any], names: list[str]) -> list[str] | None:
    """The arguments that it takes by name, or None if it takes them all in order."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return None
    parameters = signature.parameters
    named = [name for name in names if name in parameters]
    left_out = [name for name in names if name not in named]
    others = [it for it in parameters.values() if it.name not in named]
    if any(it.kind is it.VAR_KEYWORD for it in others) and _can_bind(
        signature, **dict.fromkeys(names)
    ):
        return names
    if not (left_out and others) and _can_bind(signature, **dict.fromkeys(named)):
        return named
    # Beside parameters that match by name, one with a default such as 1e-5 is a setting.
    slots = [it for it in others if it.default is None or it.default is it.empty]
    by_slot = dict(zip((it.name for it in slots), left_out))
    order = [by_slot.get(name, name) for name in parameters][: len(names)]
    is_clear = not named or (order == names and len(slots) == len(left_out))
    if is_clear and _can_bind(signature, *names):
        return None
    if named and left_out:
        raise TypeError(
            f"the reference takes {signature}, and it is not clear where {', '.join(left_out)} "
            "should go; give its parameters the names of the op's arguments"
        )
    raise TypeError(
        f"the reference takes {signature}, but it gets one row of {', '.join(names)} and nothing "
        "else; give any other parameter a default"
    )


def _can_bind(signature: inspect.Signature, /, *args: object, **kwargs: object) -> bool:
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True

"""Calls the reference of a user's op on one row."""

import bdb
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._workers import stacks
from ._frameworks import Framework, RawTensor
from ._frameworks.shaker import Shaker
from ._launch import listed
from ._parameters import Names, RowFunction


class Reference:
    def __init__(self, function: Callable[..., Any], names: Names, framework: Framework) -> None:
        self._function = RowFunction("the reference", function, names, results=0)
        self._count, self._framework = len(names.arguments), framework

    def call(
        self,
        row: list[RawTensor],
        values: dict[str, Any],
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
                tensors = [self._framework.from_raw(it, in_float32) for it in row]
                function = partial(self._results, values, *differentiated)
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
                return self.call(row, values, differentiated, False, steps)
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
            return (
                f"returned a {kind}. It must return a tensor for each role in returns and updates."
            )
        return [it for it in raw if it]

    def _results(
        self, values: dict[str, Any], arguments: list[int], results: list[int], tensors: list[Any]
    ) -> list[Any]:
        def forward(*inputs: Any) -> list[Any]:
            replaced = dict(zip(arguments, inputs))
            given = [replaced.get(at, tensors[at]) for at in range(self._count)]
            return listed(self._function(given, values))

        if not arguments:
            return forward()
        upstream = list(zip(results, tensors[self._count :]))
        return self._framework.with_gradients(forward, [tensors[at] for at in arguments], upstream)

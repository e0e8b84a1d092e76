"""Calls the `accepts` of a user's op on one row's arguments and results."""

import bdb
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._workers import stacks
from ._frameworks import Framework, RawTensor
from ._parameters import Names, RowFunction


class Objection(NamedTuple):
    is_refusal: bool
    """Otherwise the function itself is at fault."""
    words: str
    """They complete "accepts …"."""


class Acceptor:
    def __init__(self, function: Callable[..., Any], names: Names, framework: Framework) -> None:
        self._function = RowFunction("accepts", function, names, names.results)
        self._framework, self._has_accepted = framework, False

    def call(self, row: list[RawTensor], values: dict[str, Any]) -> Objection | None:
        try:
            with np.errstate(all="ignore"), self._framework.in_float64():
                verdict = self._function([self._framework.from_raw(it) for it in row], values)
                # One that returns its verdict, and does not assert it, must be able to fail too.
                is_right = verdict is None or bool(np.all(np.asarray(verdict)))
        except bdb.BdbQuit:
            raise
        except Exception as error:  # noqa: BLE001 - a wrong result can make it raise anything.
            summary, trace = stacks.of_exception(error)
            if self._has_accepted or isinstance(error, AssertionError | IndexError):
                return Objection(True, f"raised {summary}")
            return Objection(False, f"raised {summary}. It is to refuse by an assert.\n{trace}")
        self._has_accepted |= is_right
        return None if is_right else Objection(True, f"returned {verdict!r}")

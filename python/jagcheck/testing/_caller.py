"""Calls a kernel once, inside the traps."""

import bdb
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._native import Loan, Traps
from ..adapter import Unsupported, stacks
from . import _triton
from ._frameworks import Framework, Plain
from ._launch import Launch, Misuse, arguments_of, forms_of, listed
from ._request import Kernel

Outcome = tuple[str, list[Plain] | str, str | None]
"""Its kind, the results or a message, and the line that touched a guard."""

_NO_DRIVER = (
    "Triton found no GPU. To use its interpreter, set TRITON_INTERPRET=1 before triton is imported, "
    "and call the kernel without triton.autotune"
)


class Caller:
    def __init__(self, kernel: Kernel, framework: Framework, is_arithmetic: bool) -> None:
        self._kernel, self._framework, self._is_arithmetic = kernel, framework, is_arithmetic

    def call(self, launch_json: str, loans: Sequence[Loan], traps: Traps) -> Outcome:
        launch: Launch = json.loads(launch_json)
        watch = _triton.Watch(traps, self._is_arithmetic)
        try:
            # The cases hold NaN and infinities on purpose.
            with np.errstate(all="ignore"), watch.over_interpreter():
                results = self._framework.trapped(
                    lambda tensors: self._results(launch, tensors), forms_of(launch), loans, traps
                )
                return "results", [self._plain(it) for it in results], watch.site
        except _triton.Stray as stray:
            return "stray", str(stray), watch.site
        except Unsupported as reason:
            return "declined", str(reason), watch.site
        except Misuse as misuse:
            return "misuse", str(misuse), watch.site
        except bdb.BdbQuit:
            raise
        except Exception as error:  # noqa: BLE001 - whatever it raises, the input was valid.
            if "0 active drivers" in str(error):
                return "misuse", _NO_DRIVER, None
            return "refused", stacks.of_exception(error), watch.site

    def _results(self, launch: Launch, tensors: dict[int, Any]) -> list[Any]:
        arguments = arguments_of(launch, lambda form: tensors[form["buffer"]])
        names = launch["differentiated"]

        def forward(*inputs: Any) -> list[Any]:
            returned = self._kernel(**arguments | dict(zip(names, inputs)))
            if launch["outputs"] and not (names and returned is not None):
                return listed(arguments["out"])
            results = listed(returned)
            if len(results) != launch["results"]:
                raise Misuse(
                    f"the kernel returned {len(results)} results, and the op has "
                    f"{launch['results']}; change returns, or wrap the kernel to return just those"
                )
            return results

        if not names:
            return forward()
        upstream = [(at, tensors[form["buffer"]]) for at, form in launch["upstream"]]
        return self._framework.with_gradients(forward, [arguments[it] for it in names], upstream)

    def _plain(self, result: Any) -> Plain:
        if plain := self._framework.plain(result):
            return plain
        if result is None:
            raise Misuse("the kernel returned None; return its result, or name a parameter out")
        raise Misuse(f"the kernel returned a {type(result).__name__}; return a dense tensor")

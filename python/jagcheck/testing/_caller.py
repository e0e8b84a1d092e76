"""Calls a kernel once, inside the traps."""

import bdb
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._native import Loan, Traps
from .._traps import triton
from ..adapter import Unsupported, stacks
from ._frameworks import Framework, Plain
from ._launch import Launch, Misuse, arguments_of, forms_of, listed
from ._request import Kernel

Outcome = tuple[str, list[Plain] | str, str | None]
"""Its kind, the results or a message, and the line that touched a guard."""

_NO_DRIVER = "Triton found no GPU. For its interpreter, set TRITON_INTERPRET=1 before importing it"


class Caller:
    def __init__(self, kernel: Kernel, framework: Framework, is_arithmetic: bool) -> None:
        self._kernel, self._framework, self._is_arithmetic = kernel, framework, is_arithmetic

    def call(self, launch_json: str, loans: Sequence[Loan], traps: Traps) -> Outcome:
        watch = triton.Watch(traps)
        kind, content = self._outcome(json.loads(launch_json), loans, traps, watch)
        if watch.has_seen_bfloat16 and self._is_arithmetic:
            return "declined", "Triton's interpreter computes bfloat16 wrongly", None
        return kind, content, watch.site

    def _outcome(
        self, launch: Launch, loans: Sequence[Loan], traps: Traps, watch: triton.Watch
    ) -> tuple[str, list[Plain] | str]:
        try:
            # The cases hold NaN and infinities on purpose.
            with np.errstate(all="ignore"), watch.over_interpreter():
                results = self._framework.trapped(
                    lambda tensors: self._results(launch, tensors), forms_of(launch), loans, traps
                )
                return "results", [self._plain(it) for it in results]
        except triton.Stray as stray:
            return "stray", str(stray)
        except Unsupported as reason:
            return "declined", str(reason)
        except Misuse as misuse:
            return "misuse", str(misuse)
        except bdb.BdbQuit:
            raise
        except Exception as error:  # noqa: BLE001 - whatever it raises, the input was valid.
            if "0 active drivers" in str(error):
                return "misuse", _NO_DRIVER
            return "refused", stacks.of_exception(error)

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

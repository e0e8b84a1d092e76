"""All that the harness asks of Python during one check."""

import json
from collections.abc import Callable, Sequence

from .. import _terminal
from .._native import Harness, Loan, Traps
from . import _debuggers
from ._caller import Caller, Outcome
from ._frameworks import Plain
from ._origins import Uncopyable
from ._reference import Reference
from ._request import Recipe
from ._script import script_for
from ._worker import Breakdown, Worker


class Host:
    """The native module calls its methods. Anything that one raises ends the check."""

    def __init__(self, recipe: Recipe) -> None:
        kernel, reference, framework, request = self.recipe = recipe
        op = json.loads(request)["op"]
        self._caller = Caller(kernel, framework, is_arithmetic=op not in ("pad", "unpad"))
        if reference:
            self._reference = Reference(reference, [name for name, _ in op["arguments"]], framework)
        self.harness = Harness(request, self, _terminal.descriptor())
        self._differentiated = self.harness.differentiated()
        # The reference runs here, so the worker needs no copy of it.
        self._worker = Worker(self.harness.serve, recipe._replace(reference=None))
        self._is_traced = _debuggers.is_tracing_thread()
        # Whether a part of a run still needs the case of a number.
        self.needs: Callable[[int], bool] = lambda number: True

    def close(self) -> None:
        self._worker.stop()
        self.recipe.framework.close()
        # Each holds this object, where the garbage collector cannot see.
        del self.harness, self._worker

    def call(self, launch: str, loans: Sequence[Loan], traps: Traps) -> Outcome:
        return self._caller.call(launch, loans, traps)

    def reference(self, row: list[Plain], is_narrow: bool) -> list[Plain] | str:
        return self._reference.call(row, is_narrow, self._differentiated)

    def is_debugged(self) -> bool:
        return self._is_traced or _debuggers.is_attached()

    def start_worker(self) -> str | None:
        return self._worker.start()

    def ask_worker(self, request: str, seconds: float | None) -> str | Breakdown:
        return self._worker.ask(request, seconds)

    def stop_worker(self) -> None:
        self._worker.stop()

    def script(self, exhibit: str, loans: Sequence[Loan]) -> tuple[bool, str]:
        """Whether there is one, and then its text or else the reason."""
        try:
            return True, script_for(self.recipe, json.loads(exhibit), loans)
        except Uncopyable as reason:
            return False, str(reason)

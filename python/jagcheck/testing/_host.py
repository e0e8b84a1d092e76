"""All that the harness asks of Python during one check."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import _terminal
from .._native import Harness, Loan, Traps
from .._workers import shards
from .._workers.worker import Breakdown
from . import _debuggers
from ._caller import Caller, Outcome
from ._frameworks import Plain, framework_named
from ._origins import Uncopyable
from ._reference import Reference
from ._request import Recipe
from ._script import script_for
from ._worker import Job, KernelWorker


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
        self._worker = KernelWorker(self.harness.serve, recipe._replace(reference=None))
        self._is_traced = _debuggers.is_tracing_thread()
        # Whether a part of a run still needs the case of a number.
        self.needs: Callable[[int], bool] = lambda number: True

    def close(self) -> None:
        self._worker.stop()
        self.recipe.framework.close()
        # Each holds this object, where the garbage collector cannot see.
        del self.harness, self._worker

    def run_jobs(self, count: int, devices: Sequence[object]) -> shards.Outcome:
        """As `Harness.run`, in several processes. The devices are dealt out to them."""
        names = [framework_named(self.recipe.framework.name, it).device for it in devices]
        jobs = [Job(number, names[number % len(names)]) for number in range(count)]
        workers = [KernelWorker(self.serve_job, self.recipe, job) for job in jobs]
        failures = json.loads(self.recipe.request)["folder"]
        return shards.run_shards(workers, self.harness.merge, failures)

    def serve_job(self, shard: shards.Shard) -> ValueError | None:
        def run(name: str, report: Path, needs: Callable[[int], bool]) -> int | None:
            self.needs = needs
            return self.harness.run_part(name, report)

        try:
            return shards.run_shard(run, shard)
        finally:
            self._worker.stop()

    def call(self, launch: str, loans: Sequence[Loan], traps: Traps) -> tuple[Outcome, str | None]:
        return self._caller.call(launch, loans, traps)

    def reference(self, row: list[Plain], is_narrow: bool) -> list[Plain] | str:
        return self._reference.call(row, is_narrow, self._differentiated)

    def is_debugged(self) -> bool:
        return self._is_traced or _debuggers.is_attached()

    def start_worker(self) -> str | None:
        return self._worker.start()

    def ask_worker(self, request: str, seconds: float | None) -> str | Breakdown:
        answer: str | Breakdown = self._worker.ask(request, seconds)
        return answer

    def stop_worker(self) -> None:
        self._worker.stop()

    def script(self, exhibit: str, loans: Sequence[Loan]) -> str | Uncopyable:
        """The text of a failure's script, or the reason that there can be none."""
        try:
            return script_for(self.recipe, json.loads(exhibit), loans)
        except Uncopyable as reason:
            return reason

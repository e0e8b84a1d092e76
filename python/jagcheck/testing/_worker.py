"""The worker of an isolated kernel, or of a job: a fork where it can be, or a new interpreter."""

import threading
from functools import partial
from typing import Any, NamedTuple

from .._command_line import JOB_VARIABLE
from .._workers.process import Channels, Process, Serve, fork, spawn
from .._workers.worker import Breakdown, Worker
from ._origins import Uncopyable
from ._request import Recipe
from ._source import Source


class Job(NamedTuple):
    """A worker that runs a whole shard of the check."""

    number: int
    device: str | None


class KernelWorker(Worker):
    """A fork answers with `serve`. A new interpreter makes its like from a copy of the recipe."""

    def __init__(self, serve: Serve, recipe: Recipe, job: Job | None = None) -> None:
        self._recipe, self._job = recipe, job
        self._environment = {JOB_VARIABLE: str(job.number)} if job else {}
        self._fork = partial(fork, serve, self._environment)
        super().__init__(self._fork if recipe.framework.can_fork else self._spawn)

    def ask(self, request: object, seconds: float | None) -> Any:
        may_lack_thread = self._start is self._fork and threading.active_count() > 1
        answer = super().ask(request, seconds)
        if isinstance(answer, Breakdown) and answer.was_blocked and may_lack_thread:
            # It may have waited for a thread of this process, which a fork lacks.
            self._start = self._spawn
            if self.start() is None:
                return self.ask(request, seconds)
            self._start = self._fork
        return answer

    def _spawn(self, channels: Channels) -> Process:
        kernel, reference, framework, request = self._recipe
        source, file = Source(), channels.folder / "kernel.py"
        try:
            names = (
                source.name_for(kernel, "kernel"),
                reference and source.name_for(reference, "reference"),
            )
            file.write_text(source.text(), "utf-8")
        except Uncopyable as reason:
            raise ChildProcessError(reason) from None
        device, is_job = (self._job or framework).device, self._job is not None
        arguments = str(file), names, framework.name, device, framework.settings(), request, is_job
        environment = framework.environment() | self._environment
        return spawn("jagcheck.testing._spawned:load", arguments, environment, channels)

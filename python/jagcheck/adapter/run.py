"""`jagcheck check` inside a test, on workers that inherit the kernel from it.

The engine runs on threads of its own, and sends the requests from those. Each worker is started by
the test's thread, so that it inherits that thread's settings. That thread also handles Ctrl-C.
"""

import queue
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from .._native import check_adapter
from .._workers import forking
from .._workers.process import Serve, Thread, fork
from .._workers.worker import Worker, WorkerFailure

# A signal that is delivered to another thread does not interrupt a wait on a lock.
_POLL_SECONDS = 0.1
_THREAD_NOTE = """\
Note: a fork could not run the kernel, which uses CUDA or waited for another thread, so it ran on a
thread of the test's own process.
"""


class Run:
    """The native module calls `start_worker`, and reads `is_interrupted`."""

    def __init__(self, serve: Serve) -> None:
        self.serve = serve
        self.is_interrupted = self.has_used_thread = False
        # No kernel waits for the engine's threads, so this is read before they start.
        self.test_threads = forking.other_threads()
        self._workers = ExitStack()
        self._to_start: queue.SimpleQueue[tuple[Worker, Future[str | None]] | None]
        self._to_start = queue.SimpleQueue()

    def check(self, hello: str, flags: list[str]) -> tuple[int, str]:
        """The command's exit status and its text."""
        with ThreadPoolExecutor(1) as engine, self._workers:
            outcome = None
            try:
                outcome = engine.submit(self._run_engine, hello, flags)
                self._start_workers()
            except BaseException as interruption:
                self.is_interrupted = True
                report = outcome.result()[1] if outcome else ""
                if isinstance(interruption, KeyboardInterrupt):
                    # pytest drops what an interrupted test has printed, but shows this message.
                    raise KeyboardInterrupt(f"\n{report}") from None
                print(report, end="")
                raise
        return outcome.result()

    def start_worker(self, environment: dict[str, str], on_output: Callable[[str], None]) -> Worker:
        worker = _AdapterWorker(self, environment, on_output)
        self._workers.callback(worker.stop)
        self.start(worker)
        return worker

    def start(self, worker: Worker) -> None:
        """Asks the test's thread to start it, and waits for that."""
        started: Future[str | None] = Future()
        self._to_start.put((worker, started))
        while not wait([started], _POLL_SECONDS).done:
            self.raise_if_interrupted()
        if reason := started.result():
            raise ChildProcessError(reason)

    def raise_if_interrupted(self) -> None:
        if self.is_interrupted:
            raise InterruptedError("the run was interrupted")

    def _run_engine(self, hello: str, flags: list[str]) -> tuple[int, str]:
        try:
            status, report = check_adapter(self, hello, flags)
        finally:
            self._to_start.put(None)
        return status, (_THREAD_NOTE if self.has_used_thread else "") + report

    def _start_workers(self) -> None:
        while True:
            with suppress(queue.Empty):
                if (task := self._to_start.get(timeout=_POLL_SECONDS)) is None:
                    return
                worker, started = task
                started.set_result(worker.start())


class _Stalled(Exception):
    """The fork seems to wait for a thread that only the test's process has."""


class _AdapterWorker(Worker):
    """A fork, or a thread if the kernel needs what a fork lacks."""

    def __init__(
        self, run: Run, environment: dict[str, str], on_output: Callable[[str], None]
    ) -> None:
        super().__init__(partial(fork, run.serve, environment), on_output)
        self._run, self._may_stall = run, True
        self._ticks: int | None = None
        self._history: list[object] = []
        if forking.has_started_cuda():
            self._use_thread()

    def start(self) -> str | None:
        reason = super().start()
        # The threads of OpenMP and OpenBLAS are stopped for a fork, so only those still here count.
        self._may_stall &= not self._run.test_threads.isdisjoint(forking.other_threads())
        return reason

    def ask(self, request: object, seconds: float | None) -> Any:
        self._run.raise_if_interrupted()
        self._ticks = None
        if self._may_stall:
            self._history.append(request)
        with suppress(_Stalled):
            self.send(request)
            return self.receive(seconds, self._raise_if_stalled)
        # The earlier cases are replayed, since they may have caused a real hang.
        history = self._history
        self.stop()
        self._use_thread()
        self._run.start(self)
        for case in history:
            if isinstance(answer := self.ask(case, seconds), WorkerFailure):
                break
        return answer

    def stop(self) -> int:
        self._history = []
        return super().stop()

    def _use_thread(self) -> None:
        self._start, self._may_stall = partial(Thread, self._run.serve), False
        self._run.has_used_thread = True

    def _raise_if_stalled(self) -> None:
        """It has stalled if two polls find it blocked, and it used no CPU time between them."""
        self._run.raise_if_interrupted()
        if self._may_stall and self._process:
            before, self._ticks = self._ticks, self._process.ticks_if_blocked()
            if before is not None and before == self._ticks:
                raise _Stalled

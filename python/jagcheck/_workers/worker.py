"""Starting, asking, timing out and stopping a worker, so that a crash or a hang ends only that."""

import codecs
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from typing import Any, NamedTuple

from . import stacks
from .process import STACK_FILE, Channels, Process, Start, Thread

_START_SECONDS = 120
# How often to check for an exit. The worker's own children can keep its connection open after one.
_POLL_SECONDS = 0.25
_PIPE_BYTES = 1 << 20


class WorkerFailure(NamedTuple):
    """Why a worker gave no answer. It has been stopped."""

    status: int | None
    """None if it hung."""
    detail: str
    printed: str
    was_blocked: bool = False
    """Whether it hung as if it were waiting for another thread."""

    @property
    def has_hung(self) -> bool:
        return self.status is None


class Worker:
    """A process or a thread that answers requests. It can be started again once it has stopped.

    What it prints is passed to `on_output` as it comes. Without that, it is written to standard
    error after each answer, or put in the `WorkerFailure`.
    """

    def __init__(self, start: Start, on_output: Callable[[str], object] | None = None) -> None:
        self._start = start
        self._printed: list[str] = []
        self._on_output = on_output or self._printed.append
        self._process: Process | Thread | None = None
        self._resources = ExitStack()

    def start(self) -> str | None:
        """Returns the reason if it fails. On Linux a process dies with the thread that starts it."""
        return self.launch() or self.wait_until_ready()

    def launch(self) -> str | None:
        self._printed.clear()
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        try:
            folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="jagcheck-"))
            self._stack = Path(folder, STACK_FILE)
            self._stack.touch()
            # Both ends stay open here, so the pipe is readable only when it has output.
            self._output, output = os.pipe()
            for descriptor in (self._output, output):
                self._resources.callback(os.close, descriptor)
            os.set_blocking(self._output, False)
            self._connection, far_end = Pipe()
            self._resources.enter_context(self._connection)
            with far_end:
                channels = Channels(far_end, self._connection, output, Path(folder))
                self._process = self._start(channels)
        except OSError as reason:
            self.stop()
            return f"no worker could be started: {reason}"
        return None

    def wait_until_ready(self) -> str | None:
        answer = self.receive(_START_SECONDS)
        if isinstance(answer, WorkerFailure):
            return f"the worker did not start: {answer.detail}\n{answer.printed}"
        return None

    def ask(self, request: object, seconds: float | None) -> Any:
        """The answer, or a `WorkerFailure`. The request None makes it exit."""
        self.send(request)
        return self.receive(seconds)

    def send(self, request: object) -> None:
        # If the worker has ended, `receive` reports that.
        with suppress(OSError):
            self._connection.send(request)

    def receive(self, seconds: float | None, on_wait: Callable[[], None] = lambda: None) -> Any:
        """`on_wait` is called four times a second meanwhile. It may raise to end the wait."""
        assert self._process is not None
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        while not _ready([self], min(_POLL_SECONDS, deadline - time.monotonic())):
            if time.monotonic() >= deadline:
                was_blocked = self._process.ticks_if_blocked() is not None
                self._process.dump_stack()
                self.stop()
                detail = f"no answer within {seconds:g} s"
                return WorkerFailure(None, detail, self._take_printed(), was_blocked)
            on_wait()
        with suppress(EOFError, OSError):
            if self._connection.poll():
                answer = self._connection.recv()
                self._read_output()
                if self._printed:
                    sys.stderr.write(self._take_printed())
                return answer
        status = self.stop()
        ending = f"of {_signal_name(-status)}" if status < 0 else f"with status {status}"
        return WorkerFailure(status, f"its process ended {ending}", self._take_printed())

    def stop(self) -> int:
        """Returns its exit status."""
        process, self._process = self._process, None
        with self._resources:
            if process is None:
                return 0
            status = process.kill()
            self._read_output()
            self._on_output(stacks.of_crash(self._stack.read_text("utf-8", "backslashreplace")))
            return status or 0

    def _read_output(self) -> None:
        with suppress(BlockingIOError):
            self._on_output(self._decoder.decode(os.read(self._output, _PIPE_BYTES)))

    def _take_printed(self) -> str:
        printed = "".join(self._printed)
        self._printed.clear()
        return printed

    def _has_ended(self) -> bool:
        return self._process is None or self._process.status() is not None


def distribute(
    workers: Sequence[Worker], requests: Sequence[object]
) -> Generator[tuple[int, Any], None, None]:
    """Starts the workers, and yields the index and the answer of each request as it is done.

    The first requests go to the workers in order, and each other to one that is free. Closing the
    generator stops them all. It raises ChildProcessError if one does not start.
    """
    busy: dict[Worker, int] = {}
    free, unsent = list(workers), list(enumerate(requests))
    with ExitStack() as running:
        for worker in workers:
            running.callback(worker.stop)
        while unsent or busy:
            stopped = [worker for worker in free[: len(unsent)] if worker._process is None]
            # All are launched before any is waited for, since a new interpreter takes seconds.
            for step in (Worker.launch, Worker.wait_until_ready):
                for worker in stopped:
                    if reason := step(worker):
                        raise ChildProcessError(reason)
            while free and unsent:
                worker = free.pop(0)
                busy[worker], request = unsent.pop(0)
                worker.send(request)
            for worker in _ready(busy, _POLL_SECONDS):
                yield busy.pop(worker), worker.receive(None)
                free.append(worker)


def _signal_name(number: int) -> str:
    return next((it.name for it in signal.Signals if it == number), f"signal {number}")


def _ready(workers: Collection[Worker], seconds: float) -> list[Worker]:
    """Waits for some to answer or to end. It reads their output, since a full pipe blocks them."""
    deadline = time.monotonic() + seconds
    sources: list[Any] = [it for worker in workers for it in (worker._connection, worker._output)]
    while True:
        readable = wait(sources, max(0, deadline - time.monotonic()))
        for worker in workers:
            if worker._output in readable:
                worker._read_output()
        ready = [it for it in workers if it._connection in readable or it._has_ended()]
        if ready or time.monotonic() >= deadline:
            return ready

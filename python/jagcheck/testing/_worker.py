"""A process that calls the kernel, so that a crash or a hang does not end the test.

It is a fork where it can be, since a fork has the kernel just as it stands and starts at once.
CUDA and JAX do not survive one, so then it is a new interpreter, with a copy of the kernel's source.
"""

import faulthandler
import gc
import json
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from .._command_line import JOB_VARIABLE
from ..adapter import forking, stacks
from ._origins import Uncopyable
from ._request import Recipe
from ._source import Source

Serve = Callable[[str], str]

_START_SECONDS = 120
_STACK_SECONDS = 0.05
_READY = b"ready"


class Job(NamedTuple):
    """A worker that runs a whole part of the check."""

    number: int
    device: str | None


class Breakdown(NamedTuple):
    has_hung: bool
    detail: str
    printed: str


class Worker:
    def __init__(self, serve: Serve, recipe: Recipe, job: Job | None = None) -> None:
        self._serve, self._recipe, self._job = serve, recipe, job
        self._environment = {JOB_VARIABLE: str(job.number)} if job else {}
        self._may_fork = recipe.framework.can_fork
        self._pid: int | None = None

    def start(self) -> str | None:
        """The reason, if it cannot."""
        return self.launch() or self.greet()

    def launch(self) -> str | None:
        self._folder = tempfile.TemporaryDirectory(prefix="jagcheck-")
        log = Path(self._folder.name, "log")
        self._connection, far_end = Pipe()
        with far_end, log.open("ab") as output:
            self._log = log.open(encoding="utf-8", errors="backslashreplace")
            try:
                start = self._fork if self._may_fork else self._spawn
                self._pid = start(far_end, output.fileno())
            except (OSError, Uncopyable) as reason:
                self._close()
                return f"no worker could be started: {reason}"
        return None

    def greet(self) -> str | None:
        greeting = self.receive(_START_SECONDS)
        if isinstance(greeting, Breakdown):
            return f"the worker did not start: {greeting.detail}\n{greeting.printed}"
        return None

    def send(self, request: str) -> None:
        with suppress(OSError):
            self._connection.send_bytes(request.encode())

    def ask(self, request: str, seconds: float | None) -> str | Breakdown:
        self.send(request)
        may_lack_thread = self._may_fork and threading.active_count() > 1
        answer = self.receive(seconds)
        if isinstance(answer, Breakdown) and self._was_blocked and may_lack_thread:
            # It may have waited for a thread of this process, which a fork lacks.
            self._may_fork = False
            if self.start() is None:
                return self.ask(request, seconds)
            self._may_fork = True
        return answer

    def stop(self) -> int:
        """Gives its exit status."""
        if self._pid is None:
            return 0
        pid, self._pid = self._pid, None
        # Its group has whatever the kernel has started.
        for kill in (os.kill, os.killpg):
            with suppress(OSError):
                kill(pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        self._close()
        return status

    def _close(self) -> None:
        self._connection.close()
        self._log.close()
        self._folder.cleanup()

    def receive(self, seconds: float | None) -> str | Breakdown:
        assert self._pid is not None
        has_hung = not self._connection.poll(seconds)
        self._was_blocked = has_hung and forking.ticks_if_blocked(self._pid) is not None
        if has_hung:
            os.kill(self._pid, signal.SIGUSR1)
            time.sleep(_STACK_SECONDS)
        else:
            with suppress(EOFError, OSError):
                answer = self._connection.recv_bytes().decode()
                sys.stderr.write(self._log.read())
                return answer
        printed, status = stacks.of_crash(self._log.read()), self.stop()
        if has_hung:
            return Breakdown(True, f"no answer within {seconds:g} s", printed)
        ending = f"of {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
        return Breakdown(False, f"its process ended {ending}", printed)

    def _fork(self, connection: Connection, output: int) -> int:
        forking.stop_openmp_threads()
        with warnings.catch_warnings():
            # Python warns of threads, which `ask` allows for.
            warnings.simplefilter("ignore")
            if pid := os.fork():
                return pid
        try:
            # Collecting the test's garbage would run its finalizers twice.
            gc.freeze()
            os.setpgid(0, 0)
            os.environ.update(self._environment)
            self._connection.close()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            sys.stdout = sys.stderr = os.fdopen(output, "w", 1, "utf-8", "backslashreplace")
            answer_requests(connection, self._serve)
        finally:
            # Neither the rest of the test nor its exit handlers may run in the fork.
            os._exit(1)

    def _spawn(self, connection: Connection, output: int) -> int:
        kernel, reference, framework, request = self._recipe
        source, folder = Source(), Path(self._folder.name)
        names = [
            source.name_for(kernel, "kernel"),
            reference and source.name_for(reference, "reference"),
        ]
        (folder / "kernel.py").write_text(source.text(), "utf-8")
        device, paths = (self._job or framework).device, [str(it) for it in sys.path]
        recipe = [paths, names, framework.name, device, request, self._job is not None]
        (folder / "recipe.json").write_text(json.dumps([*recipe, framework.settings()]))
        moves = [(output, 1), (output, 2), (connection.fileno(), 0)]
        return os.posix_spawn(
            sys.executable,
            [sys.executable, "-u", "-m", "jagcheck.testing._spawned", str(folder)],
            os.environ | framework.environment() | self._environment,
            file_actions=[(os.POSIX_SPAWN_DUP2, old, new) for old, new in moves],
            setpgroup=0,
        )


def answer_requests(connection: Connection, serve: Serve) -> None:
    """The life of a worker."""
    forking.die_with_parent()
    faulthandler.enable(2, all_threads=False)
    faulthandler.register(signal.SIGUSR1, 2, all_threads=False)
    try:
        connection.send_bytes(_READY)
        while True:
            connection.send_bytes(serve(connection.recv_bytes().decode()).encode())
    except SystemExit as ending:
        os._exit(ending.code if isinstance(ending.code, int) else 1)
    except BaseException:  # noqa: BLE001 - it ends the worker, as it would a program.
        traceback.print_exc()
        os._exit(1)

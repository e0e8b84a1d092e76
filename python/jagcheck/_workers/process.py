"""The three ways to start a worker, and the loop that it runs.

- `fork` is fast and inherits the kernel as it is, but has neither CUDA nor its parent's threads.
- `spawn` starts a new interpreter, which can start its own CUDA and threads.
- `Thread` shares those of the test, but does not survive a crash and cannot be killed.
"""

import contextvars
import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from . import forking

Serve = Callable[[Any], object]
"""Answers one request. The request and the answer are pickled."""

STACK_FILE = "stack"
_SETUP_FILE = "setup"
_STACK_SECONDS = 2


class Channels(NamedTuple):
    """How a worker reaches its parent."""

    connection: Connection
    parent_end: Connection
    output: int
    folder: Path
    """It lasts as long as the worker, and gets the stack of a crash or a hang."""


class Process:
    """A child that leads a process group. A status below 0 is the signal that ended it."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._status: int | None = None

    def status(self, options: int = os.WNOHANG) -> int | None:
        if self._status is None:
            has_ended, status = os.waitpid(self._pid, options)
            self._status = os.waitstatus_to_exitcode(status) if has_ended else None
        return self._status

    def kill(self) -> int | None:
        self._send_signal(signal.SIGKILL)
        # Any process that the kernel started is in the group.
        with suppress(OSError):
            os.killpg(self._pid, signal.SIGKILL)
        return self.status(0)

    def dump_stack(self) -> None:
        """Makes it write its stack to `STACK_FILE` and exit, and waits for that."""
        self._send_signal(signal.SIGUSR1)
        deadline = time.monotonic() + _STACK_SECONDS
        while self.status() is None and time.monotonic() < deadline:
            time.sleep(0.005)

    def _send_signal(self, number: int) -> None:
        if self._status is None:
            os.kill(self._pid, number)

    def ticks_if_blocked(self) -> int | None:
        return forking.ticks_if_blocked(self._pid)


class Thread:
    """As `Process`, but it cannot be killed. It ends once it finds its connection closed."""

    def __init__(self, serve: Serve, channels: Channels) -> None:
        self._status: int | None = None
        arguments = self._work, Connection(os.dup(channels.connection.fileno())), serve
        # It is a daemon, so a kernel that hangs does not keep the test's process from exiting.
        threading.Thread(target=contextvars.copy_context().run, args=arguments, daemon=True).start()

    def _work(self, connection: Connection, serve: Serve) -> None:
        with connection:
            self._status = answer_requests(connection, serve)

    def status(self) -> int | None:
        return self._status

    kill = status

    def dump_stack(self) -> None:
        pass

    def ticks_if_blocked(self) -> None:
        pass


Start = Callable[[Channels], Process | Thread]
"""`fork`, `spawn` or `Thread`, with its other arguments."""


def fork(serve: Serve, environment: Mapping[str, str], channels: Channels) -> Process:
    forking.stop_openmp_threads()
    parent = os.getpid()
    try:
        with warnings.catch_warnings():
            # Python and JAX warn of the missing threads, which the callers allow for.
            warnings.simplefilter("ignore")
            if pid := os.fork():
                return Process(pid)
        # Collecting the test's garbage would run its finalizers twice.
        gc.freeze()
        os.setpgid(0, 0)
        os.environ.update(environment)
        channels.parent_end.close()
        os.dup2(channels.output, 1)
        os.dup2(channels.output, 2)
        sys.stdout = sys.stderr = os.fdopen(channels.output, "w", 1, "utf-8", "backslashreplace")
        _run_worker(channels.connection, channels.folder, lambda: serve)
    finally:
        # Neither the rest of the test nor its exit handlers may run in the fork.
        if os.getpid() != parent:
            os._exit(1)


def spawn(load: Callable[[], Serve], environment: Mapping[str, str], channels: Channels) -> Process:
    """`load` is pickled, and called in the new interpreter once that has this one's `sys.path`."""
    setup = [str(it) for it in sys.path], pickle.dumps(load)
    (channels.folder / _SETUP_FILE).write_bytes(pickle.dumps(setup))
    moves = [(channels.output, 1), (channels.output, 2), (channels.connection.fileno(), 0)]
    pid = os.posix_spawn(
        sys.executable,
        [sys.executable, "-u", "-m", __name__, str(channels.folder)],
        {**os.environ, **environment},
        file_actions=[(os.POSIX_SPAWN_DUP2, old, new) for old, new in moves],
        setpgroup=0,
    )
    return Process(pid)


def answer_requests(connection: Connection, serve: Serve) -> int:
    """Reports that it is ready, and answers until a request is None. Returns an exit status."""
    try:
        with suppress(EOFError, ConnectionError):
            connection.send(None)
            while (request := connection.recv()) is not None:
                connection.send(serve(request))
    except BaseException as error:  # noqa: BLE001 - it ends the worker, as it would a program.
        if isinstance(error, SystemExit) and isinstance(error.code, int | None):
            return (error.code or 0) & 0xFF
        traceback.print_exc()
        return 1
    return 0


def _run_worker(connection: Connection, folder: Path, load: Callable[[], Serve]) -> NoReturn:
    forking.die_with_parent()
    forking.kill_group_at_exit()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    stack = os.open(folder / STACK_FILE, os.O_WRONLY | os.O_APPEND)
    # A crash may be on a thread of native code, which has no stack in Python.
    faulthandler.enable(stack, all_threads=True)
    # The dump chains to the default action, which exits, and not to an inherited handler.
    faulthandler.unregister(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    faulthandler.register(signal.SIGUSR1, stack, all_threads=False, chain=True)
    os._exit(answer_requests(connection, load()))


if __name__ == "__main__":
    _folder = Path(sys.argv[1])
    sys.path[:], _load = pickle.loads((_folder / _SETUP_FILE).read_bytes())
    _run_worker(Connection(os.dup(0)), _folder, lambda: pickle.loads(_load)())

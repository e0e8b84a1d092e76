"""Gives each relay a worker that has the kernel as it stands in this process.

A relay connects, and sends its process group and its job's number with two descriptors: its
standard error and a file for a crash's stack. With no descriptors it asks for a thread in place of
a fork. It then reads lines: the id of the worker if that may stall or else 0, the hello, an answer
to each case that it sends, and at last the worker's exit status.
"""

import contextvars
import faulthandler
import gc
import os
import signal
import socket
import subprocess
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from .._command_line import JOB_VARIABLE
from . import forking

Reply = Callable[[bytes], str]

_POLL_SECONDS = 0.01


class Host:
    def __init__(self, path: Path, hello: str, reply: Reply) -> None:
        self.address = str(path)
        self.has_used_thread = False
        self._hello, self._reply = hello, reply
        self._forks: dict[int, socket.socket] = {}
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.address)
        self._listener.listen()
        self._listener.settimeout(_POLL_SECONDS)

    def serve_during(self, command: subprocess.Popen[bytes], seconds: float = float("inf")) -> None:
        deadline = time.monotonic() + seconds
        while command.poll() is None and time.monotonic() < deadline:
            # The command can kill a relay at any moment.
            with suppress(TimeoutError, ConnectionError):
                self._start_worker(self._listener.accept()[0])
            for pid in list(self._forks):
                has_ended, status = os.waitpid(pid, os.WNOHANG)
                if has_ended:
                    _hang_up(self._forks.pop(pid), os.waitstatus_to_exitcode(status))

    def close(self) -> None:
        self._listener.close()
        for pid, relay in self._forks.items():
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            relay.close()

    def _start_worker(self, relay: socket.socket) -> None:
        relay.setblocking(True)
        greeting, descriptors, _, _ = socket.recv_fds(relay, 32, 2)
        stallable_pid = 0
        if descriptors and not forking.has_started_cuda():
            pid = self._fork(relay, greeting, *descriptors)
            self._forks[pid] = relay
            stallable_pid = pid if forking.has_other_threads() else 0
        else:
            self.has_used_thread = True
            # It is a daemon, since a kernel that hangs on it cannot be stopped.
            run = contextvars.copy_context().run
            threading.Thread(target=run, args=(self._work_on_thread, relay), daemon=True).start()
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(OSError):
            relay.sendall(f"{stallable_pid}\n{self._hello}\n".encode())

    def _fork(self, relay: socket.socket, greeting: bytes, stderr: int, stack: int) -> int:
        forking.stop_openmp_threads()
        parent, status = os.getpid(), 1
        try:
            with warnings.catch_warnings():
                # Python and JAX warn of the stalls that the relay watches for.
                warnings.simplefilter("ignore")
                pid = os.fork()
            if pid == 0:
                group, os.environ[JOB_VARIABLE] = greeting.decode().split()
                status = self._work_in_fork(relay, int(group), stderr, stack)
        finally:
            # Neither the rest of the test nor its exit handlers may run in the fork.
            if os.getpid() != parent:
                os._exit(status)
        return pid

    def _work_in_fork(self, relay: socket.socket, group: int, stderr: int, stack: int) -> int:
        # Collecting the test's garbage would run its finalizers twice.
        gc.freeze()
        forking.die_with_parent()
        # The command kills the relay's group, and so whatever the kernel has started.
        os.setpgid(0, group)
        for inherited in (self._listener, *self._forks.values()):
            inherited.close()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(stderr, 1)
        os.dup2(stderr, 2)
        faulthandler.enable(stack)
        with (
            open(stderr, "w", buffering=1, encoding="utf-8", errors="backslashreplace") as text,
            redirect_stdout(text),
            redirect_stderr(text),
        ):
            return self._answer_cases(relay)

    def _work_on_thread(self, relay: socket.socket) -> None:
        _hang_up(relay, self._answer_cases(relay))

    def _answer_cases(self, relay: socket.socket) -> int:
        try:
            with suppress(ConnectionError), relay.makefile("rb") as cases:
                for case in cases:
                    relay.sendall(f"{self._reply(case)}\n".encode())
        except BaseException as error:  # noqa: BLE001 - it ends the worker, as it would a program.
            if isinstance(error, SystemExit) and isinstance(error.code, int | None):
                return error.code or 0
            traceback.print_exc()
            return 1
        return 0


def _hang_up(relay: socket.socket, status: int) -> None:
    with relay, suppress(OSError):
        relay.sendall(f"{status}\n".encode())
        # Forks may hold copies of it.
        relay.shutdown(socket.SHUT_RDWR)

"""Stands in for a worker of the test's process, as the program that `jagcheck` starts and kills."""

import os
import resource
import select
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from typing import NoReturn

from .._command_line import JOB_VARIABLE
from . import forking, stacks

ADDRESS_VARIABLE = "JAGCHECK_ADAPTER_HOST"

# Two looks that find a worker blocked, with no work done between them, make a stall.
_LOOK_SECONDS = 0.25


class _WorkerEnded(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class _Worker:
    """The other end of what `host` describes."""

    def __init__(self, address: str, descriptors: list[int]) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(address)
        job = int(os.environ.get(JOB_VARIABLE, "0"))
        socket.send_fds(self._socket, [b"%d %d" % (os.getpgrp(), job)], descriptors)
        self._lines = self._socket.makefile("rb")
        self.stallable_pid = int(self._lines.readline())
        self.hello = self.receive()

    def send(self, case: bytes) -> None:
        # If it has ended, then its status is waiting to be received.
        with suppress(ConnectionError):
            self._socket.sendall(case)

    def stalls(self) -> bool:
        """Waits until it has something to say, or has long been waiting for another thread."""
        before = None
        while self.stallable_pid and not select.select([self._socket], [], [], _LOOK_SECONDS)[0]:
            now = forking.ticks_if_blocked(self.stallable_pid)
            if now is not None and now == before:
                return True
            before = now
        return False

    def receive(self) -> bytes:
        line = self._lines.readline()
        if line.endswith(b"}\n"):
            return line
        # With no status, it has died in the middle of an answer, or with the test's process.
        raise _WorkerEnded(int(line) if line.strip(b"-\n").isdigit() else 1)

    def finish(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        self.receive()


def run(address: str) -> NoReturn:
    """Passes on cases and answers, and then ends as the worker has."""
    status = 1
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stack:
        try:
            _pass_lines(address, stack.fileno())
        except _WorkerEnded as end:
            status = end.status
        stack.seek(0)
        print(stacks.of_crash(stack.read()), end="", file=sys.stderr, flush=True)
    if status < 0:
        # The worker's core is the one to keep.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    # While it shrinks a case, the command takes a slow end for a hang.
    os._exit(status)


def _pass_lines(address: str, stack: int) -> None:
    worker = _Worker(address, [sys.stderr.fileno(), stack])
    _say(worker.hello)
    history: list[bytes] = []
    for case in sys.stdin.buffer:
        worker.send(case)
        if worker.stalls():
            os.kill(worker.stallable_pid, signal.SIGKILL)
            worker = _Worker(address, [])
            # A true hang that earlier cases brought about must not be lost in the move.
            for earlier in history:
                worker.send(earlier)
                worker.receive()
            worker.send(case)
        if worker.stallable_pid:
            history.append(case)
        _say(worker.receive())
    worker.finish()


def _say(line: bytes) -> None:
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()

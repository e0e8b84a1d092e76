"""Runs `jagcheck check` on a kernel of this process."""

import os
import signal
import subprocess
import sys
import sysconfig
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir, gettempdirb

from .._command_line import words_for
from .host import Host, Reply
from .relay import ADDRESS_VARIABLE

_SECONDS_TO_NOTICE_CTRL_C = 1
# A socket's whole path must fit in about 100 bytes.
_LONGEST_TEMPORARY_FOLDER = 70
_THREAD_NOTE = """\
Note: a fork could not run the kernel, which uses CUDA or waited for another thread, so it ran on a
thread of the test's own process.
"""


def check(hello: str, reply: Reply, flags: dict[str, object]) -> tuple[int, str]:
    """The command's exit status, and all that it printed."""
    words = ["jagcheck", "check", *words_for(flags)]
    parent = gettempdir() if len(gettempdirb()) <= _LONGEST_TEMPORARY_FOLDER else "/tmp"
    with (
        TemporaryDirectory(prefix="jagcheck-", dir=parent) as folder,
        closing(Host(Path(folder, "socket"), hello, reply)) as host,
        # Unlike a pipe, a file cannot fill up while this thread is busy with the relays.
        open(Path(folder, "report"), "a+", encoding="utf-8", errors="replace") as report,
    ):
        environment = os.environ | {
            # The environment that has this package need not be activated.
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
            "PYTHONPATH": os.pathsep.join(sys.path),
            ADDRESS_VARIABLE: host.address,
        }
        command = subprocess.Popen(words, env=environment, stdout=report, stderr=report)
        try:
            host.serve_during(command)
        except BaseException as interruption:
            # Ctrl-C reaches the command too, but a test's own time limit does not.
            host.serve_during(command, _SECONDS_TO_NOTICE_CTRL_C)
            command.send_signal(signal.SIGTERM)
            host.serve_during(command)
            report.seek(0)
            if isinstance(interruption, KeyboardInterrupt):
                # pytest drops what an interrupted test has printed, but shows this message.
                raise KeyboardInterrupt(f"\n{report.read()}") from None
            print(report.read(), end="")
            raise
        finally:
            command.kill()
            command.wait()
        report.seek(0)
        return command.returncode, (_THREAD_NOTE if host.has_used_thread else "") + report.read()

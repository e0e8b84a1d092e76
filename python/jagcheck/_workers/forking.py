"""Working around what a fork lacks, which is CUDA and its parent's threads, and ending its children.

Most of this needs Linux, and does nothing elsewhere.
"""

import ctypes
import fcntl
import io
import os
import re
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

_OMP_PAUSE_SOFT = 1
_PR_SET_PDEATHSIG = 1


def has_started_cuda() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    # It fails until the driver is initialised.
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)


def stop_openmp_threads() -> None:
    """In a fork, GNU OpenMP would hang on its missing threads. It restarts them when needed."""
    for path in set(re.findall(r"(?m)/.*/libgomp[^/\n]*$", _proc("self/maps"))):
        with suppress(OSError, AttributeError):
            ctypes.CDLL(path, os.RTLD_NOLOAD).omp_pause_resource_all(_OMP_PAUSE_SOFT)


def other_threads() -> set[str]:
    """The ids of this process's other threads. Where they cannot be listed, one is assumed."""
    try:
        return set(os.listdir("/proc/self/task")) - {str(threading.get_native_id())}
    except OSError:
        return {"unknown"}


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def kill_group_at_exit() -> None:
    """Kills this process's group when this process ends, even of SIGKILL.

    When one end of a pipe closes, Linux signals the owner of the other end if that has O_ASYNC.
    Here the owner is the group, and the signal is SIGKILL. The fork hooks keep the ends open until
    the exit, and close a child's copies.
    """
    if sys.platform == "linux":
        for end in map(io.FileIO, os.pipe()):
            fcntl.fcntl(end, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
            os.register_at_fork(after_in_child=end.close)


def ticks_if_blocked(pid: int) -> int | None:
    """The CPU time that a process has used, if it may be waiting for another thread."""
    fields = _proc(f"{pid}/stat").rpartition(")")[2].split()
    if not fields:
        return None if sys.platform == "linux" else 0
    state, user_ticks, system_ticks = fields[0], int(fields[11]), int(fields[12])
    # It waits on a lock or an event loop, or /proc does not say. A sleep or a child does not count.
    may_need_thread = re.search(r"futex|ep_?poll|^0?$", _proc(f"{pid}/wchan"))
    return user_ticks + system_ticks if state == "S" and may_need_thread else None


def _proc(name: str) -> str:
    try:
        return os.fsdecode(Path("/proc", name).read_bytes())
    except OSError:
        return ""

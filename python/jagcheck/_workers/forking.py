"""What a fork lacks: the other threads of its parent, and CUDA. Only Linux tells us much of it."""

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
    """GNU OpenMP would wait for them in a fork. It starts new ones when it next needs them."""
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
    """However this process ends, its pipe closes, and the system signals the pipe's owner."""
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
    # A lock, an event loop, or a place that is not told; but not a sleep or a child process.
    may_need_thread = re.search(r"futex|ep_?poll|^0?$", _proc(f"{pid}/wchan"))
    return user_ticks + system_ticks if state == "S" and may_need_thread else None


def _proc(name: str) -> str:
    try:
        return os.fsdecode(Path("/proc", name).read_bytes())
    except OSError:
        return ""

"""Whether a call that has taken minutes may only be waiting for its user."""

import sys
import traceback
from pathlib import Path

_DEBUGGERS = {"bdb", "pydevd", "_pydevd_bundle"}


def is_tracing_thread() -> bool:
    """Whether something steps through the calling thread, other than to measure coverage."""
    tracer = sys.gettrace()
    owner = getattr(tracer, "__module__", None) or type(tracer).__module__
    return tracer is not None and owner.partition(".")[0] != "coverage"


def is_attached() -> bool:
    """Whether a debugger has stopped some thread, or is attached to the whole process."""
    frames = (it for top in sys._current_frames().values() for it, _ in traceback.walk_stack(top))
    packages = {str(frame.f_globals.get("__name__")).partition(".")[0] for frame in frames}
    status = Path("/proc/self/status")
    is_traced = status.exists() and b"\nTracerPid:\t0\n" not in status.read_bytes()
    return is_traced or not packages.isdisjoint(_DEBUGGERS)

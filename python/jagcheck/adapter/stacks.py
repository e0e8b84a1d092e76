"""Shows where a kernel failed, without the frames of whatever called it."""

import os
import re
import traceback
from pathlib import Path

_KITS = tuple(f"{Path(__file__).parent.with_name(it)}{os.sep}" for it in ("adapter", "testing"))


def of_exception(error: Exception) -> str:
    """One line, by which refusals are grouped, and then the traceback."""
    trace = traceback.TracebackException.from_exception(error)
    place = trace.stack[-1]
    trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(_KITS)]
    text = " ".join(str(error).splitlines())
    summary = f"{type(error).__name__}: {text} ({Path(place.filename).name}:{place.lineno})"
    message = f"{summary}\n{''.join(trace.format()).rstrip()}"
    # A lone surrogate would be no JSON.
    return message.encode(errors="backslashreplace").decode()


def of_crash(dump: str) -> str:
    """What `faulthandler` wrote, less the dozens of frames of the test runner."""
    kits = "|".join(map(re.escape, _KITS))
    return re.sub(rf'(?m)^  File "({kits}).*\n(  .*\n)*', "", dump)

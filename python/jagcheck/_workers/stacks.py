"""Shows where a kernel failed, without the frames of whatever called it."""

import os
import re
import traceback
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parents[1]
_OWN_FOLDERS = tuple(f"{_PACKAGE / name}{os.sep}" for name in ("_workers", "adapter", "testing"))
_HOOKS = tuple(f"{_PACKAGE / name}{os.sep}" for name in ("_traps", "_triton"))
"""These are called by the kernel, so their frames can lie between the kernel's own."""


class Raised(NamedTuple):
    """An exception as text."""

    summary: str
    """One line, by which refusals are grouped."""
    traceback: str

    def __str__(self) -> str:
        return f"{self.summary}\n{self.traceback}"


def of_exception(error: Exception) -> Raised:
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(_HOOKS)]
    place = trace.stack[-1]
    trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(_OWN_FOLDERS)]
    text = " ".join(str(error).splitlines())
    summary = f"{type(error).__name__}: {text} ({Path(place.filename).name}:{place.lineno})"
    return Raised(_escaped(summary), _escaped("".join(trace.format()).rstrip()))


def of_crash(dump: str) -> str:
    """What `faulthandler` wrote, less the dozens of frames of the test runner."""
    # The address of a thread would make two reports of one crash differ.
    dump = re.sub(r"(?m)^(Current thread|Thread) 0x\w+", r"\1", dump)
    own, hooks = ("|".join(map(re.escape, it)) for it in (_OWN_FOLDERS, _HOOKS))
    dump = re.sub(rf'(?m)^  File "({hooks}).*\n', "", dump)
    return re.sub(rf'(?m)^  File "({own}).*\n(  .*\n)*', "", dump)


def _escaped(text: str) -> str:
    """A lone surrogate cannot be encoded as JSON or as UTF-8."""
    return text.encode(errors="backslashreplace").decode()

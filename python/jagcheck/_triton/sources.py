"""A line of a kernel, or of its wrapper, in words."""

import linecache
import os
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path

_LONGEST_TEXT = 100

Line = tuple[str, int]
"""A file, and a number from 1."""


def own_line(frames: Iterable[Line]) -> Line | None:
    """The innermost of a call stack that is not in Triton's library, nor in this one."""
    libraries = tuple(sys.modules[it].__path__[0] + os.sep for it in ("triton", "jagcheck"))
    return next((line for line in frames if not line[0].startswith(libraries)), None)


def name_line(line: Line | None) -> str:
    if not line:
        return "an unknown line"
    text = linecache.getline(*line).strip()
    text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
    return f"{Path(line[0]).name}:{line[1]}" + (f": {text}" if text else "")


def calling_site() -> str:
    """The line that launched a kernel. Libraries have autotuners of their own, which pass a launch on."""
    launchable = sys.modules["triton"].KernelInterface
    lines = (
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if not isinstance(frame.f_locals.get("self"), launchable)
    )
    return name_line(own_line(lines))

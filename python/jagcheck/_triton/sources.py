"""A line of a kernel, or of its wrapper, in words."""

import linecache
import os
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path

_LONGEST_TEXT = 100


def name_site(frames: Iterable[tuple[str, int]]) -> str:
    """The innermost line of a call stack that is not in Triton's library, nor in this one."""
    libraries = tuple(sys.modules[it].__path__[0] + os.sep for it in ("triton", "jagcheck"))
    for file, line in frames:
        if not file.startswith(libraries):
            text = linecache.getline(file, line).strip()
            text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
            return f"{Path(file).name}:{line}" + (f": {text}" if text else "")
    return "an unknown line"


def calling_site() -> str:
    stack = traceback.walk_stack(sys._getframe())
    return name_site((frame.f_code.co_filename, line) for frame, line in stack)

"""Keeps what libraries print out of the protocol."""

import functools
import os
from typing import TextIO


@functools.cache
def take_over() -> TextIO:
    """Standard output as it was. What Python or native code prints now goes to standard error."""
    original = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    return original

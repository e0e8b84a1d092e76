"""A pytest plugin that keeps the real standard error, past the capture of output.

A long check shows its progress there. So does the report of a crash, which would otherwise be lost
with the process.
"""

import os

_STANDARD_ERROR = 2

descriptor = _STANDARD_ERROR


def pytest_configure() -> None:
    global descriptor
    if descriptor == _STANDARD_ERROR:
        descriptor = os.dup(_STANDARD_ERROR)

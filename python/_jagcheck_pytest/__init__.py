"""jagcheck's pytest plugin. It keeps the real standard error, and sums up each check at the end.

pytest loads it in every project, before any conftest.py has set a variable for NumPy's threads. So it
lies outside the package `jagcheck`, and imports nothing of it.
"""

import os
from collections.abc import Generator
from typing import Any

import pytest

_STANDARD_ERROR = 2

terminal = _STANDARD_ERROR
unreported: list[str] = []
"""A line for each check of the test that is running."""


def pytest_configure() -> None:
    global terminal
    if terminal == _STANDARD_ERROR:
        terminal = os.dup(_STANDARD_ERROR)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    outcome = yield
    if unreported:
        # A report takes its attributes along from a worker of xdist.
        outcome.get_result().jagcheck = unreported.copy()
        unreported.clear()


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = (report for group in terminalreporter.stats.values() for report in group)
    lines = [f"{it.nodeid}: {line}" for it in reports for line in getattr(it, "jagcheck", ())]
    if lines:
        terminalreporter.section("jagcheck")
    for line in lines:
        terminalreporter.write_line(line if line.isprintable() else ascii(line))

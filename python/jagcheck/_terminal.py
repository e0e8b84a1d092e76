"""Where a check speaks past pytest's capture, if pytest has loaded our plugin."""

import sys

_PLUGIN = "_jagcheck_pytest"
_STANDARD_ERROR = 2


def descriptor() -> int:
    """The real standard error. It shows progress, and a crash that would take its report with it."""
    plugin = sys.modules.get(_PLUGIN)
    return int(plugin.terminal) if plugin else _STANDARD_ERROR


def summarize(line: str) -> None:
    """Adds a line to pytest's closing summary, since it hides what a passing test prints."""
    if plugin := sys.modules.get(_PLUGIN):
        plugin.unreported.append(line)

"""Output that bypasses pytest's capture, if pytest has loaded our plugin."""

import sys

_PLUGIN = "_jagcheck_pytest"
_STANDARD_ERROR = 2


def descriptor() -> int:
    """The real standard error, for progress and for the report of a crash that ends pytest."""
    plugin = sys.modules.get(_PLUGIN)
    return int(plugin.terminal) if plugin else _STANDARD_ERROR


def summarize(line: str) -> None:
    """Adds a line to pytest's closing summary, since it hides what a passing test prints."""
    if plugin := sys.modules.get(_PLUGIN):
        plugin.unreported.append(line)

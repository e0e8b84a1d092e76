"""Slices that the `jagcheck` command runs: on back ends, a program or a library."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from .._command_line import words_for
from .folder import Folder
from .work import digest_of

# A worker that is killed must not leave its slice running.
_COMMAND = """\
import runpy
from jagcheck.adapter.forking import die_with_parent
die_with_parent()
runpy.run_module("jagcheck", run_name="__main__")
"""


class CommandWork:
    can_fork = True

    def __init__(self, flags: dict[str, Any]) -> None:
        self._flags = flags

    def identity(self) -> dict[str, object]:
        flags = {name: words_for({name: value}) for name, value in self._flags.items()}
        files = ("library", "expected_failures")
        return {**flags, **{f"content of {it}": digest_of(self._flags.get(it)) for it in files}}

    def run(self, shard: str, report: Path) -> None:
        own = {"json": report, "out": report.parent, "shard": shard, "jobs": 1}
        ended = _jagcheck("check", *words_for({**own, **self._flags}))
        if not report.exists():
            raise ChildProcessError(f"jagcheck ended with {ended.returncode}: {ended.stderr}")

    def merge(self, folder: Folder) -> tuple[int, str]:
        # A report is read within the limits that it was written under.
        flags = {name: it for name, it in self._flags.items() if name.startswith("max_")}
        flags |= {**folder.reports, "out": folder.failures, "classes": self._flags.get("classes")}
        ended = _jagcheck("merge", *words_for(flags), "--", str(folder.slices))
        if not ended.stdout:
            raise ValueError(ended.stderr.strip())
        return ended.returncode, ended.stdout


def _jagcheck(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-c", _COMMAND, *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
        check=False,
    )

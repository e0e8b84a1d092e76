"""Slices that the `jagcheck` command runs: on back ends, a program or a library."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from ..._command_line import to_flags
from .folder import Folder
from .hashing import Fingerprint, digest_of, digest_of_json
from .program import fingerprint_of_command

# A worker that is killed must not leave its slice running.
_COMMAND = """\
import runpy
from jagcheck._workers.forking import die_with_parent
die_with_parent()
runpy.run_module("jagcheck", run_name="__main__")
"""


class CommandWork:
    can_fork, devices = True, 0

    def __init__(self, flags: dict[str, Any]) -> None:
        self._flags = flags
        self.environment: dict[str, str] = {}

    def identity(self) -> dict[str, object]:
        identity: dict[str, object] = {
            name: to_flags({name: value}) for name, value in self._flags.items()
        }
        for name in ("library", "expected_failures", "data"):
            if paths := self._flags.get(name):
                identity[f"the content of {name}"] = _fingerprint_of_files(paths)
        if command := self._flags.get("command"):
            identity["the command's files"] = fingerprint_of_command(str(command))
        return identity

    def run(self, shard: str, report: Path) -> None:
        own = {"json": report, "out": report.parent, "shard": shard, "jobs": 1}
        process = _jagcheck("check", *to_flags({**own, **self._flags}))
        if not report.exists():
            raise ChildProcessError(f"jagcheck ended with {process.returncode}: {process.stderr}")

    def merge(self, folder: Folder) -> tuple[int, str]:
        # A report is read within the limits that it was written under.
        flags = {name: it for name, it in self._flags.items() if name.startswith("max_")}
        flags |= {**folder.reports, "out": folder.failures, "classes": self._flags.get("classes")}
        process = _jagcheck("merge", *to_flags(flags), "--", *map(str, folder.finished()))
        if not process.stdout:
            raise ValueError(process.stderr.strip())
        return process.returncode, process.stdout


def _fingerprint_of_files(paths: Any) -> Fingerprint:
    digests: list[str | None] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        inside = sorted(it for it in path.rglob("*") if it.is_file()) if path.is_dir() else [path]
        digests += map(digest_of, inside)
    doubt = "it is no file on this machine" if None in digests else None
    return Fingerprint(digest_of_json(digests), doubt)


def _jagcheck(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-c", _COMMAND, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
        check=False,
    )

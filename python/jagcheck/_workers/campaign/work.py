"""What a campaign needs of the thing that it checks."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from .folder import Folder

Result = tuple[str, bytes | Exception]
"""A slice's shard, and its report or what it was lost to."""


class Work(Protocol):
    """It is pickled, and sent to the workers."""

    can_fork: bool
    environment: dict[str, str]
    """The variables that a new interpreter needs, before it imports anything."""
    devices: int
    """How many devices the workers share. 0 if they use the CPU."""

    def identity(self) -> dict[str, object]:
        """All that must be the same for a kept slice to count, as JSON or as a `Fingerprint`."""

    def run(self, shard: str, report: Path) -> None:
        """Runs on a worker. It raises ValueError if no other try would do better."""

    def merge(self, folder: Folder) -> tuple[int, str]:
        """Writes the folder's reports, and gives the status and the text."""


def run_slice(run: Callable[[str, Path], None], shard: str, attempt: str = "") -> bytes:
    """The report of a slice that ran to its end, or to a crash that it blames on a case.

    It runs on a worker. `attempt` keeps an executor from answering with an earlier try's result.
    """
    with tempfile.TemporaryDirectory(prefix="jagcheck-") as folder:
        path = Path(folder, "report.json")
        run(shard, path)
        data = path.read_bytes()
    report = json.loads(data)
    reasons = "\n".join(report["errors"])
    if report["interrupted"] and not any(
        it["symptom"] in ("crash", "timeout") and not it["identity"]["is_isolated"]
        for it in report["failures"]
    ):
        raise InterruptedError(reasons)
    if "part" not in report:
        raise ValueError(reasons)
    return data

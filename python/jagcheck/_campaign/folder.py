"""Where a campaign keeps its finished slices and its reports."""

import json
import os
from pathlib import Path

from .._native import __version__


class Folder:
    def __init__(
        self, path: str | os.PathLike[str], count: int, identity: dict[str, object]
    ) -> None:
        """Refuses a folder that holds the slices of another campaign."""
        root, self.count = Path(path), count
        self.slices, self.failures = root / "slices", root / "failures"
        endings = {"json": "json", "junit": "xml", "html": "html"}
        self.reports = {kind: root / f"report.{ending}" for kind, ending in endings.items()}

        settings = {"version of jagcheck": __version__, "slices": count, **identity}
        manifest = root / "campaign.json"
        self.slices.mkdir(parents=True, exist_ok=True)
        if any(self.slices.glob("[0-9]*.json")):
            _require_same(manifest, json.loads(json.dumps(settings)))
        else:
            _write_whole(manifest, json.dumps(settings, indent=2).encode())
        # Until the new ones are written, none may be left that says all passed.
        for report in self.reports.values():
            report.unlink(missing_ok=True)

    def missing(self) -> list[int]:
        """Slices are numbered from 1, as shards are."""
        return [it for it in range(1, self.count + 1) if not self._file(it).exists()]

    def finished(self) -> list[Path]:
        return [path for it in range(1, self.count + 1) if (path := self._file(it)).exists()]

    def keep(self, number: int, report: bytes) -> None:
        _write_whole(self._file(number), report)

    def _file(self, number: int) -> Path:
        return self.slices / f"{number}.json"


def _require_same(manifest: Path, settings: dict[str, object]) -> None:
    advice = "give this one a new folder, or delete that"
    try:
        kept = dict(json.loads(manifest.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"{manifest} does not say whose slices these are; {advice}") from error
    for name in {**kept, **settings}:
        if kept.get(name) != settings.get(name):
            raise ValueError(f"{manifest.parent} has a campaign that differs in {name}; {advice}")


def _write_whole(path: Path, content: bytes) -> None:
    """A stop at any moment leaves the file whole, or absent."""
    draft = path.with_name(f".{path.name}")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)

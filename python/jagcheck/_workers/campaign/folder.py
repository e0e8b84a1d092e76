"""Where a campaign keeps its finished slices and its reports."""

import hashlib
import json
import os
import uuid
from pathlib import Path

from ... import _native
from ..atomic import write_atomically
from .hashing import Fingerprint, digest_of, digest_of_json


def failures_in(path: str | os.PathLike[str]) -> Path:
    return Path(path, "failures")


class Folder:
    def __init__(
        self, path: str | os.PathLike[str], count: int, identity: dict[str, object]
    ) -> None:
        """Refuses a folder that holds the slices of another campaign."""
        root, self.count = Path(path), count
        self.slices, self.failures = root / "slices", failures_in(root)
        endings = {"json": "json", "junit": "xml", "html": "html"}
        self.reports = {kind: root / f"report.{ending}" for kind, ending in endings.items()}

        settings: dict[str, object] = {
            "version of jagcheck": _native.__version__,
            "build of jagcheck": digest_of(_native.__file__),
            "slices": count,
            # A command may hold a secret, so only digests are written.
            **{name: digest_of_json(it) for name, it in identity.items()},
        }
        manifest = root / "campaign.json"
        self.slices.mkdir(parents=True, exist_ok=True)
        self.doubt = None
        """Why earlier slices were discarded, though no digest differs."""
        doubts = [
            f"{name} may have changed: {it.doubt}"
            for name, it in identity.items()
            if isinstance(it, Fingerprint) and it.doubt
        ]
        if any(self.slices.glob("[0-9]*.json")):
            _require_same(manifest, settings)
            self.doubt = next(iter(doubts), None)
        else:
            write_atomically(manifest, json.dumps(settings, indent=2).encode())
        self._key = uuid.uuid4().hex if doubts else digest_of_json(settings)
        self._finished = {it for it in range(1, count + 1) if self._is_sealed(it)}
        # A stale report could say that all passed.
        for report in self.reports.values():
            report.unlink(missing_ok=True)

    def missing(self) -> list[int]:
        """Slices are numbered from 1, as shards are."""
        return [it for it in range(1, self.count + 1) if it not in self._finished]

    def finished(self) -> list[Path]:
        return [self._file(it) for it in sorted(self._finished)]

    def keep(self, number: int, report: bytes) -> None:
        fields = report.removeprefix(b"{")
        write_atomically(self._file(number), self._seal(number, fields) + fields)
        self._finished.add(number)

    def _file(self, number: int) -> Path:
        return self.slices / f"{number}.json"

    def _seal(self, number: int, fields: bytes) -> bytes:
        """The first line of a stored report: a checksum of the rest, the campaign and the slice."""
        digest = hashlib.sha256(f"{self._key} {number} ".encode() + fields).hexdigest()
        return f'{{"seal": "{digest}",\n'.encode()

    def _is_sealed(self, number: int) -> bool:
        try:
            seal, end, fields = self._file(number).read_bytes().partition(b"\n")
        except OSError:
            return False
        return seal + end == self._seal(number, fields)


def _require_same(manifest: Path, settings: dict[str, object]) -> None:
    advice = "give this one a new folder, or delete that"
    try:
        kept = dict(json.loads(manifest.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"{manifest} does not say whose slices these are; {advice}") from error
    for name in {**settings, **kept}:
        if kept.get(name) != settings.get(name):
            raise ValueError(f"{manifest.parent} has a campaign that differs in {name}; {advice}")

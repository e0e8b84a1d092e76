"""Digests that tell whether two campaigns check the same thing.

The digest of a Python file covers the user's files that it imports. They are found without being
imported.
"""

import ast
import functools
import hashlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ...testing import _origins

_BLOCK = 1 << 20


class Fingerprint(NamedTuple):
    """The digest of some code and of what it uses."""

    digest: str
    doubt: str | None = None
    """Why the code may have changed even if the digest has not."""


def digest_of_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def digest_of(path: str | os.PathLike[str] | None) -> str | None:
    """None if the file is not on this machine."""
    if path is None or not os.path.isfile(path):
        return None
    digest = hashlib.sha256()
    with suppress(OSError), open(path, "rb") as file:
        while block := file.read(_BLOCK):
            digest.update(block)
        return digest.hexdigest()
    return None


def digests_with_imports(file: str, folders: Sequence[str]) -> list[str | None]:
    """The digests of the file, and of the user's files that it imports, directly or not."""
    found, digests = [os.path.abspath(file)], []
    for path in found:
        digests.append(digest_of(path))
        if _origins.is_installed(path):
            digests.append(_release_at(path))
        elif not Path(path).is_relative_to(Path(__file__).parents[2]):
            imported = (it for name in _imports_of(path, folders) for it in files_of_module(*name))
            found += [it for it in dict.fromkeys(imported) if it not in found]
    return digests


def files_of_module(name: str, folders: Sequence[str]) -> Iterator[str]:
    """The files that importing it runs: each package's, and then its own."""
    PathFinder.invalidate_caches()
    for at, part in enumerate(name.split(".")):
        spec = PathFinder.find_spec(part, list(folders))
        if spec is None and at == 0:
            # A package that is installed as editable has a finder of its own.
            with suppress(ImportError, ValueError):
                spec = find_spec(part)
        if spec is None:
            return
        if spec.origin and spec.has_location:
            yield os.path.abspath(spec.origin)
        if spec.origin:
            folders = spec.submodule_search_locations or []
        else:
            folders = [os.path.join(it, part) for it in folders]


def _imports_of(file: str, folders: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Each module's name, and where to look for it."""
    try:
        tree = ast.parse(Path(file).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((it.name, folders) for it in node.names)
        elif isinstance(node, ast.ImportFrom):
            places = [os.path.join(file, *[".."] * node.level)] if node.level else folders
            places = [os.path.abspath(it) for it in places]
            yield from ((f"{node.module or ''}.{it.name}".strip("."), places) for it in node.names)


def release_of(module: str) -> str:
    """What tells the builds of an installed module apart."""
    place = _origins.place_of(module.partition(".")[0])
    return _release_at(place) if place else sys.version


def _release_at(path: str) -> str:
    """A digest of the package's RECORD, which lists the digest of each of its files."""
    for place in (Path(path), *Path(path).parents):
        if place.parent.name in ("site-packages", "dist-packages"):
            return _record_of(place, place.stat().st_mtime_ns)
    return sys.version


@functools.cache
def _record_of(top: Path, changed_at: int) -> str:
    digest, start = hashlib.sha256(), f"\n{top.name}{'/' if top.is_dir() else ','}".encode()
    for record in sorted(top.parent.glob("*.dist-info/RECORD")):
        if start in (content := b"\n" + record.read_bytes()):
            digest.update(content)
    return digest.hexdigest()

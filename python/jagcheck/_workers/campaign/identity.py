"""Telling whether two campaigns check the same thing."""

import hashlib
import json
from typing import NamedTuple


class Fingerprint(NamedTuple):
    """Of some code, and of what it uses."""

    digest: str
    doubt: str | None = None
    """Why the code may have changed even if the digest has not."""


def digest_of_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

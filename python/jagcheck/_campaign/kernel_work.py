"""Slices of the one call, on a kernel in Python."""

import functools
import hashlib
import json
import os
import sys
import threading
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from .._command_line import JOB_VARIABLE
from ..testing._check import KEYWORDS
from ..testing._host import Host
from ..testing._op import Op
from ..testing._origins import Uncopyable, home_of
from ..testing._request import Kernel
from ..testing._setup import devices_of, open_host
from ..testing._source import Source
from .folder import Folder
from .work import digest_of

# The traps hook into libraries, which all threads of a worker share.
_ONE_AT_A_TIME = threading.Lock()


class KernelWork:
    def __init__(self, kernel: Kernel, op: str | Op, options: dict[str, Any]) -> None:
        if unknown := options.keys() - KEYWORDS.keys():
            raise TypeError(f"check has no keyword {min(unknown)!r}")
        self._kernel, self._op = kernel, op
        # A crash would otherwise take the executor's worker with it.
        self._keywords = {**KEYWORDS, "isolate": True, **options, "is_campaign": True}
        with self._host() as host:
            self.can_fork, self._request = host.recipe.framework.can_fork, host.recipe.request

    def identity(self) -> dict[str, object]:
        expected = self._keywords["expected_failures"]
        is_file = isinstance(expected, str | os.PathLike)
        return {
            **json.loads(self._request),
            "framework": self._keywords["framework"],
            "device": str(self._keywords["device"]),
            "content of expected_failures": digest_of(expected) if is_file else None,
            "the kernel's source": _source_of(self._kernel),
            "the reference's source": _source_of(getattr(self._op, "reference", None)),
        }

    def run(self, shard: str, report: Path) -> None:
        devices = devices_of(self._keywords["device"])
        device = devices[int(os.environ.get(JOB_VARIABLE, "0")) % len(devices)]
        with _ONE_AT_A_TIME, self._host(device=device) as host:
            host.harness.run_part(shard, report)

    def merge(self, folder: Folder) -> tuple[int, str]:
        with self._host(folder=folder.failures, reports=list(folder.reports.values())) as host:
            return host.harness.merge(folder.finished())[:2]

    def _host(self, **changes: object) -> AbstractContextManager[Host]:
        return open_host(self._kernel, self._op, {**self._keywords, **changes})


def _source_of(function: Any) -> list[str | None]:
    """Digests of what a script would copy of it, and of the file that it would import it from."""
    source, copied = Source(), None
    with suppress(Uncopyable):
        source.bind("function", function)
        copied = hashlib.sha256(source.text().encode()).hexdigest()
    while isinstance(function, functools.partial):
        function = function.func
    home = home_of(function)
    return [copied, digest_of(getattr(sys.modules[home[0]], "__file__", None)) if home else None]

"""Slices of `check`, on a kernel in Python."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..._command_line import JOB_VARIABLE
from ...testing._check import KEYWORDS
from ...testing._frameworks import Framework, framework_named
from ...testing._host import Host, devices_of, open_host
from ...testing._op import Op
from ...testing._request import Kernel
from .fingerprint import fingerprint_of
from .folder import Folder, failures_in
from .hashing import digest_of

# The traps hook into libraries, which all threads of a worker share.
_ONE_AT_A_TIME = threading.Lock()


class KernelWork:
    def __init__(
        self, kernel: Kernel, op: str | Op, options: dict[str, Any], folder: str | os.PathLike[str]
    ) -> None:
        if unknown := options.keys() - KEYWORDS.keys():
            raise TypeError(f"check has no keyword {min(unknown)!r}")
        self._kernel, self._op = kernel, op
        # A crash would otherwise take the executor's worker with it.
        self._keywords = {**KEYWORDS, "isolate": True, **options, "is_campaign": True}
        # A slice writes scripts for this folder, whatever its working directory.
        self._failures = failures_in(folder).absolute()
        # None of this touches a device, which the coordinator may lack.
        name, devices = self._keywords["framework"], devices_of(self._keywords["device"])
        frameworks = [framework_named(name, it) for it in devices]
        self._keywords["device"] = [it.device for it in frameworks]
        self.can_fork = all(it.can_fork for it in frameworks)
        self.devices = len(frameworks) if any(map(_may_use_device, frameworks)) else 0
        self.environment, self._settings = frameworks[0].environment(), frameworks[0].settings()
        with self._host() as host:
            self._request = host.recipe.request

    def identity(self) -> dict[str, object]:
        expected = self._keywords["expected_failures"]
        is_file = isinstance(expected, str | os.PathLike)
        return {
            **json.loads(self._request),
            "framework": self._keywords["framework"],
            "device": self._keywords["device"],
            "the framework's settings": [self._settings, self.environment],
            "the content of expected_failures": digest_of(expected) if is_file else None,
            "the kernel's source": fingerprint_of(self._kernel),
            "the reference's source": fingerprint_of(getattr(self._op, "reference", None)),
        }

    def run(self, shard: str, report: Path) -> None:
        devices = self._keywords["device"]
        device = devices[int(os.environ.get(JOB_VARIABLE, "0")) % len(devices)]
        with (
            _ONE_AT_A_TIME,
            self._as_coordinator(device),
            self._host(device=device, folder=self._failures) as host,
        ):
            host.recipe.framework.require_device()
            host.harness.run_part(shard, report)

    def merge(self, folder: Folder) -> tuple[int, str]:
        with self._host(folder=folder.failures, reports=list(folder.reports.values())) as host:
            status, text, _ = host.harness.merge(folder.finished())
            return status, text

    def _host(self, **changes: object) -> AbstractContextManager[Host]:
        return open_host(self._kernel, self._op, {**self._keywords, **changes})

    @contextmanager
    def _as_coordinator(self, device: object) -> Iterator[None]:
        """Applies the coordinator's settings for a while, since the worker may be the user's."""
        with _environment_with(self.environment):
            framework = framework_named(self._keywords["framework"], device)
            own = framework.settings()
            try:
                framework.adopt(self._settings)
                yield
            finally:
                framework.adopt(own)


@contextmanager
def _environment_with(variables: dict[str, str]) -> Iterator[None]:
    earlier = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in earlier.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _may_use_device(framework: Framework) -> bool:
    if framework.name == "jax" and framework.device is None:
        # JAX takes an accelerator if it has a plugin for one. To ask it would start that.
        has_plugin = any(map(find_spec, ("jax_plugins", "libtpu")))
        return has_plugin and not os.environ.get("JAX_PLATFORMS", "").startswith("cpu")
    return framework.is_on_device or not (framework.device or "cpu").startswith("cpu")

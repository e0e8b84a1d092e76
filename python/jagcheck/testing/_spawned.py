"""Setting a check up again in a new interpreter, from a copy of the kernel's source."""

import runpy
from typing import Any

from .._workers.process import Serve
from ._frameworks import framework_named
from ._host import Host
from ._request import Recipe


def load(
    file: str,
    names: tuple[str, str | None],
    framework_name: str,
    device: str | None,
    settings: Any,
    request: str,
    is_job: bool,
) -> Serve:
    framework = framework_named(framework_name, device)
    framework.adopt(settings)
    framework.require_device()
    copies = runpy.run_path(file)
    # The kernel's module may have made settings that the test then changed.
    framework.adopt(settings)
    kernel, reference = names
    host = Host(
        Recipe(copies[kernel], copies[reference] if reference else None, framework, request)
    )
    return host.serve_job if is_job else host.harness.serve

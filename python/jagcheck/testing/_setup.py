"""From the keywords of `check` to a host that is ready to run."""

import faulthandler
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from .. import _terminal
from ._frameworks import framework_named
from ._host import Host
from ._op import Op
from ._request import Kernel, name_of, recipe_for

# The keywords that say what the kernel is held to.
_CAPABILITIES = (
    *("grade", "empty_max", "empty_mean", "nan_in_max", "causal_alignment", "no_key"),
    *("repeatable", "without"),
)


def devices_of(device: object) -> list[object]:
    if device == []:
        raise ValueError("device is empty; pass None for its default")
    return list(device) if isinstance(device, list) else [device]


@contextmanager
def open_host(kernel: Kernel, op: str | Op, keywords: Mapping[str, Any]) -> Iterator[Host]:
    rest = dict(keywords)
    framework = framework_named(rest.pop("framework"), devices_of(rest.pop("device"))[0])
    held_to = {name: value for name in _CAPABILITIES if (value := rest.pop(name)) is not None}
    out = rest.pop("out")
    rest.setdefault("folder", None if out is None else Path(out, name_of(kernel)))
    if not rest["isolate"] and framework.device_fault():
        # An earlier test has broken the device for this process, but a new one can use it.
        rest["isolate"] = True
    recipe = recipe_for(kernel, op, framework, {**rest, "capabilities": held_to})
    if not faulthandler.is_enabled():
        # The harness passes a worker's crash on to the handler that it first finds.
        faulthandler.enable(_terminal.descriptor())
    with closing(Host(recipe)) as host, warnings.catch_warnings():
        # The cases hold NaN and infinities on purpose.
        warnings.simplefilter("ignore", RuntimeWarning)
        yield host

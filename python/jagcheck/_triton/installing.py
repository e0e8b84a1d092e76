"""Sending Triton's launches to a simulation for a while."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from .._traps.patching import Patches
from .problems import CannotSimulate
from .simulation import Simulation, under_way

_VERSIONS = ("3.5", "3.6", "3.7", "3.8", "3.9")


@contextmanager
def installed(simulation: Simulation) -> Iterator[None]:
    """Triton must have been imported. Afterwards it is as it was."""
    with Patches() as patches:
        under_way.append(simulation)
        patches.callback(under_way.pop)
        if obstacle := version_obstacle():
            # That is no obstacle to a kernel that does not use it.
            jit = getattr(sys.modules["triton"], "JITFunction", None)
            patches.wrap(jit, "run", lambda _: lambda *_, **__: simulation.fail(obstacle))
        else:
            from . import autotuning, backend

            backend.install(simulation, patches)
            autotuning.install(simulation, patches)
        if simulation.schedule and simulation.schedule.hollow:
            from .hollow import SkippingHugeOps

            patches.enter_context(SkippingHugeOps())
        yield


def version_obstacle() -> CannotSimulate | None:
    version = str(getattr(sys.modules["triton"], "__version__", "of no version"))
    if ".".join(version.split(".")[:2]) in _VERSIONS:
        return None
    return CannotSimulate(
        f"the simulator knows Triton {_VERSIONS[0]} to {_VERSIONS[-1]}, and this is {version}; "
        "install one of those, or set TRITON_INTERPRET=1 to check in Triton's interpreter"
    )

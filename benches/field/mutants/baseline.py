"""The usual test: `allclose` on a few ordinary cases, here against the kernel as it was."""

import ctypes
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from jagcheck._traps.patching import Patches
from jagcheck._triton.simulation import Simulation
from jagcheck.testing import simulate
from jagcheck.testing._caller import Calls
from jagcheck.testing._host import Host
from jagcheck.testing._launch import forms_of

_TOLERANCE = 1e-2
_SIZES = {"h": 4, "g": 2, "t": 2, "taps": 4, "r": 32, "e": 64, "p": 300}
_LENGTHS = [64, 128], [37, 100, 259], [256]
_MARGIN = 1 << 20
"""A GPU lets an access stray some way from its tensor. These bytes of zeros stand for that."""


def results_of(host: Host) -> list[Any]:
    kernel, _, framework, _ = host.recipe
    results = []
    for lengths in _LENGTHS:
        workload = {"lengths": lengths, "sizes": _SIZES, "inner": [], "options": {}}
        text, buffers = host.harness.sample(json.dumps(workload), None)
        launch = json.loads(text)
        tensors = {it["buffer"]: framework.tensor(buffers, it) for it in forms_of(launch)}
        with simulate(schedule=launch["schedule"]), Patches() as patches:
            patches.wrap(Simulation, "launch", _with_margins)
            results += [
                it.detach().double() for it in Calls(kernel, framework, tensors).results(launch)
            ]
    return results


def is_noticed(host: Host, right: list[Any]) -> bool:
    """It gets the benefit of the doubt: a race, or an access far astray, counts as noticed."""
    try:
        pairs = zip(results_of(host), right, strict=True)
    except (AssertionError, RuntimeError):
        return True
    return not all(torch.allclose(a, b, _TOLERANCE, _TOLERANCE, equal_nan=True) for a, b in pairs)


def _with_margins(launch: Callable[..., None]) -> Callable[..., None]:
    def with_margins(
        simulation: Any, kernel: Any, name: str, grid: Any, arguments: Any, warps: int
    ) -> None:
        copies: dict[tuple[int, int], Any] = {}
        for at, argument in enumerate(arguments.raw):
            if isinstance(argument, tuple):
                (address, size), offset, count = argument
                copy = copies.setdefault((address, size), np.zeros(size + 2 * _MARGIN, np.uint8))
                ctypes.memmove(copy.ctypes.data + _MARGIN, address, size)
                arguments.raw[at] = (copy.ctypes.data, copy.size), offset + _MARGIN, count
        launch(simulation, kernel, name, grid, arguments, warps)
        for (address, size), copy in copies.items():
            ctypes.memmove(address, copy.ctypes.data + _MARGIN, size)

    return with_margins

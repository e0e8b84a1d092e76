"""`simulate`, which offers the simulator to any code."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .._traps.patching import Patches
from .._triton import interpreter
from .._triton.gpus import GPUS, USUAL_GPU
from .._triton.installing import installed, version_obstacle
from .._triton.simulation import Schedule, Simulation


@contextmanager
def simulate(
    gpu: str | None = USUAL_GPU, *, schedule: Mapping[str, Any] | None = None
) -> Iterator[None]:
    """Runs the Triton kernels that are launched inside it on the CPU, as a GPU would run them.

    A wrapper that was written for CUDA runs unchanged, since PyTorch says that it has the GPU and
    that every tensor is on it.

    Args:
        gpu: "H100", "A100" or "L4". With None, PyTorch is left as it is, as in a bare `check`.
        schedule: The `order`, `configuration` and `tuning` of a saved case. By default, programs
            are shuffled, and an autotuner runs every configuration and then takes its first.

    Raises:
        AssertionError: At a launch that has a stray access, a race or another such fault.
        RuntimeError: At a launch that cannot be simulated.
    """
    if gpu is not None and gpu not in list(GPUS):
        raise ValueError(f"gpu must be one of {', '.join(map(repr, GPUS))} or None, not {gpu!r}")
    if interpreter.is_on():
        raise RuntimeError("TRITON_INTERPRET sends each kernel to Triton's interpreter; unset it")
    importlib.import_module("triton")
    if obstacle := version_obstacle():
        raise obstacle
    steps = None if schedule is None else Schedule(**schedule)
    with installed(Simulation(gpu or USUAL_GPU, bool(gpu), steps)), Patches() as patches:
        if gpu:
            from .._triton import cuda

            cuda.pretend(GPUS[gpu], patches)
        yield

"""Finds out whether a kernel uses Triton, and if so runs its calls in the simulator.

Triton's descriptors need inputs that are aligned to 16 bytes, and its kernels often promise that.
But alignment would hide another kernel's short over-read from the guard pages. So a call starts
without it, and is made again if it turns out to use Triton, or raises, perhaps for want of it.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import _triton
from .._native import GuardedBuffer
from .._triton import interpreter
from .._triton.installing import installed
from .._triton.problems import KernelFault, OnDevice
from ._launch import Launch
from ._outcome import Outcome
from ._simulated import Observer, Path

_ALIGNMENT = 16


class _FirstLaunch(BaseException):
    """It ends a call whose inputs are not aligned."""


class _Attempt(NamedTuple):
    outcome: Outcome
    observer: Observer | None
    """None if Triton had not been imported when it began."""

    @property
    def used_triton(self) -> bool:
        return bool(self.observer and self.observer.simulation.was_used)


class TritonCalls:
    def __init__(self, is_on_device: bool) -> None:
        self._may_simulate = not is_on_device and not interpreter.is_on()
        self._uses_triton = False
        self._paths: set[Path] = set()

    def call(
        self, run: Callable[[], Outcome], launch: Launch, buffers: Sequence[GuardedBuffer]
    ) -> tuple[Outcome, dict[str, Any]]:
        """With the outcome of `run` come the fields of the harness's `Observation`."""
        if not self._may_simulate:
            if interpreter.is_on() and interpreter.is_loaded():
                _align(buffers)
            return run(), {}
        attempt = _attempt(run, launch, buffers, is_aligned=self._uses_triton)
        has_raised = attempt.outcome.kind == "refused"
        is_in_doubt = has_raised or attempt.used_triton or not attempt.observer
        if is_in_doubt and not self._uses_triton and _triton.is_loaded():
            second = _attempt(run, launch, buffers, is_aligned=True)
            self._uses_triton = second.used_triton
            if second.used_triton or attempt.used_triton or (has_raised and not attempt.observer):
                attempt = second
        outcome, observer = attempt
        if observer and isinstance(observer.simulation.problem, OnDevice):
            # The wrapper moves its tensors to a real GPU.
            self._may_simulate = False
            return run(), {}
        if not observer:
            return outcome, {}
        lines = observer.new_lines(self._paths) if outcome.kind == "results" else []
        return outcome, observer.observation(outcome.tensors) | {"lines": lines}


def _attempt(
    run: Callable[[], Outcome], launch: Launch, buffers: Sequence[GuardedBuffer], is_aligned: bool
) -> _Attempt:
    if not _triton.is_loaded():
        return _Attempt(run(), None)
    observer = Observer(launch, buffers)
    if is_aligned:
        _align(buffers)
    else:
        observer.simulation.before_launch = _stop_at_first_launch
    try:
        with installed(observer.simulation):
            outcome = run()
    except _FirstLaunch:
        outcome = Outcome("refused")
    # The wrapper may have caught it.
    match observer.simulation.problem:
        case KernelFault(symptom=symptom, cause=cause) as fault:
            finding = {"symptom": symptom, "detail": str(fault), "cause": cause}
            outcome = Outcome("fault", json.dumps(finding))
        case RuntimeError() as obstacle:
            outcome = Outcome("no_verdict", str(obstacle))
    return _Attempt(outcome, observer)


def _align(buffers: Sequence[GuardedBuffer]) -> None:
    for buffer in buffers:
        buffer.align(_ALIGNMENT)


def _stop_at_first_launch() -> None:
    raise _FirstLaunch

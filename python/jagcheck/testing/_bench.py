"""A kernel's time on the standard workloads, beside jagcheck's own and a plain copy."""

import inspect
import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import jagcheck

from .._native import Harness
from ..adapter import Unsupported
from . import _workloads
from ._frameworks import Framework, framework_named
from ._host import Host
from ._launch import arguments_of, listed
from ._op import Op
from ._request import Kernel, name_of, recipe_for

_GROWTH = 8
_MAX_BYTES = 1 << 29

_OURS: dict[str, Kernel] = {
    "row_reduce": lambda values, offsets, reduction="sum": jagcheck.row_reduce(
        values, offsets, reduction
    ),
    "row_softmax": lambda values, offsets: jagcheck.row_softmax(values, offsets),
    "row_cumsum": lambda values, offsets: jagcheck.row_cumsum(values, offsets),
    "row_matmul": lambda values, offsets, weights: jagcheck.row_matmul(values, offsets, weights),
    "row_contract": lambda a, b, offsets: jagcheck.row_contract(a, b, offsets),
    "attention": lambda q, k, v, q_offsets, k_offsets, scale=None, causal=False, window=None: (
        jagcheck.attention(q, k, v, q_offsets, k_offsets, scale=scale, causal=causal, window=window)
    ),
    "pad": lambda values, offsets, width, padding=0: jagcheck.to_dense(
        values, [offsets], shape=(None, width, *values.shape[1:]), default=padding
    ),
    "unpad": lambda dense, offsets: jagcheck.from_dense(dense, [offsets]),
}


class Timing(NamedTuple):
    """One workload. Each time is the least of its runs, in seconds."""

    workload: str
    rows: int
    kernel: float
    ours: float | None
    copy: float


@dataclass(frozen=True)
class Timings:
    """What `bench` measured. `str` gives it as a table."""

    kernel: str
    timings: list[Timing]
    notes: list[str]

    def __str__(self) -> str:
        def ratio(kernel: float, other: float | None) -> str:
            return "-" if other is None else f"{kernel / other:,.2f}"

        def micros(seconds: float | None) -> str:
            return "-" if seconds is None else f"{seconds * 1e6:,.1f}"

        table = [
            ["workload", "rows", f"{self.kernel}, µs", "jagcheck, µs", "copy, µs"]
            + ["over jagcheck", "over copy"]
        ]
        table += [
            [it.workload, f"{it.rows:,}", *map(micros, (it.kernel, it.ours, it.copy))]
            + [ratio(it.kernel, it.ours), ratio(it.kernel, it.copy)]
            for it in self.timings
        ]
        first, *widths = (max(map(len, column)) for column in zip(*table))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in table
        ]
        return "\n".join(lines + self.notes)


def bench(
    kernel: Kernel,
    op: str | Op,
    *,
    framework: str = "numpy",
    device: object = None,
    dtypes: Sequence[object] = ("float32",),
    index_dtypes: Sequence[object] | None = None,
    only: Mapping[str, Sequence[object] | str] | None = None,
    inner: Sequence[Sequence[int | None]] | None = None,
    rows: tuple[int, int] | None = None,
    lengths: tuple[int, int] | None = None,
    seconds: float = 3,
) -> Timings:
    """Times `kernel` on the standard workloads of `op`, and prints the table. It checks no result.

    The keywords are those of `check`, and move each workload to the nearest that the kernel takes.
    It runs in the first of `dtypes`. `seconds` is about how long to spend on the kernel; one that
    is too slow for that gets only the first rows of a workload.
    """
    tensors = framework_named(framework, device)
    tensors.require_device()
    keywords = {"dtypes": dtypes, "index_dtypes": index_dtypes, "only": only, "inner": inner}
    keywords |= {"rows": rows, "lengths": lengths}
    recipe = recipe_for(kernel, op, tensors, {**keywords, "seconds": seconds})
    timings, notes = [], []
    with closing(Host(recipe)) as host, tensors.on_device():
        workloads = _workloads.BY_OP[op] if isinstance(op, str) else _workloads.OF_OWN_OP
        ours = _OURS[op] if isinstance(op, str) else None
        timer = _Timer(host.harness, seconds / len(workloads))
        for workload in workloads:
            try:
                timings.append(timer.compare(workload, (kernel, tensors), ours))
            except Unsupported as reason:
                notes.append(f"The kernel declined {workload.name}: {reason}")
                continue
            if timings[-1].rows < workload.rows:
                notes.append(f"{workload.name} has {workload.rows:,} rows in full.")
    notes.append("jagcheck and the copy ran on one CPU thread.")
    result = Timings(name_of(kernel), timings, notes + tensors.timing_notes())
    print(result)
    return result


class _Call(NamedTuple):
    run: Callable[[], Any]
    rows: int
    bytes_moved: int


class _Timer:
    def __init__(self, harness: Harness, seconds: float) -> None:
        self._harness, self._seconds = harness, seconds

    def compare(
        self, workload: _workloads.Workload, timed: tuple[Kernel, Framework], ours: Kernel | None
    ) -> Timing:
        rows = 1
        while True:
            call = self._warm(workload.form(rows), *timed)
            more = min(rows * _GROWTH, workload.rows) / rows
            is_too_large = call.bytes_moved * more > _MAX_BYTES
            if more == 1 or is_too_large or _time(call.run) * more > self._seconds:
                break
            rows = round(rows * more)
        kernel_time, our_time = self._best_time(call.run, self._seconds), None
        if ours:
            names = list(inspect.signature(ours).parameters)
            our_call = self._warm(workload.form(rows), ours, framework_named("numpy", None), names)
            our_time = self._best_time(our_call.run, self._seconds / 8)
        source, copy = np.ones((2, call.bytes_moved // 2), np.uint8)
        copy_time = self._best_time(lambda: np.copyto(copy, source), self._seconds / 8)
        return Timing(workload.name, call.rows, kernel_time, our_time, copy_time)

    def _warm(
        self, form: object, kernel: Kernel, framework: Framework, names: list[str] | None = None
    ) -> _Call:
        """A call that has run once, so that anything that it compiles is ready."""
        text, buffers = self._harness.sample(json.dumps(form), names)
        launch = json.loads(text)
        arguments = arguments_of(launch, lambda it: framework.tensor(buffers, it))

        def run() -> Any:
            results = kernel(**arguments)
            framework.wait_for(results)
            return results

        results = listed(run())
        tensors = [arguments[name] for name in launch["tensors"]]
        tensors += listed(arguments["out"]) if launch["outputs"] else results
        return _Call(run, launch["rows"], sum(getattr(it, "nbytes", 0) for it in tensors))

    @staticmethod
    def _best_time(run: Callable[[], object], seconds: float) -> float:
        end = time.perf_counter() + seconds
        times = [_time(run)]
        while time.perf_counter() < end:
            times.append(_time(run))
        return min(times)


def _time(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started

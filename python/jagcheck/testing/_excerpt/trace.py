"""Which parts of the user's code run on a failing case, found by running it again in a fork."""

import ast
import json
import os
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from types import FrameType
from typing import IO, Any

from ..._triton.problems import KernelFault
from ..._workers.process import fork
from ..._workers.worker import Worker, WorkerFailure
from .. import _origins

_SECONDS = 10
_FATAL_SYMPTOMS = ("crash", "out_of_bounds", "timeout")


Span = tuple[int, int | None, int | None, int | None]
"""The first and the last line of an instruction, and its columns if Python tells them."""


class Trace:
    def __init__(self, events: Iterable[tuple[int, str, Span]]) -> None:
        # The ids of code objects are the same in a fork.
        self._entered: set[int] = set()
        self._spans: defaultdict[str, list[Span]] = defaultdict(list)
        for code, file, span in events:
            self._entered.add(code)
            self._spans[file].append(span)

    def has_entered(self, function: Any) -> bool:
        return id(function.__code__) in self._entered

    def has_run_lines(self, function: Any, node: ast.stmt) -> bool:
        spans = self._spans[function.__code__.co_filename]
        return any(node.lineno <= it[0] <= (node.end_lineno or node.lineno) for it in spans)

    def has_run(self, function: Any, node: ast.stmt | ast.expr) -> bool | None:
        """For a part of a line. None if that is not known."""
        spans = [it for it in self._spans[function.__code__.co_filename] if None not in it]
        start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        inside = (start <= (it[0], it[2]) and (it[1], it[3]) <= end for it in spans)
        return any(inside) if spans else None


def trace_of(run: Callable[[], object], symptom: str, timeout: float | None) -> Trace | None:
    """None if the fork failed, or if the call did not end as the failure did."""
    with tempfile.TemporaryFile("w+", buffering=1) as log:
        worker = Worker(partial(fork, partial(_traced, run, log), {}))
        try:
            if worker.start():
                return None
            ending = worker.ask("", min(timeout or _SECONDS, _SECONDS))
        finally:
            worker.stop()
        if isinstance(ending, WorkerFailure):
            is_alike = symptom in _FATAL_SYMPTOMS and (symptom == "timeout" or not ending.has_hung)
        else:
            is_alike = ending == (symptom == "refused")
        log.seek(0)
        events = [json.loads(it) for it in log if it.endswith("\n")]
    return Trace(events) if is_alike else None


def _traced(run: Callable[[], object], log: IO[str], request: str) -> bool:
    """Runs in the fork, and says whether `run` raised an error of its own.

    Each step is written at once, since the next may crash or hang.
    """
    seen = set()

    def on_step(frame: FrameType, event: str, argument: object) -> Any:
        code, step = frame.f_code, (id(frame.f_code), frame.f_lasti, event)
        if event in ("line", "opcode") and step not in seen:
            seen.add(step)
            span: Any = (frame.f_lineno, None, None, None)
            if event == "opcode":
                span = next(islice(code.co_positions(), frame.f_lasti // 2, None))
            if span[0] is not None:
                log.write(json.dumps([id(code), code.co_filename, span]) + "\n")
        return on_step

    def on_call(frame: FrameType, event: str, argument: object) -> Any:
        if _origins.is_installed(frame.f_code.co_filename):
            return None
        # From Python 3.13 on, only a frame that is traced already takes the next setting.
        frame.f_trace = on_step
        frame.f_trace_opcodes = sys.version_info >= (3, 11)
        return on_step

    # The test has shown what the kernel prints.
    for descriptor in (1, 2, sys.stdout.fileno()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    # Python 3.12 reports no instruction unless some frame has asked for that beforehand.
    sys._getframe().f_trace_opcodes = True
    threading.settrace(on_call)
    sys.settrace(on_call)
    try:
        run()
    except KernelFault:
        return False
    except Exception:  # noqa: BLE001 - it may be the very failure.
        return True
    finally:
        sys.settrace(None)
    return False

"""One call that checks a kernel."""

import faulthandler
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from .. import _terminal
from ._frameworks import framework_named
from ._host import Host
from ._op import Op
from ._report import Nonconformance, Report, report_from
from ._request import Kernel, name_of, request_for

_CONFORMED, _FAILED = 0, 1


def check(
    kernel: Kernel,
    op: str | Op,
    *,
    framework: str = "numpy",
    device: object = None,
    dtypes: Sequence[object] | None = None,
    index_dtypes: Sequence[object] | None = None,
    only: Mapping[str, Sequence[object] | str] | None = None,
    inner: Sequence[Sequence[int | None]] | None = None,
    rows: tuple[int, int] | None = None,
    lengths: tuple[int, int] | None = None,
    blocks: Sequence[int] | None = None,
    contiguous: bool = False,
    spare_rows: bool = False,
    huge: bool = False,
    without: Sequence[str] | None = None,
    gradients: bool | Sequence[str] = False,
    seconds: float | None = None,
    cases: int | None = None,
    seed: int = 0,
    isolate: bool = False,
    timeout: float | None = None,
    expected_failures: Sequence[Mapping[str, Any]] | str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = "jagcheck-failures",
    grade: str | None = None,
    empty_max: str | None = None,
    empty_mean: str | None = None,
    nan_in_max: str | None = None,
    causal_alignment: str | None = None,
    no_key: str | None = None,
    repeatable: bool = False,
) -> Report:
    """Runs `kernel` on generated cases of `op`, and shrinks the first that it gets wrong.

    The op is "row_reduce", "row_softmax", "row_cumsum", "row_matmul", "row_contract", "attention",
    "pad", "unpad" or an `Op`. The kernel is called by keyword, with only what it names: the op's
    arguments; the rows as `offsets`, `lengths`, `row_ids` or `max_length`; and `out`.

    Args:
        framework: "numpy", "torch" or "jax".
        device: Where the tensors lie.
        dtypes, index_dtypes: Lists of names, or of the framework's dtypes.
        only: The allowed values of sizes or options, as `{"d": [16, 64], "reduction": ["sum"]}`.
            `{"e": "d"}` makes two sizes equal.
        inner: The shapes that an item may have, as `[(), (80,)]`. None in a shape is any size.
        rows, lengths: The least and the most.
        blocks: The kernel's tile sizes, whose edges are tried first.
        contiguous: The kernel takes no strided, transposed or broadcast tensor.
        spare_rows: Packed inputs may run on past the last offset, full of NaN.
        huge: Also try strides of 2^30, which show offsets that are held in 32 bits.
        without: Input classes to leave out, as a failure names them.
        gradients: Also judge the backward pass, for every float argument or for those named.
        seconds, cases, seed: The budget; by default 10 seconds. The seed decides every case.
        isolate, timeout: Run the kernel in a worker, so that a crash or a hang is shrunk like any
            fault. A call hangs if it takes `timeout` seconds, by default 20.
        expected_failures: Dicts of `classes`, `symptoms` and `reason`, or a file of them.
        out: The folder for a failure's case and script, or None to write nothing.
        grade: How much precision the kernel may give up.
        empty_max, empty_mean, nan_in_max, causal_alignment, no_key: Its conventions.
        repeatable: It gives the same bits each time.

    Raises:
        Nonconformance: A case failed. This is an AssertionError, and has the `report`.
        TypeError, ValueError: The call or the reference is at fault.
        RuntimeError: Too little was judged for a verdict.
    """
    __tracebackhide__ = True
    tensors = framework_named(framework, device)
    folder = None if out is None else Path(out, name_of(kernel))
    held_to = {
        "grade": grade,
        "empty_max": empty_max,
        "empty_mean": empty_mean,
        "nan_in_max": nan_in_max,
        "causal_alignment": causal_alignment,
        "no_key": no_key,
        "repeatable": repeatable,
        "without": without,
    }
    keywords = {
        "dtypes": dtypes,
        "index_dtypes": index_dtypes,
        "only": only,
        "inner": inner,
        "rows": rows,
        "lengths": lengths,
        "blocks": blocks,
        "contiguous": contiguous,
        "spare_rows": spare_rows,
        "huge": huge,
        "gradients": gradients,
        "seconds": seconds,
        "cases": cases,
        "seed": seed,
        "isolate": isolate,
        "timeout": timeout,
        "expected_failures": expected_failures,
        "folder": folder,
        "capabilities": {name: value for name, value in held_to.items() if value is not None},
    }
    request = request_for(kernel, op, tensors, keywords)
    if not faulthandler.is_enabled():
        # The harness passes a worker's crash on to the handler that it first finds.
        faulthandler.enable(_terminal.descriptor)
    with closing(Host(kernel, op, tensors, request)) as host, warnings.catch_warnings():
        # The cases hold NaN and infinities on purpose.
        warnings.simplefilter("ignore", RuntimeWarning)
        verdict, text, data = host.harness.run()
    fields = json.loads(data)
    report = report_from(fields, text, host.script)
    if verdict == _FAILED:
        raise Nonconformance(report)
    if verdict != _CONFORMED:
        raise RuntimeError(f"the check gave no verdict\n{report}")
    print(report, end="")
    # pytest hides what a passing test prints.
    for warning in fields["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return report

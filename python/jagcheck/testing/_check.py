"""`check`, which runs a kernel on generated cases."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from .. import _terminal
from ._host import devices_of, open_host
from ._op import Op
from ._report import Nonconformance, Report, report_from, summary_of
from ._request import Kernel
from ._storage import Paged, Pooled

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
    storage: Mapping[str, Paged | Pooled] | None = None,
    contiguous: bool | Literal["last"] = False,
    spare_rows: bool = False,
    huge: bool = False,
    without: Sequence[str] | None = None,
    gradients: bool | Sequence[str] = False,
    seconds: float | None = None,
    cases: int | None = None,
    seed: int = 0,
    jobs: int = 1,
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
    arguments; the rows as `offsets`, `lengths`, `row_ids` or `max_length`; any size; and `out`.

    Args:
        framework: "numpy", "torch" or "jax".
        device: Where the tensors lie. A list is dealt out to the jobs.
        dtypes, index_dtypes: Lists of names, or of the framework's dtypes.
        only: The allowed values of sizes or options, as `{"d": [16, 64], "reduction": ["sum"]}`.
            `{"e": "d"}` makes two sizes equal.
        inner: The shapes that an item may have, as `[(), (80,)]`. None in a shape is any size.
        rows, lengths: The least and the most.
        blocks: The kernel's tile sizes, whose edges are tried first.
        storage: The arguments that the kernel gets in a pool, as `{"k": Paged(size=[16])}`.
        contiguous: The kernel takes no strided, transposed or broadcast tensor. With "last", it
            only needs the last stride to be 1.
        spare_rows: Packed inputs may run on past the last offset, full of NaN.
        huge: Also try strides of 2^30, which show offsets that are held in 32 bits.
        without: Input classes to leave out, as a failure names them.
        gradients: Also judge the backward pass, for every float argument or for those named.
        seconds, cases, seed: The budget. By default it is 10 seconds, and then goes on until each
            trap and block edge has been judged. The seed decides every case.
        jobs: How many processes share the cases. Each finds its number in `JAGCHECK_JOB`.
        isolate, timeout: Run the kernel in a worker, so that a crash or a hang is shrunk like any
            fault. A call hangs if it takes `timeout` seconds: by default 20, or 300 with no worker.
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
    if isinstance(jobs, bool) or not isinstance(jobs, int) or jobs < 1:
        raise ValueError(f"jobs must be a whole number above 0, not {jobs!r}")
    keywords = {name: it for name, it in locals().items() if name in KEYWORDS}
    with open_host(kernel, op, keywords) as host:
        host.recipe.framework.require_device()
        outcome = host.harness.run() if jobs == 1 else host.run_jobs(jobs, devices_of(device))
    verdict, text, data = outcome
    fields = json.loads(data)
    report = report_from(fields, text)
    _terminal.summarize(summary_of(fields, report, verdict))
    if verdict == _FAILED:
        raise Nonconformance(report)
    if verdict != _CONFORMED:
        raise RuntimeError(f"the check gave no verdict\n{report}")
    print(report, end="")
    # pytest hides what a passing test prints.
    for warning in fields["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return report


KEYWORDS: Mapping[str, object] = check.__kwdefaults__ or {}
"""Each keyword of `check`, with its default."""

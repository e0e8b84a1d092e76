"""Measures what `jagcheck.testing.check` adds to a kernel's own time, on small cases.

It needs PyTorch, and jagcheck from a release build.
"""

import io
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import wraps
from typing import Any

import numpy as np
import torch

from jagcheck.testing import Op, Packed, Paged, check

CASES = 3000
SMALL: dict[str, Any] = {"rows": (1, 4), "lengths": (0, 8), "cases": CASES, "out": None}
ITEMS = Packed("n", 4)


def numpy_sum(values: Any, row_ids: Any, lengths: Any) -> Any:
    sums = np.zeros((len(lengths), 4), np.float32)
    np.add.at(sums, row_ids, values)
    return sums.astype(values.dtype)


def torch_sum(values: Any, row_ids: Any, lengths: Any) -> Any:
    return torch.zeros(len(lengths), 4).index_add(0, row_ids, values.float()).to(values)


def square(x: Any) -> Any:
    return x * x


def report(name: str, kernel: Callable[..., Any], op: str | Op, **keywords: Any) -> None:
    calls: list[dict[str, Any]] = []

    @wraps(kernel)
    def recording(**arguments: Any) -> Any:
        calls.append({name: (it.tolist(), it.dtype, it.shape) for name, it in arguments.items()})
        return kernel(**arguments)

    def make(data: Any, dtype: Any, shape: Any) -> Any:
        is_torch = isinstance(dtype, torch.dtype)
        return (torch.tensor if is_torch else np.array)(data, dtype=dtype).reshape(shape)

    with redirect_stdout(io.StringIO()):
        check(recording, op, **SMALL, **keywords)
        whole = check(kernel, op, **SMALL, **keywords, isolate=False).seconds
        isolated = check(kernel, op, **SMALL, **keywords, isolate=True).seconds
    inputs = [{name: make(*it) for name, it in call.items()} for call in calls]
    with np.errstate(all="ignore"):
        started = time.perf_counter()
        for arguments in inputs:
            kernel(**arguments)
        alone = time.perf_counter() - started
    micros = (f"{1e6 * it / CASES:.0f}" for it in (alone, whole - alone, isolated - alone))
    print(f"| {name} | {len(calls) / CASES:.1f} | {' | '.join(micros)} |")


def report_storage(framework: str) -> None:
    """The kernel's own indexing of its pool is counted too."""
    op, storage = Op({"x": ITEMS}, ITEMS, square), {"x": Paged(size=[16])}
    keywords: dict[str, Any] = SMALL | {"framework": framework}
    with redirect_stdout(io.StringIO()):
        plain = check(square, op, **keywords)
        paged = check(
            lambda x, slots: square(x.reshape(-1, 4)[slots]), op, storage=storage, **keywords
        )
    print(
        f"Pages add {1e6 * (paged.seconds - plain.seconds) / CASES:.0f} µs to a case in {framework}."
    )


def main() -> None:
    print("| Check | Calls in a case | The kernel alone, µs | The rest, µs | When isolated |")
    report("Sum, NumPy", numpy_sum, "row_reduce", inner=[(4,)])
    report("Sum, PyTorch", torch_sum, "row_reduce", inner=[(4,)], framework="torch")
    with_reference, bare = Op({"x": ITEMS}, ITEMS, square), Op({"x": ITEMS}, ITEMS)
    report("Own op with a reference, PyTorch", square, with_reference, framework="torch")
    report("Own op with none, PyTorch", square, bare, framework="torch")
    report_storage("numpy")
    report_storage("torch")


if __name__ == "__main__":
    main()

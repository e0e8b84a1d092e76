"""Finds the least relative error that a default `check` in bfloat16 catches, for each op.

Each kernel computes in float32, and then one of its results or gradients is made too large. It
needs PyTorch, and jagcheck from a release build.
"""

import bisect
import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial, wraps
from typing import Any

import torch
from torch.nn import functional

from jagcheck.testing import Nonconformance, Op, Packed, Shared, check

PERCENTS = [0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5]
ITEMS, HEADS = Packed("n", "d"), Packed("n", "h", "d")

Kernel = Callable[..., Any]


def rows(lengths: Any, *tensors: Any) -> Iterator[Any]:
    return zip(*(it.split(lengths.tolist()) for it in tensors))


def reduce(values: Any, lengths: Any, reduction: str) -> Any:
    return torch.stack([getattr(it, reduction)(0) for (it,) in rows(lengths, values)])


def softmax(values: Any, lengths: Any) -> Any:
    return torch.cat([it.softmax(0) for (it,) in rows(lengths, values)])


def cumsum(values: Any, lengths: Any) -> Any:
    return torch.cat([it.cumsum(0) for (it,) in rows(lengths, values)])


def matmul(values: Any, weights: Any, lengths: Any) -> Any:
    return torch.cat([a @ b for (a,), b in zip(rows(lengths, values), weights)])


def contract(a: Any, b: Any, lengths: Any) -> Any:
    return torch.stack([left.T @ right for left, right in rows(lengths, a, b)])


def attend(q: Any, k: Any, v: Any) -> Any:
    heads_first = (it.transpose(0, 1) for it in (q, k, v))
    return functional.scaled_dot_product_attention(*heads_first, enable_gqa=True).transpose(0, 1)


def attention(q: Any, k: Any, v: Any, lengths: Any) -> Any:
    return torch.cat([attend(*row) for row in rows(lengths, q, k, v)])


def rms_norm(x: Any, gain: Any) -> Any:
    return x * (x.square().mean(1, True) + 1e-5).rsqrt() * gain


QKV = ["q", "k", "v"]
OPS: list[tuple[str, Kernel, str | Op, list[str], dict[str, Any]]] = [
    ("sum", reduce, "row_reduce", ["values"], {"reduction": ["sum"]}),
    ("mean", reduce, "row_reduce", ["values"], {"reduction": ["mean"]}),
    ("row_softmax", softmax, "row_softmax", ["values"], {}),
    ("row_cumsum", cumsum, "row_cumsum", ["values"], {}),
    ("row_matmul", matmul, "row_matmul", ["values", "weights"], {}),
    ("row_contract", contract, "row_contract", ["a", "b"], {}),
    ("attention", attention, "attention", QKV, {}),
    (
        "own norm",
        rms_norm,
        Op({"x": ITEMS, "gain": Shared("d")}, ITEMS, rms_norm),
        ["x", "gain"],
        {},
    ),
    ("own attention", attention, Op(dict.fromkeys(QKV, HEADS), HEADS, attend), QKV, {}),
]


def widened(value: Any) -> Any:
    return value.float() if torch.is_tensor(value) and value.is_floating_point() else value


def spoiled(kernel: Kernel, gradient: str | None, percent: float) -> Kernel:
    """With the gradient of this argument too large, or else the result."""
    factor = 1 + percent / 100

    @wraps(kernel)
    def wrong(**arguments: Any) -> Any:
        wide = {name: widened(it) for name, it in arguments.items()}
        if gradient:
            wide[gradient].register_hook(lambda it: it * factor)
        return (kernel(**wide) * (1 if gradient else factor)).bfloat16()

    return wrong


def is_caught(
    kernel: Kernel, op: str | Op, gradient: str | None, only: dict[str, Any], percent: float
) -> bool:
    keywords: dict[str, Any] = {"only": only, "gradients": [gradient] if gradient else False}
    wrong = spoiled(kernel, gradient, percent)
    try:
        with redirect_stdout(io.StringIO()):
            check(wrong, op, framework="torch", dtypes=["bfloat16"], out=None, **keywords)
    except Nonconformance:
        return True
    return False


def main() -> None:
    for name, kernel, op, arguments, only in OPS:
        for gradient in [None, *arguments]:
            catches = partial(is_caught, kernel, op, gradient, only)
            least = PERCENTS[bisect.bisect_left(PERCENTS, True, key=catches) :]
            assert least[:1] != PERCENTS[:1] or not catches(0), "the kernel itself is wrong"
            found = f"{least[0]}%" if least else f"over {PERCENTS[-1]}%"
            print(f"{name:15} {gradient or 'result':8} {found}", flush=True)


if __name__ == "__main__":
    main()

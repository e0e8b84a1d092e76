"""The tensors of a case as Python source."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from .._native import GuardedBuffer, widen
from ._frameworks.base import stored_part
from ._launch import Form, array_in

_LONG_LIST = 1000
_LONG_RUN = 8


def tensor_source(buffers: Sequence[GuardedBuffer], form: Form) -> str:
    """A call of a script's `tensor`."""
    dtype, shape, strides, gap = form["dtype"], form["shape"], form["strides"], form.get("gap", 0)
    if form.get("is_hollow"):
        return f"tensor(None, {dtype!r}, {shape})"
    numbers = numbers_in(buffers, form)
    text = f"tensor({_listed(numbers[stored_part(strides)])}, {dtype!r}, {list(numbers.shape)}"
    if gap:
        return f"after_a_gap({gap}, {text}))"
    is_plain = numbers.size == 0 or (form["offset"] == 0 and strides == _row_major(shape))
    return f"{text})" if is_plain else f"{text}, {strides}, {form['offset']})"


def numbers_in(buffers: Sequence[GuardedBuffer], form: Form) -> Any:
    """Without the gap before far pages, and in a dtype that NumPy has."""
    is_foreign = form["dtype"].startswith(("bfloat", "float8"))
    array = array_in(buffers, form, f"u{form['item_bytes']}" if is_foreign else form["dtype"])
    if gap := form.get("gap"):
        array = array[gap:]
    if not is_foreign:
        return array
    return np.reshape(widen((form["dtype"], array.shape, array.tobytes())), array.shape)


def _listed(numbers: Any) -> str:
    if numbers.ndim == 0:
        return repr(numbers.item())
    # The offsets of a hollow case would take megabytes.
    is_long = numbers.ndim == 1 and numbers.dtype.kind == "i" and len(numbers) > _LONG_LIST
    if is_long and len(steps := np.unique(np.diff(numbers))) == 1:
        return f"[{numbers[0]} + {steps[0]} * it for it in range({len(numbers)})]"
    items = map(repr, numbers.tolist()) if numbers.ndim == 1 else map(_listed, numbers)
    texts = []
    for item, run in groupby(items):
        count = len(list(run))
        is_long_run = count > 1 and count * numbers[0].size >= _LONG_RUN
        texts += [f"*[{item}] * {count}"] if is_long_run else [item] * count
    is_one_run = len(texts) == 1 and texts[0].startswith("*")
    return texts[0][1:] if is_one_run else f"[{', '.join(texts)}]"


def _row_major(shape: list[int]) -> list[int]:
    return [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]

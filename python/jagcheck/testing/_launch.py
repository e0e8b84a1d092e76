"""One call of a kernel, as the harness describes it."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import numpy as np

from .._native import GuardedBuffer
from ._op import option_from


class Form(TypedDict):
    """A tensor in a buffer. The strides and the offset count elements."""

    buffer: int
    dtype: str
    item_bytes: int
    shape: list[int]
    strides: list[int]
    offset: int
    gap: int
    """Of an argument: how many pages at the start of its pool are never to be touched."""


class Launch(TypedDict):
    tensors: dict[str, Form]
    numbers: dict[str, Any]
    outputs: list[Form]
    """What `out` is to hold, if the kernel names it."""
    ranks: list[int]
    """Of each result that it returns."""
    updated: list[str]
    """The arguments that it changes in place."""
    upstream: list[tuple[int, Form]]
    """The gradient that comes back for each of some results."""
    differentiated: list[str]
    other: "Launch | None"
    """Another call, on tensors of the same forms. It comes before this one's results are used."""
    contents: "Launch | None"
    """A copy of this call. If there is one, `other` comes first, in this call's own tensors."""
    schedule: dict[str, Any]
    """For any Triton kernel that it launches."""
    is_hollow: bool
    """Whether it only shows how those launches meet a limit, on zeros of any size."""
    question: str | dict[str, Any] | None
    """What the harness asks about those launches. Only the outermost call has this."""


class UsageError(Exception):
    """The test is at fault, and not the kernel."""


class NoVerdict(Exception):
    """This kernel cannot be judged here, through no fault of its own or of the test."""


def own_forms_of(launch: Launch) -> list[Form]:
    return [*launch["tensors"].values(), *launch["outputs"], *(it for _, it in launch["upstream"])]


def forms_of(launch: Launch) -> list[Form]:
    launches = (launch, launch["other"], launch["contents"])
    return [form for it in launches if it for form in own_forms_of(it)]


def schedule_of(launch: Launch) -> dict[str, Any]:
    """As `simulate` takes it."""
    return launch["schedule"] | ({"hollow": True} if launch["is_hollow"] else {})


def input_forms_of(launch: Launch) -> list[tuple[str, Form]]:
    """Each with its name."""
    upstream = [("an upstream gradient", form) for _, form in launch["upstream"]]
    return [*launch["tensors"].items(), *upstream]


def numbers_of(launch: Launch) -> dict[str, Any]:
    """The arguments that are no tensors."""
    return {name: option_from(form) for name, form in launch["numbers"].items()}


def arguments_of(launch: Launch, tensor: Callable[[Form], Any]) -> dict[str, Any]:
    arguments = {name: tensor(form) for name, form in launch["tensors"].items()}
    if outputs := [tensor(form) for form in launch["outputs"]]:
        arguments["out"] = outputs[0] if len(outputs) == 1 else tuple(outputs)
    return arguments | numbers_of(launch)


def listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


def array_in(buffers: Sequence[GuardedBuffer], form: Form, dtype: Any) -> Any:
    """The tensor as a NumPy array of `dtype`, with no copy."""
    buffer, size = buffers[form["buffer"]], np.dtype(dtype).itemsize
    start, strides = buffer.start + form["offset"] * size, [it * size for it in form["strides"]]
    return np.ndarray(form["shape"], dtype, np.asarray(buffer), start, strides)

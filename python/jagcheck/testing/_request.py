"""A kernel and the keywords of its check, as the JSON that the harness reads."""

import functools
import inspect
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._frameworks import Framework
from ._op import Op, as_list, dtype_name
from ._storage import storage_forms

Kernel = Callable[..., Any]

DEFAULT_SECONDS = {"budget": 10, "overtime": 120, "case": 2.5, "hang": 300}
"""For a run; for it to judge each trap and edge; for one case; and for a call with no worker."""


class Recipe(NamedTuple):
    """All that it takes to set a check up, here or in a new interpreter."""

    kernel: Kernel
    judges: dict[str, Callable[..., Any]]
    """The op's `reference` and `accepts`, where it has them."""
    framework: Framework
    request: str


def recipe_for(
    kernel: Kernel, op: str | Op, framework: Framework, keywords: dict[str, Any]
) -> Recipe:
    if not callable(kernel):
        raise TypeError(f"the kernel comes first and must be a function, not {kernel!r}")
    if not isinstance(op, str | Op):
        raise TypeError(f"the op must be a name or an Op, not {op!r}")
    dtypes = {name: _dtype_names(name, keywords.get(name)) for name in ("dtypes", "index_dtypes")}
    framework.require(
        [name for names in dtypes.values() for name in names or []],
        has_gradients=bool(keywords.get("gradients")),
    )
    request = {
        **keywords,
        "kernel": name_of(kernel),
        "parameters": _parameters(kernel),
        "op": op if isinstance(op, str) else op._form,
        "storage": storage_forms(keywords.get("storage")),
        **dtypes,
        "default_seconds": DEFAULT_SECONDS,
        "usual_floats": framework.floats,
        "usual_integers": framework.index_dtypes,
        "has_layouts": framework.has_layouts,
        "is_on_device": framework.is_on_device,
        "has_schedules": framework.has_schedules,
        "untested": framework.untested(),
    }
    text = json.dumps({name: _to_json(name, value) for name, value in request.items()})
    judges = {
        name: it for name in ("reference", "accepts") if (it := getattr(op, name, None)) is not None
    }
    return Recipe(kernel, judges, framework, text)


def name_of(kernel: Kernel) -> str:
    """Short, and safe as the name of a folder."""
    while isinstance(kernel, functools.partial):
        kernel = kernel.func
    name = getattr(kernel, "__qualname__", type(kernel).__name__).replace(".<locals>", "")
    return re.sub(r"[^\w.]", "", name).lstrip(".")[-100:] or "kernel"


def _parameters(kernel: Kernel) -> list[dict[str, object]]:
    # Calling a torch.nn.Module hides its parameters.
    function = getattr(kernel, "forward", kernel)
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise TypeError(
            f"{name_of(kernel)} does not tell its parameters; wrap it in a lambda that names them"
        ) from None
    for it in parameters:
        if it.kind is it.POSITIONAL_ONLY and it.default is it.empty:
            raise TypeError(
                f"the kernel is called by keyword, but its parameter {it.name} is positional "
                "only; wrap it in a lambda"
            )
    named = [it for it in parameters if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]
    return [{"name": it.name, "has_default": it.default is not it.empty} for it in named]


def _dtype_names(keyword: str, dtypes: Any) -> list[str] | None:
    return None if dtypes is None else [dtype_name(it) for it in as_list(keyword, dtypes)]


def _to_json(keyword: str, value: Any) -> Any:
    match value:
        case np.generic() | np.ndarray():
            return _to_json(keyword, value.tolist())
        case float() if not math.isfinite(value):
            return str(value)
        case None | int() | float() | str():
            return value
        case os.PathLike():
            return os.fspath(value)
        case Mapping():
            return {key: _to_json(keyword, item) for key, item in value.items()}
        case list() | tuple() | range():
            return [_to_json(keyword, item) for item in value]
    raise TypeError(f"{keyword} cannot hold {value!r}; use lists, numbers and strings")

"""PyTorch's settings for a whole process that change what a kernel computes."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import torch


class _Setting(NamedTuple):
    default: Any
    read: Callable[[], Any]
    write: Callable[[Any], None]
    statement: Callable[[Any], str]
    """What `write` does, as Python."""


def _attribute(path: str, default: Any, read: Callable[[], Any] | None = None) -> _Setting:
    *owners, name = path.split(".")
    return _Setting(
        default,
        read or (lambda: reduce(getattr, path.split("."), torch.backends)),
        lambda value: setattr(reduce(getattr, owners, torch.backends), name, value),
        lambda value: f"torch.backends.{path} = {value!r}",
    )


def _reduction(dtype: str) -> _Setting:
    name = f"allow_{dtype}_reduced_precision_reduction"

    def read() -> Any:
        matmul = torch.backends.cuda.matmul
        may_split = getattr(matmul, f"{name}_split_k", True)
        return getattr(matmul, name) if may_split else [getattr(matmul, name), False]

    return _attribute(f"cuda.matmul.{name}", True, read)


# They are set in this order. The older way to allow TF32 also sets the newer, which then refines it.
_SETTINGS = {
    "float32_matmul_precision": _Setting(
        "highest",
        torch.get_float32_matmul_precision,
        torch.set_float32_matmul_precision,
        lambda value: f"torch.set_float32_matmul_precision({value!r})",
    ),
    **{
        path: _attribute(path, default)
        for path, default in {
            "cudnn.allow_tf32": True,
            "mkldnn.allow_tf32": False,
            "fp32_precision": "none",
            "cudnn.fp32_precision": "none",
            "cuda.matmul.fp32_precision": "none",
            "cudnn.conv.fp32_precision": "tf32",
            "cudnn.rnn.fp32_precision": "tf32",
            "mkldnn.matmul.fp32_precision": "none",
            "mkldnn.conv.fp32_precision": "none",
            "mkldnn.rnn.fp32_precision": "none",
            "cuda.matmul.allow_fp16_accumulation": False,
            "cudnn.deterministic": False,
            "cudnn.benchmark": False,
        }.items()
    },
    "fp16_reduction": _reduction("fp16"),
    "bf16_reduction": _reduction("bf16"),
    "default_dtype": _Setting(
        "float32",
        lambda: str(torch.get_default_dtype()).removeprefix("torch."),
        lambda name: torch.set_default_dtype(getattr(torch, name)),
        lambda name: f"torch.set_default_dtype(torch.{name})",
    ),
    "deterministic_debug_mode": _Setting(
        0,
        torch.get_deterministic_debug_mode,
        torch.set_deterministic_debug_mode,
        lambda mode: f"torch.set_deterministic_debug_mode({mode})",
    ),
}


def current() -> dict[str, Any]:
    return {name: value for name in _SETTINGS if (value := _read(name)) is not None}


def adopt(settings: dict[str, Any]) -> None:
    for name, setting in _SETTINGS.items():
        if name in settings and settings[name] != _read(name):
            setting.write(settings[name])


def statements() -> list[str]:
    """The statements that give a new process the settings of this one."""
    settings = current()
    needed = {name for name, value in settings.items() if value != _SETTINGS[name].default}
    if "float32_matmul_precision" in needed:
        # Its statement also sets these, perhaps away from a default that they have here.
        needed |= {"cuda.matmul.fp32_precision", "mkldnn.matmul.fp32_precision"}
    return [_SETTINGS[name].statement(it) for name, it in settings.items() if name in needed]


def _read(name: str) -> Any:
    # This PyTorch may lack it. The older way raises once it cannot express what the newer has set.
    with suppress(AttributeError, RuntimeError):
        return _SETTINGS[name].read()
    return None

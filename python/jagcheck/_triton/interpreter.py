"""What a check needs of Triton's own interpreter, which TRITON_INTERPRET=1 turns on."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._traps.patching import Patches

SKIP_AUTOTUNE = [
    "import triton",
    "triton.runtime.Autotuner._bench = lambda *_, **__: [0.0]  # It takes its first configuration.",
]
"""The lines that do in a script what `hooks` does for the autotuner."""


class Bfloat16Launch(BaseException):
    """A launch in that dtype, which the interpreter computes wrongly. It wraps other exceptions."""


def is_on() -> bool:
    return os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")


def is_loaded() -> bool:
    return "triton.runtime.interpreter" in sys.modules


def is_own_error(error: BaseException) -> bool:
    return type(error).__name__ == "InterpreterError"


def skips_autotune() -> bool:
    autotuner = _autotuner()
    return (
        bool(autotuner)
        and is_on()
        and any(type(it) is autotuner for it in gc.get_referrers(autotuner))
    )


@contextmanager
def hooks(stops_at_bfloat16: bool = False) -> Iterator[None]:
    with Patches() as patches:
        interpreter = sys.modules.get("triton.runtime.interpreter")
        patches.wrap(interpreter, "_implicit_cvt", _converting, stops_at_bfloat16)
        if is_on():
            # Timing needs a GPU. With a tie, it takes its first configuration.
            patches.wrap(_autotuner(), "_bench", lambda _: lambda *_, **__: [0.0])
        yield


def _autotuner() -> Any:
    return getattr(sys.modules.get("triton.runtime.autotuner"), "Autotuner", None)


def _converting(convert: Callable[..., Any], stops_at_bfloat16: bool) -> Callable[..., Any]:
    def converting(argument: Any) -> Any:
        converted = convert(argument)
        if hasattr(argument, "untyped_storage"):
            if stops_at_bfloat16 and str(argument.dtype) == "torch.bfloat16":
                raise Bfloat16Launch
            if argument.numel() == 0:
                # PyTorch gives it a null pointer, but its storage has the guards.
                converted.handle.data[...] = argument.untyped_storage().data_ptr()
        return converted

    return converting

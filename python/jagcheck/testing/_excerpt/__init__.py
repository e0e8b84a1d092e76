"""The kernel in a failure's script. Users commit scripts, so it has only what the kernel read."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ..._native import GuardedBuffer
from ..._triton.installing import installed
from .._caller import Calls
from .._frameworks import Framework
from .._launch import Launch, arguments_of, forms_of
from .._request import Recipe
from .._simulated import simulation_of
from .privacy import comment
from .reads import Reads
from .source import Excerpt
from .trace import Trace, trace_of
from .walker import UNKNOWN

__all__ = ["FailingCalls", "comment", "excerpt_of"]


class FailingCalls(NamedTuple):
    """The calls that a script makes, and how they end."""

    launches: list[Launch]
    buffers: Sequence[GuardedBuffer]
    symptom: str
    timeout: float | None
    is_simulated: bool


def excerpt_of(
    recipe: Recipe,
    failure: FailingCalls,
    folder: Path,
    modules: Iterable[tuple[str, ModuleType]],
    reserved: Iterable[str],
) -> tuple[str, str]:
    """The text that imports `modules` and defines the kernel, and the kernel's name in it."""
    calls = [arguments_of(launch, lambda form: UNKNOWN) for launch in failure.launches]

    def attempt(trace: Trace | None) -> tuple[Excerpt, str]:
        excerpt = Excerpt(Reads(recipe.kernel, calls, trace), folder, *reserved)
        for name, module in modules:
            excerpt.bind(name, module)
        return excerpt, excerpt.name_for(recipe.kernel, getattr(recipe.kernel, "__name__", None))

    excerpt, name = attempt(None)
    if excerpt.has_doubts and recipe.framework.can_fork:
        run = partial(_run, recipe.kernel, recipe.framework, failure)
        if trace := trace_of(run, failure.symptom, failure.timeout):
            excerpt, name = attempt(trace)
    return excerpt.text(), name


def _run(kernel: Callable[..., Any], framework: Framework, failure: FailingCalls) -> None:
    for launch in failure.launches:
        # The fork has its own copy of the buffers, which the kernel may write to.
        tensors = {it["buffer"]: framework.tensor(failure.buffers, it) for it in forms_of(launch)}
        with installed(simulation_of(launch)) if failure.is_simulated else nullcontext():
            Calls(kernel, framework, tensors).results(launch)

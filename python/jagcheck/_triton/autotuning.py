"""`triton.autotune` on a schedule. Time means nothing here, so the schedule names the winner."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner

from .._traps.patching import Patches
from .problems import KernelFault
from .simulation import Simulation

_RUNS_OF_EACH = 2
"""A second run shows what the first has left behind."""


def install(simulation: Simulation, patches: Patches) -> None:
    patches.wrap(Autotuner, "run", _scheduled, simulation)


def _scheduled(run: Callable[..., Any], simulation: Simulation) -> Callable[..., Any]:
    def scheduled(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if len(tuner.configs) == 1:
            return run(tuner, *args, **kwargs)
        tuner.nargs = dict(zip(tuner.arg_names, args))
        survivors = tuner.prune_configs(kwargs)
        distinct = _by_name(tuner, survivors)
        # With one, there is no choice to report.
        choices = simulation.configurations if len(distinct) > 1 else {}
        choices |= dict.fromkeys(distinct, False) | choices
        first = simulation.schedule.configuration % len(distinct) if simulation.schedule else 0
        candidates = [*distinct.items()][first:] + [*distinct.items()][:first]
        while True:
            choices[candidates[0][0]] = True
            try:
                with _taking_first(candidates, len(survivors), tuner, simulation):
                    return run(tuner, *args, **kwargs)
            except CompileTimeAssertionFailure:
                # The autotuner passes over a configuration that a kernel rules out in this way.
                del candidates[0]
                simulation.tuner_caches.pop(tuner, None)
                if not candidates:
                    raise

    return scheduled


@contextmanager
def _taking_first(
    candidates: list[tuple[str, Any]], survivors: int, tuner: Any, simulation: Simulation
) -> Iterator[None]:
    """Steers the tuner to the first candidate, and adds to a fault the one that it came in."""
    __tracebackhide__ = True
    schedule, times, running = simulation.schedule, itertools.count(), candidates[0][0]
    # Of several that count as one, a tuner still times more than one.
    timed = (candidates * 2)[: max(min(survivors, 2), 0 if schedule else len(candidates))]

    def time_of(launch: Callable[[], object], quantiles: object) -> list[int]:
        nonlocal running
        time = next(times)
        running = timed[time][0]
        for _ in range(_RUNS_OF_EACH):
            launch()
        running = timed[0][0]
        return [time] * 3

    with Patches() as patches:
        if schedule and not schedule.tuning:
            patches.replace(tuner, "configs", [candidates[0][1]])
        else:
            patches.replace(tuner, "prune_configs", lambda kwargs: [it for _, it in timed])
            patches.replace(tuner, "do_bench", time_of)
            patches.replace(tuner, "cache", simulation.tuner_caches.setdefault(tuner, {}))
            patches.replace(tuner, "cache_results", False)
        try:
            yield
        except KernelFault as fault:
            if len(candidates) > 1:
                fault.args = (f"{fault}\n  the autotuner was running the configuration {running}",)
            raise


def _by_name(tuner: Any, configurations: list[Any]) -> dict[str, Any]:
    """Those that differ only in what the kernel does not take, such as its warps, count as one."""
    by_name: dict[str, Any] = {}
    for configuration in configurations:
        settings = configuration.all_kwargs().items()
        words = [f"{name}={value}" for name, value in settings if name in tuner.arg_names]
        if hook := configuration.pre_hook:
            words.append(f"pre_hook={getattr(hook, '__name__', type(hook).__name__)}")
        by_name.setdefault(f"({', '.join(words)}) of {tuner.base_fn.__name__}", configuration)
    return by_name

"""`triton.autotune` on a schedule. Time means nothing here, so the schedule names the winner."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner

from .._traps.patching import Patches

if TYPE_CHECKING:
    from .simulation import Simulation

_RUNS_OF_EACH = 2
"""A second run shows what the first has left behind."""


def install(simulation: "Simulation", patches: Patches) -> None:
    patches.wrap(Autotuner, "run", _scheduled, simulation)


def _scheduled(run: Callable[..., Any], simulation: "Simulation") -> Callable[..., Any]:
    def scheduled(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if len(tuner.configs) == 1:
            return run(tuner, *args, **kwargs)
        tuner.nargs = dict(zip(tuner.arg_names, args))
        survivors = tuner.prune_configs(kwargs)
        distinct = _by_name(tuner, survivors)
        simulation.configurations = dict.fromkeys(distinct, False) | simulation.configurations
        first = simulation.schedule.configuration % len(distinct) if simulation.schedule else 0
        names = [*distinct][first:] + [*distinct][:first]
        while True:
            simulation.configurations[names[0]] = True
            candidates = [distinct[name] for name in names]
            try:
                with _steered(tuner, simulation, candidates, len(survivors)):
                    return run(tuner, *args, **kwargs)
            except CompileTimeAssertionFailure:
                # The autotuner passes over a configuration that a kernel rules out in this way.
                del names[0]
                if not names:
                    raise

    return scheduled


def _steered(tuner: Any, simulation: "Simulation", candidates: list[Any], count: int) -> Patches:
    """Makes the tuner take the first candidate. `count` is how many it would have had."""
    schedule, patches, times = simulation.schedule, Patches(), itertools.count()

    def time_of(launch: Callable[[], object], quantiles: object) -> list[int]:
        for _ in range(_RUNS_OF_EACH):
            launch()
        return [next(times)] * 3

    if schedule and not schedule.tuning:
        patches.replace(tuner, "configs", candidates[:1])
        return patches
    # Of several that count as one, a tuner still times more than one.
    timed = (
        candidates if not schedule and len(candidates) > 1 else (candidates * 2)[: min(count, 2)]
    )
    patches.replace(tuner, "prune_configs", lambda kwargs: timed)
    patches.replace(tuner, "do_bench", time_of)
    patches.replace(tuner, "cache", simulation.tuner_caches.setdefault(tuner, {}))
    patches.replace(tuner, "cache_results", False)
    return patches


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

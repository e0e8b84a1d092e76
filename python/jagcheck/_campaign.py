"""A long run in slices, on any executor."""

import json
import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._workers.campaign.dispatch import Work

_CASES_IN_A_SLICE = 200
_MAX_SLICES = 100


@dataclass(frozen=True)
class Campaign:
    """What a campaign found. `str` gives it as the command would print it."""

    status: int
    """0 if all conformed, 1 if a case failed, and 2 if there is no verdict."""
    report: dict[str, Any] = field(repr=False)
    """The same as `--json` writes."""
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def campaign(
    kernel: Callable[..., Any] | None = None,
    op: Any = None,
    *,
    folder: str | os.PathLike[str],
    cases: int,
    seed: int = 0,
    slices: int | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Campaign:
    """Cuts a run into slices, hands them to `executor`, and merges what comes back.

    With a `kernel` and its `op`, the other keywords are those of `jagcheck.testing.check`. With
    none they are the flags of `jagcheck check`, as in `command="./simulator", small=True`.

    Args:
        folder: It keeps each finished slice, so the same call resumes a campaign that was stopped.
            It also gets the failures, and the report as JSON, JUnit XML and a web page.
        cases, seed: How many cases each op gets in all, and which.
        slices: By default one for each 200 cases, up to 100.
        executor: Any of `concurrent.futures`. By default, a pool of processes on this machine.
        jobs: The size of that pool. By default one for each device, or else for each core.

    Raises:
        TypeError, ValueError: The call is at fault, or the target does not start.
        RuntimeError: No slice could be finished.
    """
    # This keeps the modules for processes and digests out of programs that only pad.
    from ._workers.campaign.dispatch import dispatch
    from ._workers.campaign.folder import Folder

    for name, value in {"cases": cases, "slices": slices, "jobs": jobs}.items():
        if (value is not None or name == "cases") and (type(value) is not int or value < 1):
            raise ValueError(f"{name} must be a whole number above 0, not {value!r}")
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(f"executor must be an Executor, as client.get_executor(), not {executor!r}")
    if executor is not None and jobs is not None:
        raise TypeError("jobs is the size of the default pool, so it cannot go with executor")
    if taken := options.keys() & {"seconds", "time", "shard", "out", "json", "junit", "html"}:
        raise TypeError(f"a campaign takes no {min(taken)}; it has cases, slices and folder")

    work = _work_for(kernel, op, {**options, "cases": cases, "seed": seed}, folder)
    count = slices or min(_MAX_SLICES, -(-cases // _CASES_IN_A_SLICE))
    store = Folder(folder, count, work.identity())
    earlier = count - len(store.missing())
    losses = dispatch(work, store, executor, jobs)
    if len(losses) == count:
        raise RuntimeError("no slice could be finished") from next(iter(losses.values()))
    status, text = work.merge(store)
    notes = [f"{earlier} of {count} slices were kept from an earlier call.\n"] if earlier else []
    notes += (
        [f"No slice was kept from an earlier call, since {store.doubt}.\n"] if store.doubt else []
    )
    notes += dict.fromkeys(f"A slice was lost to {error!r}\n" for error in losses.values())
    return Campaign(status, json.loads(store.reports["json"].read_bytes()), "".join([*notes, text]))


def _work_for(
    kernel: Callable[..., Any] | None,
    op: Any,
    options: dict[str, Any],
    folder: str | os.PathLike[str],
) -> "Work":
    if kernel is None:
        from ._workers.campaign.command_work import CommandWork

        return CommandWork({**options, "op": op})
    from ._workers.campaign.kernel_work import KernelWork

    return KernelWork(kernel, op, options, folder)

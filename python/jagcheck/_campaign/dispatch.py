"""Handing slices to an executor, and keeping what comes back."""

import multiprocessing
import os
import sys
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from multiprocessing.queues import SimpleQueue
from pathlib import Path

from .._command_line import JOB_VARIABLE
from ..adapter import forking
from .folder import Folder
from .work import Work, finished_report

# What is missing is handed out again, until this many rounds in a row have brought nothing.
_FRUITLESS_ROUNDS = 2


def dispatch(
    work: Work, folder: Folder, executor: Executor | None, jobs: int | None
) -> dict[int, BaseException]:
    """Gives what became of each slice that is still missing."""
    losses: dict[int, BaseException] = {}
    fruitless = 0
    while (missing := folder.missing()) and fruitless < _FRUITLESS_ROUNDS:
        # A pool that has lost a process is of no more use, so each round has a new one.
        size = min(jobs or _cores(), len(missing))
        opened: AbstractContextManager[Executor]
        opened = nullcontext(executor) if executor else _local_pool(size, work.can_fork)
        with opened as pool:
            losses = _round(work, folder, pool, missing)
        fruitless = fruitless + 1 if len(losses) == len(missing) else 0
    return losses


def run_slice(work: Work, shard: str, attempt: str) -> bytes:
    """Runs on a worker. `attempt` keeps an executor from answering with an earlier try's result."""
    with tempfile.TemporaryDirectory(prefix="jagcheck-") as folder:
        report = Path(folder, "report.json")
        work.run(shard, report)
        return finished_report(report)


def _round(
    work: Work, folder: Folder, executor: Executor, missing: list[int]
) -> dict[int, BaseException]:
    unsent = BrokenExecutor("the executor takes no more work")
    losses: dict[int, BaseException] = dict.fromkeys(missing, unsent)
    pending: dict[Future[bytes], int] = {}
    attempt = uuid.uuid4().hex
    try:
        with suppress(BrokenExecutor):
            for it in missing:
                pending[executor.submit(run_slice, work, f"{it}/{folder.count}", attempt)] = it
        for future in as_completed(pending):
            # A future holds its report, so none is kept.
            number = pending.pop(future)
            try:
                report = future.result()
            except (TypeError, ValueError):
                raise
            except Exception as error:  # noqa: BLE001 - each executor has its own for a lost worker.
                losses[number] = error
                continue
            folder.keep(number, report)
            del losses[number]
            _show(f"\rjagcheck: {folder.count - len(losses)} of {folder.count} slices")
    finally:
        _show("\r\x1b[K")
        for future in pending:
            future.cancel()
    return losses


@contextmanager
def _local_pool(size: int, can_fork: bool) -> Iterator[Executor]:
    # A fork has the kernel even if it is in a notebook, or a script with no main guard.
    context = (
        multiprocessing.get_context("fork") if can_fork else multiprocessing.get_context("spawn")
    )
    numbers = context.SimpleQueue()
    for number in range(size):
        numbers.put(number)
    forking.stop_openmp_threads()
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(size, context, _take_number, (numbers,)) as pool:
        try:
            yield pool
        except BaseException:
            # The slices in flight could take hours, and nothing would keep them.
            for process in set(multiprocessing.active_children()) - others:
                process.kill()
            raise


def _take_number(numbers: "SimpleQueue[int]") -> None:
    forking.die_with_parent()
    os.environ[JOB_VARIABLE] = str(numbers.get())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _show(progress: str) -> None:
    if sys.stderr.isatty():
        print(progress, end="", file=sys.stderr, flush=True)

"""Handing slices to an executor, and keeping what comes back."""

import sys
import tempfile
import uuid
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import nullcontext, suppress
from pathlib import Path

from .folder import Folder
from .pool import local_pool
from .work import Runner, Work, finished_report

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
        given = executor and nullcontext((executor, work.run))
        with given or local_pool(work, jobs, len(missing)) as (pool, run):
            losses = _round(run, folder, pool, missing)
        fruitless = fruitless + 1 if len(losses) == len(missing) else 0
    return losses


def run_slice(run: Runner, shard: str, attempt: str) -> bytes:
    """Runs on a worker. `attempt` keeps an executor from answering with an earlier try's result."""
    with tempfile.TemporaryDirectory(prefix="jagcheck-") as folder:
        report = Path(folder, "report.json")
        run(shard, report)
        return finished_report(report)


def _round(
    run: Runner, folder: Folder, executor: Executor, missing: list[int]
) -> dict[int, BaseException]:
    unsent = BrokenExecutor("the executor takes no more work")
    losses: dict[int, BaseException] = dict.fromkeys(missing, unsent)
    pending: dict[Future[bytes], int] = {}
    attempt = uuid.uuid4().hex
    try:
        with suppress(BrokenExecutor):
            for it in missing:
                pending[executor.submit(run_slice, run, f"{it}/{folder.count}", attempt)] = it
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


def _show(progress: str) -> None:
    if sys.stderr.isatty():
        print(progress, end="", file=sys.stderr, flush=True)

"""Handing slices to an executor, and keeping what comes back."""

import sys
import uuid
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import closing, suppress

from .folder import Folder
from .pool import on_pool
from .work import Result, Work, run_slice

# What is missing is handed out again, until this many rounds in a row have brought nothing.
_FRUITLESS_ROUNDS = 2


def dispatch(
    work: Work, folder: Folder, executor: Executor | None, jobs: int | None
) -> dict[str, Exception]:
    """Gives what became of each slice that is still missing."""
    losses: dict[str, Exception] = {}
    fruitless = 0
    while (missing := folder.missing()) and fruitless < _FRUITLESS_ROUNDS:
        losses = _round(work, folder, executor, jobs)
        fruitless = fruitless + 1 if len(losses) == len(missing) else 0
    return losses


def _round(
    work: Work, folder: Folder, executor: Executor | None, jobs: int | None
) -> dict[str, Exception]:
    numbers = {f"{number}/{folder.count}": number for number in folder.missing()}
    shards, unsent = list(numbers), BrokenExecutor("the executor takes no more work")
    losses: dict[str, Exception] = dict.fromkeys(shards, unsent)
    results = _on_executor(work, shards, executor) if executor else on_pool(work, shards, jobs)
    try:
        with closing(results):
            for shard, result in results:
                if isinstance(result, TypeError | ValueError):
                    raise result
                if isinstance(result, bytes):
                    folder.keep(numbers[shard], result)
                    del losses[shard]
                    _show(f"\rjagcheck: {folder.count - len(losses)} of {folder.count} slices")
                elif shard in losses:
                    losses[shard] = result
    finally:
        _show("\r\x1b[K")
    return losses


def _on_executor(
    work: Work, shards: list[str], executor: Executor
) -> Generator[Result, None, None]:
    pending: dict[Future[bytes], str] = {}
    attempt = uuid.uuid4().hex
    try:
        with suppress(BrokenExecutor):
            for shard in shards:
                pending[executor.submit(run_slice, work.run, shard, attempt)] = shard
        for future in as_completed(pending):
            result: bytes | Exception
            try:
                result = future.result()
            except Exception as error:  # noqa: BLE001 - each executor has its own for a lost worker.
                result = error
            # A future holds its report, so none is kept.
            yield pending.pop(future), result
    finally:
        for future in pending:
            future.cancel()


def _show(progress: str) -> None:
    if sys.stderr.isatty():
        print(progress, end="", file=sys.stderr, flush=True)

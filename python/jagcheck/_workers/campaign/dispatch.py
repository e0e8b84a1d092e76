"""Runs the missing slices of a campaign, on the user's executor or on local workers."""

import json
import os
import pickle
import sys
import tempfile
import uuid
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import closing, suppress
from functools import partial
from multiprocessing.spawn import get_preparation_data, prepare
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..._command_line import JOB_VARIABLE
from ..process import Serve, fork, spawn
from ..worker import Worker, WorkerFailure, distribute
from .folder import Folder

# Missing slices are retried until this many rounds in a row finish none.
_MAX_FAILED_ROUNDS = 2

_is_importing_main = False


class SliceResult(NamedTuple):
    shard: str
    report: bytes | Exception
    """The report as JSON, or the error that lost it."""


class Work(Protocol):
    """What a campaign checks. It is pickled and sent to the workers."""

    can_fork: bool
    environment: dict[str, str]
    """The variables that a new interpreter needs, before it imports anything."""
    devices: int
    """How many devices the workers share. 0 if they use the CPU."""

    def identity(self) -> dict[str, object]:
        """All that must be the same for a kept slice to count, as JSON or as a `Fingerprint`."""

    def run(self, shard: str, report: Path) -> None:
        """Runs on a worker. It raises ValueError if a retry would not help."""

    def merge(self, folder: Folder) -> tuple[int, str]:
        """Writes the folder's reports, and gives the status and the text."""


def run_slice(run: Callable[[str, Path], None], shard: str, attempt: str = "") -> bytes:
    """The report of a slice that ran to its end, or to a crash that it blames on a case.

    It runs on a worker. `attempt` keeps an executor from answering with an earlier try's result.
    """
    with tempfile.TemporaryDirectory(prefix="jagcheck-") as folder:
        path = Path(folder, "report.json")
        run(shard, path)
        data = path.read_bytes()
    report = json.loads(data)
    reasons = "\n".join(report["errors"])
    if report["interrupted"] and not any(
        it["symptom"] in ("crash", "timeout") and not it["identity"]["is_isolated"]
        for it in report["failures"]
    ):
        raise InterruptedError(reasons)
    if "part" not in report:
        raise ValueError(reasons)
    return data


def dispatch(
    work: Work, folder: Folder, executor: Executor | None, jobs: int | None
) -> dict[str, Exception]:
    """Returns the error of each slice that is still missing."""
    losses: dict[str, Exception] = {}
    failed_rounds = 0
    while (missing := folder.missing()) and failed_rounds < _MAX_FAILED_ROUNDS:
        losses = _round(work, folder, executor, jobs)
        failed_rounds = failed_rounds + 1 if len(losses) == len(missing) else 0
    return losses


def _round(
    work: Work, folder: Folder, executor: Executor | None, jobs: int | None
) -> dict[str, Exception]:
    numbers = {f"{number}/{folder.count}": number for number in folder.missing()}
    shards, unsent = list(numbers), BrokenExecutor("the executor takes no more work")
    losses: dict[str, Exception] = dict.fromkeys(shards, unsent)
    results = _on_executor(work, shards, executor) if executor else _on_pool(work, shards, jobs)
    try:
        with closing(results):
            for shard, result in results:
                if isinstance(result, TypeError | ValueError):
                    raise result
                if isinstance(result, bytes):
                    folder.keep(numbers[shard], result)
                    del losses[shard]
                    _show_progress(
                        f"\rjagcheck: {folder.count - len(losses)} of {folder.count} slices"
                    )
                elif shard in losses:
                    losses[shard] = result
    finally:
        _show_progress("\r\x1b[K")
    return losses


def _on_executor(
    work: Work, shards: list[str], executor: Executor
) -> Generator[SliceResult, None, None]:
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
            # Dropping the future frees its report.
            yield SliceResult(pending.pop(future), result)
    finally:
        for future in pending:
            future.cancel()


def _on_pool(work: Work, shards: list[str], jobs: int | None) -> Generator[SliceResult, None, None]:
    """The default executor. Each worker finds its number in `JOB_VARIABLE`."""
    if _is_importing_main:
        raise RuntimeError('a script must call campaign under `if __name__ == "__main__"`')
    # A process that is killed cannot remove its own temporary files.
    with tempfile.TemporaryDirectory(prefix="jagcheck-", ignore_cleanup_errors=True) as scratch:
        serve = partial(_serve, work, scratch)
        # A fork inherits the kernel, so it may be one that cannot be pickled.
        start = partial(fork, serve) if work.can_fork else _spawner(serve)
        workers = [
            Worker(partial(start, work.environment | {JOB_VARIABLE: str(job)}), sys.stderr.write)
            for job in range(min(jobs or work.devices or _cores(), len(shards)))
        ]
        try:
            with closing(distribute(workers, shards)) as answers:
                for index, answer in answers:
                    if isinstance(answer, WorkerFailure):
                        answer = ChildProcessError(answer.detail)
                    yield SliceResult(shards[index], answer)
        except ChildProcessError as error:
            yield from (SliceResult(shard, error) for shard in shards)


def _serve(work: Work, scratch: str, shard: str) -> bytes | Exception:
    tempfile.tempdir = scratch
    try:
        return run_slice(work.run, shard)
    except Exception as error:  # noqa: BLE001 - the coordinator decides what it means.
        return error


def _spawner(serve: Serve) -> partial[Any]:
    # The kernel may lie in the main module, which `multiprocessing` knows how to import again.
    main = get_preparation_data("jagcheck")
    del main["authkey"]
    return partial(spawn, partial(_load, main, pickle.dumps(serve)))


def _load(main: dict[str, Any], serve: bytes) -> Any:
    global _is_importing_main
    _is_importing_main = True
    prepare(main)
    _is_importing_main = False
    return pickle.loads(serve)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _show_progress(progress: str) -> None:
    if sys.stderr.isatty():
        print(progress, end="", file=sys.stderr, flush=True)

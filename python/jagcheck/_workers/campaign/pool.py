"""The default executor: workers on this machine, each of which knows its number."""

import os
import pickle
import sys
import tempfile
from collections.abc import Generator
from contextlib import closing
from functools import partial
from multiprocessing.spawn import get_preparation_data, prepare
from typing import Any

from ..._command_line import JOB_VARIABLE
from ..process import Serve, fork, spawn
from ..worker import Breakdown, Worker, share_out
from .work import Result, Work, run_slice

_is_importing_main = False


def on_pool(work: Work, shards: list[str], jobs: int | None) -> Generator[Result, None, None]:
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
            with closing(share_out(workers, shards)) as answers:
                for index, answer in answers:
                    is_lost = isinstance(answer, Breakdown)
                    yield shards[index], ChildProcessError(answer.detail) if is_lost else answer
        except ChildProcessError as error:
            yield from ((shard, error) for shard in shards)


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
    return partial(spawn, f"{__name__}:_load", (main, pickle.dumps(serve)))


def _load(main: dict[str, Any], serve: bytes) -> Any:
    global _is_importing_main
    _is_importing_main = True
    prepare(main)
    _is_importing_main = False
    return pickle.loads(serve)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

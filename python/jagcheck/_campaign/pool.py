"""The default executor: processes on this machine, each of which knows its number."""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.queues import SimpleQueue
from pathlib import Path

from .._command_line import JOB_VARIABLE
from ..adapter import forking
from .work import Runner, Work

# In a process of the pool. A fork inherits it, so the kernel may be one that cannot be pickled.
_work: Work


@contextmanager
def local_pool(work: Work, jobs: int | None, slices: int) -> Iterator[tuple[Executor, Runner]]:
    size = min(jobs or work.devices or _cores(), slices)
    context = multiprocessing.get_context("fork" if work.can_fork else "spawn")
    numbers = context.SimpleQueue()
    for number in range(size):
        numbers.put(number)
    forking.stop_openmp_threads()
    others = set(multiprocessing.active_children())
    with (
        # A process that is killed cannot remove its own temporary files.
        tempfile.TemporaryDirectory(prefix="jagcheck-", ignore_cleanup_errors=True) as scratch,
        # A new interpreter imports the kernel before any code of ours runs in it.
        environment_with(work.environment),
        ProcessPoolExecutor(size, context, _begin, (work, numbers, scratch)) as pool,
    ):
        try:
            yield pool, _run
        except BaseException:
            # The slices in flight could take hours, and nothing would keep them.
            for process in set(multiprocessing.active_children()) - others:
                process.kill()
            raise


@contextmanager
def environment_with(variables: dict[str, str]) -> Iterator[None]:
    earlier = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in earlier.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _begin(work: Work, numbers: "SimpleQueue[int]", scratch: str) -> None:
    global _work
    _work, os.environ[JOB_VARIABLE] = work, str(numbers.get())
    tempfile.tempdir = scratch
    forking.die_with_parent()


def _run(shard: str, report: Path) -> None:
    _work.run(shard, report)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

"""A check in several workers, each of which runs one shard of the cases.

The failure that is kept is that of the earliest case, as in one process. So a worker that finds one
publishes its case's number, and the others skip the cases after it but finish those before.
"""

import mmap
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from .atomic import write_atomically
from .worker import Worker, WorkerFailure, distribute

RunResult = tuple[int, str, str]
"""The verdict as an exit status, and the report as text and as JSON."""


class Shard(NamedTuple):
    name: str
    report: Path
    last_needed: Path
    """A file that all jobs map, with the number of the last case that is still needed."""


def run_shards(
    workers: Sequence[Worker], merge: Callable[[list[Path]], RunResult], failures: str | None
) -> RunResult:
    """Each worker must answer with `run_shard`. An interrupt leaves their cases in `failures`."""
    count = len(workers)
    with tempfile.TemporaryDirectory(prefix="jagcheck-") as folder:
        last_needed = Path(folder, "last")
        last_needed.write_bytes(b"\xff" * 8)
        shards = [
            Shard(f"{job + 1}/{count}", Path(folder, f"job-{job}.json"), last_needed)
            for job in range(count)
        ]
        try:
            with closing(distribute(workers, shards)) as done:
                answers = [answer for _, answer in sorted(done)]
        except ChildProcessError as reason:
            raise ValueError(f"with jobs={count}, {reason}") from None
        except BaseException:
            if failures:
                _keep_cases(Path(folder), Path(failures))
            raise
        if misuse := next((it for it in answers if isinstance(it, ValueError)), None):
            raise misuse
        verdict, text, data = merge([it.report for it in shards if it.report.exists()])
    for job, answer in enumerate(answers):
        if isinstance(answer, WorkerFailure):
            text += f"In job {job}, {answer.detail}.\n{answer.printed}"
    return verdict, text, data


def run_shard(
    run: Callable[[str, Path, Callable[[int], bool]], int | None], shard: Shard
) -> ValueError | None:
    """Runs in a worker. Returns the error if the test itself is at fault.

    `run` takes a test of whether a case is still needed, and returns the number of one that failed.
    """
    warnings.simplefilter("ignore", RuntimeWarning)
    with shard.last_needed.open("r+b") as file:
        last_needed = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
    try:
        failed = run(shard.name, shard.report, lambda case: case <= last_needed[0])
    except ValueError as misuse:
        last_needed[0] = 0
        return ValueError(str(misuse))
    if failed is not None:
        # If two jobs race here, the later number may stay, which only costs time.
        last_needed[0] = min(failed, last_needed[0])
    return None


def _keep_cases(scratch: Path, folder: Path) -> None:
    for case in scratch.glob("*.jsonl"):
        # An error here must not hide the interrupt.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / case.name, case.read_bytes())

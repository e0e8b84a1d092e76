"""A check in several workers. Each runs a shard, and the failure of the earliest case is kept."""

import mmap
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from .atomic import write_atomically
from .worker import Breakdown, Worker, share_out

Outcome = tuple[int, str, str]
"""The verdict as an exit status, and the report as text and as JSON."""


class Shard(NamedTuple):
    name: str
    report: Path
    last_needed: Path
    """A file that all jobs map. It has the number of a case after which none is needed."""


def run_shards(
    workers: Sequence[Worker], merge: Callable[[list[Path]], Outcome], failures: str | None
) -> Outcome:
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
            with closing(share_out(workers, shards)) as done:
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
        if isinstance(answer, Breakdown):
            text += f"In job {job}, {answer.detail}.\n{answer.printed}"
    return verdict, text, data


def run_shard(
    run: Callable[[str, Path, Callable[[int], bool]], int | None], shard: Shard
) -> ValueError | None:
    """Runs in a worker. Gives what is wrong with the test itself, if anything is.

    `run` is told which cases are still needed, and gives the number of one that failed.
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
    for case in scratch.glob("*.ndjson"):
        # The interrupt is still what the user is to see.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / case.name, case.read_bytes())

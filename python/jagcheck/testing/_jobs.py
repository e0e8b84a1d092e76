"""A check in several processes. Each runs a shard, and the failure of the earliest case is kept."""

import json
import mmap
import os
import tempfile
import warnings
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from ._frameworks import framework_named
from ._host import Host
from ._setup import devices_of
from ._worker import Breakdown, Job, Worker

# A file that all jobs map. It has the number of a case after which none is needed.
_LAST_NEEDED = "last"


def run_jobs(host: Host, count: int, device: object) -> tuple[int, str, str]:
    """As `Harness.run`."""
    name = host.recipe.framework.name
    devices = [framework_named(name, it).device for it in devices_of(device)]
    with tempfile.TemporaryDirectory(prefix="jagcheck-") as folder, ExitStack() as running:
        Path(folder, _LAST_NEEDED).write_bytes(b"\xff" * 8)
        jobs = [Job(number, devices[number % len(devices)]) for number in range(count)]
        workers = [Worker(partial(do_job, host), host.recipe, job) for job in jobs]
        for worker in workers:
            running.callback(worker.stop)
        # All are launched before any is waited for, since a new interpreter takes seconds.
        for step in (Worker.launch, Worker.greet):
            for worker in workers:
                if reason := step(worker):
                    raise ValueError(f"with jobs={count}, {reason}")
        for number, worker in enumerate(workers):
            worker.send(json.dumps([folder, number, count]))
        try:
            answers = [worker.receive(None) for worker in workers]
        except BaseException:
            running.close()
            if failures := json.loads(host.recipe.request)["folder"]:
                _keep_cases(Path(folder), failures)
            raise
        if misuse := next((it for it in answers if isinstance(it, str) and it), None):
            raise ValueError(misuse)
        reports = [path for it in range(count) if (path := _report(folder, it)).exists()]
        verdict, text, data = host.harness.merge(reports)
    for number, answer in enumerate(answers):
        if isinstance(answer, Breakdown):
            text += f"In job {number}, {answer.detail}.\n{answer.printed}"
    return verdict, text, data


def do_job(host: Host, request: str) -> str:
    """Runs in a worker. Gives what is wrong with the test itself, if anything is."""
    folder, number, count = json.loads(request)
    warnings.simplefilter("ignore", RuntimeWarning)
    with Path(folder, _LAST_NEEDED).open("r+b") as file:
        last_needed = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
    host.needs = lambda case: case <= last_needed[0]
    try:
        failed = host.harness.run_part(f"{number + 1}/{count}", _report(folder, number))
    except ValueError as misuse:
        last_needed[0] = 0
        return str(misuse)
    finally:
        host.stop_worker()
    if failed is not None:
        # If two jobs race here, the later number may stay, which only costs time.
        last_needed[0] = min(failed, last_needed[0])
    return ""


def _keep_cases(scratch: Path, folder: str) -> None:
    """Saves what the jobs had found when they were interrupted."""
    for case in scratch.glob("*.ndjson"):
        draft = Path(folder, f".{case.name}.{os.getpid()}")
        # The interrupt is still what the user is to see.
        with suppress(OSError):
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(case.read_bytes())
            draft.replace(draft.with_name(case.name))


def _report(folder: str, job: int) -> Path:
    return Path(folder, f"job-{job}.json")

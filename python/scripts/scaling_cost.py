"""Measures what a second job gains, and what it costs to merge the reports of many shards.

It needs Linux, two idle cores, and jagcheck from a release build.
"""

import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from jagcheck.adapter import Adapter
from jagcheck.testing import check

ROUNDS = 5
SHARDS = 1000
JAGCHECK = [sys.executable, "-m", "jagcheck"]


def cumsum(values: Any, offsets: Any) -> Any:
    out = np.empty_like(values)
    for start, end in pairwise(offsets):
        out[start:end] = values[start:end].cumsum(0, np.float64)
    return out


adapter = Adapter("numpy", valid_only=True, dtypes=["float32"])


@adapter.op
def row_cumsum(values: Any, offsets: Any) -> Any:
    with np.errstate(all="ignore"):
        return cumsum(values, offsets)


def command(*flags: str, jobs: int) -> int:
    """Each of these gives the number of cases that it judged."""
    words = ["check", "--seed=0", f"--jobs={jobs}", "--json=report.json", *flags]
    subprocess.run([*JAGCHECK, *words], check=True, stdout=subprocess.DEVNULL)
    return sum(op["judged"] for op in json.loads(Path("report.json").read_text())["ops"])


def one_call(jobs: int) -> int:
    with redirect_stdout(io.StringIO()):
        return check(cumsum, "row_cumsum", cases=20_000, jobs=jobs, out=None).cases


def rate(run: Callable[..., int], jobs: int) -> float:
    started = time.perf_counter()
    return run(jobs=jobs) / (time.perf_counter() - started)


def compare_jobs() -> None:
    program = f"--command={sys.executable} {Path(__file__).resolve()} serve"
    runs: dict[str, Callable[..., int]] = {
        "All back ends": partial(command, "--cases=600"),
        "All back ends, `--small`": partial(command, "--small", "--cases=5000"),
        "The one call on a NumPy kernel": one_call,
        "The same kernel as a program": partial(command, program, "--cases=8000"),
    }
    print("| Target | Cases a second, with one job | Two jobs over one | Range |")
    for name, run in runs.items():
        rounds = [(rate(run, 1), rate(run, 2)) for _ in range(ROUNDS)]
        alone, gains = [one for one, _ in rounds], [two / one for one, two in rounds]
        print(
            f"| {name} | {statistics.median(alone):,.0f} | {statistics.median(gains):.2f} "
            f"| {min(gains):.2f} to {max(gains):.2f} |",
            flush=True,
        )


def time_merge(cases: int) -> None:
    folder = Path(f"of-{cases}")

    def run_shard(number: int) -> None:
        flags = ["--seed=0", "--small", "--backend=scalar", f"--cases={cases * SHARDS}", "--jobs=1"]
        own = [f"--shard={number}/{SHARDS}", f"--json={folder}/{number}.json"]
        subprocess.run([*JAGCHECK, "check", *flags, *own], check=True, stdout=subprocess.DEVNULL)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run_shard, range(1, SHARDS + 1)))
    # The peak that the system reports for a child would include this process's own.
    program = (
        "import sys; from jagcheck.__main__ import main; status = main(); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(status)"
    )
    started = time.perf_counter()
    lines = subprocess.check_output([sys.executable, "-c", program, "merge", folder], text=True)
    seconds, (summary, peak) = time.perf_counter() - started, lines.splitlines()[-2:]
    size = sum(it.stat().st_size for it in folder.iterdir()) / SHARDS
    judged = int(summary.split()[0])
    print(f"| {judged:,} | {size / 1e3:.0f} | {seconds:.1f} | {int(peak) / 1024:.0f} |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        compare_jobs()
        print(f"\n| Cases in {SHARDS:,} reports | kB in each | Seconds to merge | Memory, MiB |")
        for cases in (2, 60):
            time_merge(cases)


if __name__ == "__main__":
    adapter.serve() if sys.argv[1:] == ["serve"] else main()

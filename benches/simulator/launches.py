"""Times a launch of each workload, in whatever runs Triton here. It prints a line of JSON for each."""

import json
import sys
import time
from contextlib import nullcontext

import kernels
from vllm_attention import unified_attention

from jagcheck.testing import simulate

SECONDS = 2


def best_time(launch: kernels.Launch) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < SECONDS:
        started = time.perf_counter()
        launch()
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    with simulate(None) if "--simulate" in sys.argv else nullcontext():
        for workload in [*kernels.WORKLOADS, unified_attention]:
            launch = workload()
            norm = launch().double().norm().item()
            print(json.dumps({"name": workload.__doc__, "norm": norm, "time": best_time(launch)}))


if __name__ == "__main__":
    main()

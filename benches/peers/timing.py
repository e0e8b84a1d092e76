"""Timing the libraries in turns, so that they share any drift, as rows of a table."""

import statistics
import time
from collections.abc import Callable
from typing import Any

TURN_SECONDS = 0.02

Calls = dict[str, Callable[[], Any]]
Ratios = dict[str, float]


def turn(call: Callable[[], Any]) -> float:
    call()
    started, runs = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < TURN_SECONDS:
        call()
        runs += 1
    return elapsed / runs


def print_heading(peers: list[str]) -> None:
    print(f"| Workload | jagcheck, µs | {' | '.join(peers)} |\n|---|{'--:|' * (1 + len(peers))}")


def race(name: str, calls: Calls, peers: list[str], round_count: int) -> Ratios:
    """Prints a row, and returns the median of each peer's time over ours."""
    rounds = [{library: turn(call) for library, call in calls.items()} for _ in range(round_count)]
    ratios = {
        peer: statistics.median(it[peer] / it["jagcheck"] for it in rounds)
        for peer in peers
        if peer in calls
    }
    microseconds = 1e6 * statistics.median(it["jagcheck"] for it in rounds)
    cells = [
        f"{ratios[peer]:.{2 if ratios[peer] < 2 else 1}f}×" if peer in ratios else ""
        for peer in peers
    ]
    print(f"| {name} | {microseconds:,.1f} | {' | '.join(cells)} |", flush=True)
    return ratios

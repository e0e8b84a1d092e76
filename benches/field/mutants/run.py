"""Runs mutants of each kernel under its default check, and prints the shares that were found."""

import argparse
import json
import math
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import stubs
import tomllib

from jagcheck.testing import simulate

from .changes import Mutant
from .trial import CUT_SHORT, FOUND, Trial

HALVES = {
    "tuned on": (
        *("vllm.unified_attention", "vllm.merge_attn_states", "vllm.causal_conv1d_fn"),
        *("vllm.ep_gather", "sglang.extend_attention_fwd"),
        *("fla.chunk_gated_delta_rule", "fla.causal_conv1d"),
    ),
    "held out": (
        *("vllm.context_attention_fwd", "vllm.triton_reshape_and_cache_flash"),
        *("vllm.fused_moe_kernel", "vllm.per_token_group_quant_fp8"),
        *("sglang.moe_align_block_size_triton", "fla.chunk_gla", "fla.rotary_embedding"),
    ),
}
KERNELS = [kernel for kernels in HALVES.values() for kernel in kernels]
LISTED = "listed"
"""It passes, but the pass names the line at which it would wrap."""
MOST_MUTANTS = 93
"""Of one kernel."""
SHORT_SHARE = 0.2
"""Of its check's time, which is all that a mutant gets if it is labelled as equivalent, or listed."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="for the outcomes, which a second run goes on from"
    )
    parser.add_argument(
        "kernels", nargs="*", metavar="KERNEL", help="such as fla.chunk_gla; by default all"
    )
    parser.add_argument(
        "--short", action="store_true", help="cut every check short, to see which mutants to read"
    )
    parser.add_argument("--jobs", type=int, default=1, help="with 0, only the shares are printed")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.kernels) - set(KERNELS):
        parser.error(f"no such kernel: {', '.join(unknown)}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.jobs:
        with ProcessPoolExecutor(arguments.jobs, max_tasks_per_child=1) as pool:
            run = partial(_run, arguments.folder, arguments.short)
            list(pool.map(run, arguments.kernels or KERNELS))
    for half, kernels in HALVES.items():
        _summarize(arguments.folder, half, kernels)


def _run(folder: Path, is_short: bool, kernel: str) -> None:
    (package, name), rows, equivalent = (
        kernel.split("."),
        _rows(folder, kernel),
        _equivalent(kernel),
    )
    stubs.install()
    with simulate(), Trial(getattr(import_module(f"test_{package}"), f"test_{name}")) as trial:
        print(
            f"{kernel}: {trial.original.cases} cases in {trial.original.seconds:.0f} s", flush=True
        )
        for mutant in trial.mutants(MOST_MUTANTS):
            row = rows.get(str(mutant)) or _first_row(trial, mutant)
            is_cut = is_short or str(mutant) in equivalent or row["is_listed"]
            if row["outcome"] is None or (row["outcome"] == CUT_SHORT and not is_cut):
                seconds = SHORT_SHARE * trial.original.seconds if is_cut else math.inf
                started, outcome = time.perf_counter(), trial.outcome(mutant, seconds)
                row |= {"outcome": outcome, "seconds": round(time.perf_counter() - started, 1)}
                with (folder / f"{kernel}.jsonl").open("a") as file:
                    print(json.dumps(row), file=file)


def _first_row(trial: Trial, mutant: Mutant) -> dict[str, Any]:
    return {
        "mutant": str(mutant),
        "outcome": None,
        "allclose": trial.is_noticed_by_allclose(mutant),
        "is_listed": mutant.kind == "narrow-index" and trial.is_listed(mutant),
    }


def _rows(folder: Path, kernel: str) -> dict[str, dict[str, Any]]:
    file = folder / f"{kernel}.jsonl"
    rows = map(json.loads, file.read_text().splitlines() if file.exists() else [])
    return {row["mutant"]: row for row in rows}


def _equivalent(kernel: str) -> set[str]:
    labels = tomllib.loads(Path(__file__).with_name("equivalent.toml").read_text("utf-8"))
    return {mutant for group in labels["equivalent"] for mutant in group.get(kernel, [])}


def _summarize(folder: Path, half: str, kernels: tuple[str, ...]) -> None:
    counts, remarks = Counter[str](), []
    for kernel in kernels:
        equivalent = _equivalent(kernel)
        for mutant, row in _rows(folder, kernel).items():
            outcome, is_noticed = row["outcome"], row["allclose"]
            outcome = LISTED if row["is_listed"] and outcome != FOUND else outcome
            if mutant in equivalent and outcome != FOUND and not is_noticed:
                counts["equivalent"] += 1
                continue
            counts.update({"real": 1, outcome: 1, "allclose": is_noticed})
            if outcome != FOUND or mutant in equivalent:
                remarks.append(
                    f"  {'wrongly labelled' if mutant in equivalent else outcome}: {kernel} {mutant}"
                )
    print(f"{half}: {counts['real']} mutants, besides {counts['equivalent']} that are equivalent")
    for name in (FOUND, LISTED, "allclose"):
        print(f"  {name:9}{counts[name]:5} {counts[name] / max(counts['real'], 1):6.1%}")
    print(*remarks, sep="\n")


if __name__ == "__main__":
    main()

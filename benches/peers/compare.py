"""Times jagcheck beside its peers, each allocating its own result, and prints a table."""

import argparse
import statistics
from functools import partial

import arithmetic
import libraries
import numpy as np
import workloads
from matplotlib.figure import Figure
from timing import Calls, Ratios, print_heading, race

ROUNDS = 9
PEERS = ["TensorFlow", "FBGEMM", "ATen", "Awkward", "numba", "NumPy", "memcpy"]


def contest(name: str, calls: Calls) -> Ratios:
    expected = libraries.elements(calls["jagcheck"]())
    for library, call in calls.items():
        np.testing.assert_array_equal(libraries.elements(call()), expected, f"{library} on {name}")
    memcpy = partial(np.copyto, np.copy(expected), expected)
    return race(name, calls | {"memcpy": memcpy}, PEERS, ROUNDS)


def draw(results: dict[str, Ratios], path: str) -> None:
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    for position, peer in enumerate(PEERS[:5]):
        places = [
            (at + 0.16 * (position - 2), it[peer])
            for at, it in enumerate(results.values())
            if peer in it
        ]
        axes.bar([x for x, _ in places], [ratio - 1 for _, ratio in places], 0.16, 1, label=peer)
    axes.set(yscale="log", ylabel="Time, as a multiple of jagcheck's")
    axes.set_xticks(range(len(results)), results)
    axes.yaxis.set_major_formatter("{x:g}×")
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--chart", metavar="FILE.svg")
    options = parser.parse_args()
    libraries.use_threads(threads := options.threads)

    print_heading(PEERS)
    padded = {
        name: contest(name, libraries.padding(rows, threads)) for name, rows in workloads.padding()
    }
    for name, matrix, sizes in workloads.splitting():
        contest(name, libraries.splitting(matrix, sizes, threads))
    for name, terms in workloads.adding():
        contest(name, libraries.adding(terms, threads))
    for name, rows in workloads.cliffs():
        contest(name, libraries.padding(rows, threads))
    leads = [min(ratios["TensorFlow"], ratios["FBGEMM"]) for ratios in padded.values()]
    mean = statistics.geometric_mean(leads)
    print(
        f"\nOver the faster of TensorFlow and FBGEMM: least {min(leads):.1f}×, geometric mean {mean:.1f}×"
    )
    if options.chart:
        draw(padded, options.chart)
    print()
    arithmetic.compare(threads)


if __name__ == "__main__":
    main()

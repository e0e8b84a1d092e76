"""Times jagcheck on two threads beside itself on one, on results of 8 MB or more."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import workloads
from timing import print_heading, race

import jagcheck

ROUNDS = 25
LEAST_BYTES = 8_000_000
PEER = "One thread"


def calls() -> Iterator[tuple[str, Callable[..., object]]]:
    sized = [
        ("tokens, 8 MiB", workloads.ragged("int32", (4096, 512), workloads.lognormal)),
        ("ids, 8 MiB", workloads.ragged("int64", (65_536, 16), workloads.geometric)),
    ]
    for name, rows in [*sized, *workloads.padding(), *workloads.cliffs()]:
        pad = partial(jagcheck.to_dense, rows.values, rows.splits, shape=rows.shape)
        if np.prod(rows.shape) * rows.values.itemsize >= LEAST_BYTES:
            yield name, pad
        if rows.values.nbytes >= LEAST_BYTES:
            yield f"inverse of {name}", partial(jagcheck.from_dense, pad(), rows.splits)
    for name, matrix, sizes in workloads.splitting():
        yield name, partial(jagcheck.split, matrix, sizes, 1)
    term = workloads.ragged("float32", (270_000, 0), workloads.poisson(8))
    pairs = [(np.copy(term.values), [np.copy(term.splits[0])]) for _ in range(2)]
    yield "add 2, 8 MiB", partial(jagcheck.add, pairs)
    for name, values, offsets in workloads.reducing():
        if values.nbytes >= LEAST_BYTES:
            yield f"softmax of {name}", partial(jagcheck.row_softmax, values, offsets)
            yield f"running sum of {name}", partial(jagcheck.row_cumsum, values, offsets)
    for name, values, offsets, weights in workloads.multiplying():
        if values.nbytes >= LEAST_BYTES:
            yield name, partial(jagcheck.row_matmul, values, offsets, weights)
    for name, tensors, q_offsets, k_offsets in workloads.attending():
        yield name, partial(jagcheck.attention, *tensors, q_offsets, k_offsets, causal=True)


if __name__ == "__main__":
    print_heading([PEER])
    gains = [
        race(name, {"jagcheck": partial(call, threads=2), PEER: call}, [PEER], ROUNDS)[PEER]
        for name, call in calls()
    ]
    print(f"\nTwo threads are from {min(gains):.2f} to {max(gains):.2f} times as fast as one.")

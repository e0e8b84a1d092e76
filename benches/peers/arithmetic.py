"""Times jagcheck's arithmetic beside PyTorch, FBGEMM and NumPy, and prints a table."""

import argparse
import statistics
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import fbgemm_gpu  # noqa: F401  Importing it registers its operators.
import numpy as np
import torch
import workloads
from threadpoolctl import threadpool_limits
from timing import Calls, print_heading, race
from torch.nn.functional import embedding_bag, scaled_dot_product_attention
from workloads import Array

import jagcheck

ROUNDS = 15
PEERS = ["PyTorch", "PyTorch, another way", "FBGEMM", "NumPy"]


def summing(values: Array, offsets: Array, threads: int) -> Calls:
    tensor, bounds, items = (
        torch.from_numpy(values),
        torch.tensor(offsets),
        torch.arange(len(values)),
    )
    table = tensor.reshape(len(values), -1)
    return {
        "jagcheck": lambda: jagcheck.row_reduce(values, offsets, "sum", threads=threads),
        "PyTorch": lambda: torch.segment_reduce(tensor, "sum", offsets=bounds, unsafe=True),
        "PyTorch, another way": lambda: embedding_bag(
            items, table, bounds, mode="sum", include_last_offset=True
        ),
        # This is right only because no row is empty.
        "NumPy": lambda: np.add.reduceat(values, offsets[:-1]),
    }


def softmax(values: Array, offsets: Array, threads: int) -> Calls:
    tensor, bounds = torch.from_numpy(values).reshape(len(values), -1), torch.tensor(offsets)
    starts, lengths = offsets[:-1], np.diff(offsets)
    longest, shape = int(lengths.max()), (len(lengths), tensor.shape[1])
    rows = torch.repeat_interleave(torch.tensor(lengths))
    cells = rows[:, None].expand_as(tensor)

    def scatter_and_gather() -> torch.Tensor:
        maxima = torch.full(shape, -torch.inf).scatter_reduce_(0, cells, tensor, "amax")
        weights = (tensor - maxima.index_select(0, rows)).exp_()
        return weights.div_(torch.zeros(shape).index_add_(0, rows, weights).index_select(0, rows))

    def reduce_and_repeat() -> Array:
        weights: Array = values - np.repeat(np.maximum.reduceat(values, starts), lengths, 0)
        np.exp(weights, out=weights)
        weights /= np.repeat(np.add.reduceat(weights, starts), lengths, 0)
        return weights

    calls: Calls = {
        "jagcheck": lambda: jagcheck.row_softmax(values, offsets, threads=threads),
        "PyTorch": scatter_and_gather,
        "FBGEMM": lambda: torch.ops.fbgemm.jagged_softmax(tensor, bounds, longest)[0],
        "NumPy": reduce_and_repeat,
    }
    if len(lengths) <= 4096:  # A loop in Python over more rows is far slower than the others.
        pieces = tensor.squeeze(1).split(lengths.tolist())
        calls["PyTorch, another way"] = lambda: torch.cat([row.softmax(0) for row in pieces])
    return calls


def matmul(values: Array, offsets: Array, weights: Array, threads: int) -> Calls:
    left, right = torch.from_numpy(values), torch.from_numpy(weights)
    ends = torch.tensor(offsets[1:], dtype=torch.int32)
    rows = [slice(*bounds) for bounds in pairwise(offsets.tolist())]

    def loop() -> Array:
        out = np.empty((len(values), weights.shape[2]), values.dtype)
        for row, matrix in zip(rows, weights):
            np.matmul(values[row], matrix, out=out[row])
        return out

    return {
        "jagcheck": lambda: jagcheck.row_matmul(values, offsets, weights, threads=threads),
        "PyTorch": lambda: torch._grouped_mm(left, right, ends),
        "NumPy": loop,
    }


def attention(q: Array, k: Array, v: Array, offsets: Array, threads: int) -> Calls:
    lengths = np.diff(offsets).tolist()
    by_head = [torch.from_numpy(tensor).transpose(0, 1)[None] for tensor in (q, k, v)]
    rows = list(zip(*(tensor.split(lengths, 2) for tensor in by_head)))
    is_real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    padded = [
        torch.from_numpy(jagcheck.to_dense(it, [offsets])).transpose(1, 2) for it in (q, k, v)
    ]

    def loop() -> torch.Tensor:
        results = [scaled_dot_product_attention(*row, is_causal=True) for row in rows]
        return torch.cat([result[0].transpose(0, 1) for result in results])

    def one_padded_batch() -> torch.Tensor:
        return scaled_dot_product_attention(*padded, is_causal=True).transpose(1, 2)[is_real]

    return {
        "jagcheck": lambda: jagcheck.attention(
            q, k, v, offsets, offsets, causal=True, threads=threads
        ),
        "PyTorch": loop,
        "PyTorch, another way": one_padded_batch,
    }


def contests(threads: int) -> Iterator[tuple[str, Calls]]:
    for name, values, offsets in workloads.reducing():
        yield f"sum of {name}", summing(values, offsets, threads)
        yield f"softmax of {name}", softmax(values, offsets, threads)
    for name, values, offsets, weights in workloads.multiplying():
        yield name, matmul(values, offsets, weights, threads)
    for name, (q, k, v), offsets in workloads.attending():
        yield name, attention(q, k, v, offsets, threads)


def compare(threads: int) -> None:
    torch.set_num_threads(threads)
    threadpool_limits(threads, "blas")
    print_heading(PEERS)
    leads = []
    for name, calls in contests(threads):
        expected = calls["jagcheck"]().ravel()
        # This only shows that all do the same work. The harness judges accuracy.
        tolerance = 1e-5 * float(np.abs(expected).max())
        for library, call in calls.items():
            actual = np.asarray(call()).ravel()
            np.testing.assert_allclose(actual, expected, 0, tolerance, err_msg=f"{library}, {name}")
        leads.append(min(race(name, calls, PEERS, ROUNDS).values()))
    mean = statistics.geometric_mean(leads)
    print(f"\nOver the fastest peer: least {min(leads):.2f}×, geometric mean {mean:.1f}×\n")
    compare_with_memory(threads)


def compare_with_memory(threads: int) -> None:
    """NumPy's maximum reads the values once, in the widest vectors."""
    print_heading(["Read", "memcpy"])
    for name, values, offsets in workloads.reducing():
        copy = partial(np.copyto, np.empty_like(values), values)
        pairs: dict[str, Calls] = {
            "sum": {"jagcheck": summing(values, offsets, threads)["jagcheck"], "Read": values.max},
            "softmax": {"jagcheck": softmax(values, offsets, threads)["jagcheck"], "memcpy": copy},
        }
        for op, pair in pairs.items():
            race(f"{op} of {name}", pair, ["Read", "memcpy"], ROUNDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    compare(parser.parse_args().threads)

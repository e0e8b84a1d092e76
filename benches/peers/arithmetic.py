"""Times jagcheck's arithmetic beside its peers, and prints a table for each dtype."""

import argparse
import statistics
import sys
from collections.abc import Iterator
from functools import partial

import arithmetic_libraries as libraries
import torch
import workloads
from arithmetic_libraries import Ways
from threadpoolctl import threadpool_limits
from timing import Calls, print_heading, race, turn
from torch import Tensor
from workloads import Array

ROUNDS = 15
PEERS = ["PyTorch", "zentorch", "OpenVINO", "FBGEMM", "NumPy"]
COLUMNS = [*PEERS, "Own float32", "A read"]

# These only show that all do the same work, though some sum in 16 bits. The harness judges accuracy.
TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 0.1, torch.float16: 0.1}


def contests() -> Iterator[tuple[str, list[Array], Ways]]:
    for name, values, offsets in workloads.reducing():
        yield f"sum of {name}", [values], libraries.summing(offsets)
        yield f"softmax of {name}", [values], libraries.softmax(offsets)
    for name, values, offsets, weights in workloads.multiplying():
        yield name, [values, weights], libraries.matmul(offsets)
    for name, tensors, q_offsets, k_offsets in workloads.attending():
        yield name, tensors, libraries.attention(q_offsets, k_offsets)


def quickest_calls(name: str, all_ways: Ways, tensors: list[Tensor]) -> Calls:
    """Each library's quickest way, of those that take this dtype."""
    dtype, expected = tensors[0].dtype, all_ways["jagcheck"][0](*tensors).float().ravel()
    quickest: Calls = {}
    for library, ways in all_ways.items():
        calls = []
        for way in ways:
            try:
                actual = torch.as_tensor(way(*tensors)).float().ravel()
            except RuntimeError as error:
                print(f"{library} refuses {name}: {str(error)!r:.200}", file=sys.stderr)
                continue
            assert actual.dist(expected) <= TOLERANCES[dtype] * expected.norm(), (library, name)
            calls.append(partial(way, *tensors))
        if calls:
            quickest[library] = min(calls, key=turn)
    return quickest


def read(tensors: list[Tensor]) -> None:
    """NumPy's maximum reads each byte once, in the widest vectors."""
    for tensor in tensors:
        tensor.view(torch.uint8).numpy().max()


def compare(threads: int) -> None:
    torch.set_num_threads(threads)
    threadpool_limits(threads, "blas")
    every_contest = list(contests())
    for dtype in TOLERANCES:
        print(f"{dtype}\n")
        print_heading(COLUMNS)
        leads = []
        for name, arrays, ways in every_contest:
            singles = [torch.from_numpy(array) for array in arrays]
            tensors = [single.to(dtype) for single in singles]
            calls = quickest_calls(name, ways, tensors) | {"A read": partial(read, tensors)}
            if dtype != torch.float32:
                calls["Own float32"] = partial(ways["jagcheck"][0], *singles)
            ratios = race(name, calls, COLUMNS, ROUNDS)
            leads.append(min(ratios[peer] for peer in PEERS if peer in ratios))
        mean = statistics.geometric_mean(leads)
        print(f"\nOver the fastest peer: least {min(leads):.2f}×, geometric mean {mean:.1f}×\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    compare(parser.parse_args().threads)

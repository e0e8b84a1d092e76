"""Times PyTorch's jagged padding on the rows that jagcheck-gpu-bench left in a folder."""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

BATCHES = 7
CALLS_PER_BATCH = 10


def median_seconds(call: Callable[[], object]) -> float:
    """Times a call as jagcheck-gpu-bench does."""
    batches = []
    for _ in range(BATCHES):
        torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(CALLS_PER_BATCH):
            call()
        torch.cuda.synchronize()
        batches.append((time.perf_counter() - started) / CALLS_PER_BATCH)
    return statistics.median(batches)


def read_splits(path: Path) -> torch.Tensor:
    return torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.int64).cuda()


def compare(path: Path) -> str:
    workload = json.loads(path.read_text())
    sizes, inner = workload["sizes"], workload["inner"]
    splits = [read_splits(path.with_suffix(f".{level}")) for level in range(len(sizes))]
    if (len(splits[0]) - 1) * math.prod(sizes + inner) >= 2**31:
        return "not run: the result has 2^31 elements or more"
    dtype = getattr(torch, workload["dtype"])
    values = torch.ones([int(splits[-1][-1]), *inner], dtype=dtype, device="cuda")
    # What a nested tensor's to_padded_tensor calls. It does not validate the splits.
    pad = partial(torch.ops.aten._jagged_to_padded_dense_forward, values, splits, sizes, 0.0)
    try:
        seconds = median_seconds(pad)
    except RuntimeError as error:
        return f"failed: {str(error).splitlines()[0]}"
    return f"{seconds * 1e6:9.0f} µs, {seconds / workload['seconds']:.1f}x jagcheck's time"


def main(folder: Path) -> None:
    print(f"PyTorch {torch.__version__}")
    for path in sorted(folder.glob("*.json")):
        print(f"{path.stem:<12}{compare(path)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

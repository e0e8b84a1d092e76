"""A scan that starts from each row's state in a pool, and leaves its last state there."""

import torch
import triton
import triton.language as tl

from jagcheck.testing import Op, Packed, PerRow, Pooled, check

BLOCK = tl.constexpr(64)


@triton.jit
def _scan(x, state, out, row_slots, offsets, d, decay):
    row, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    slot = tl.load(row_slots + row).to(tl.int64)
    if slot >= 0:
        total = tl.load(state + slot * d + columns, columns < d)
        for item in range(tl.load(offsets + row).to(tl.int64), tl.load(offsets + row + 1)):
            total = decay * total + tl.load(x + item * d + columns, columns < d)
            tl.store(out + item * d + columns, total, columns < d)
        tl.store(state + slot * d + columns, total, columns < d)


def pooled_scan(x, state, row_slots, offsets, rows, d, decay, out):
    _scan[rows, triton.cdiv(d, BLOCK.value)](x, state, out, row_slots, offsets, d, decay)


def scan_of_one_row(x, state, decay):
    totals = [state := decay * state + item for item in x]
    return torch.stack(totals) if totals else x, state


def test_pooled_scan():
    arguments = {"x": Packed("n", "d"), "state": PerRow("d", dtype="float32")}
    decays = {"decay": [1.0, 0.75]}
    op = Op(arguments, Packed("n", "d"), scan_of_one_row, updates=["state"], options=decays)
    check(pooled_scan, op, storage={"state": Pooled(skip=-1)}, contiguous=True, framework="torch")

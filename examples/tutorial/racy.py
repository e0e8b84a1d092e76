"""The tutorial's second kernel, which has a race."""

import torch
import triton
import triton.language as tl


@triton.jit
def sum_kernel(values, offsets, out, BLOCK: tl.constexpr):
    block, row = tl.program_id(0), tl.program_id(1)
    items = tl.load(offsets + row) + block * BLOCK + tl.arange(0, BLOCK)
    part = tl.sum(tl.load(values + items, mask=items < tl.load(offsets + row + 1)).to(tl.float32))
    tl.store(out + row, tl.load(out + row) + part)


def row_sum(values, offsets, max_length):
    out = torch.zeros(len(offsets) - 1)
    sum_kernel[triton.cdiv(max_length, 16), len(out)](values.contiguous(), offsets, out, 16)
    return out.to(values.dtype)

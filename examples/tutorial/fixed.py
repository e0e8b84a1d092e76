"""The tutorial's kernel, with its bugs fixed."""

import triton
import triton.language as tl


@triton.jit
def softmax_kernel(values, offsets, out, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    items = start + tl.arange(0, BLOCK)
    scores = tl.load(values + items, mask=items < end, other=-float("inf")).to(tl.float32)
    weights = tl.exp(scores - tl.max(scores, 0))
    tl.store(out + items, weights / tl.sum(weights, 0), mask=items < end)


def softmax(values, offsets, max_length):
    out = values.new_empty(values.shape)
    block = triton.next_power_of_2(max(max_length, 1))
    softmax_kernel[(len(offsets) - 1,)](values.contiguous(), offsets, out, block)
    return out

"""The tutorial's kernel, which has two bugs."""

import triton
import triton.language as tl


@triton.jit
def softmax_kernel(values, offsets, out, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    items = start + tl.arange(0, BLOCK)
    scores = tl.where(items < end, tl.load(values + items).to(tl.float32), -float("inf"))
    weights = tl.exp(scores - tl.max(scores, 0))
    tl.store(out + items, weights / tl.sum(weights, 0), mask=items < end)


def softmax(values, offsets, max_length):
    out = values.new_empty(values.shape)
    block = triton.next_power_of_2(max(max_length, 1))
    softmax_kernel[(len(offsets) - 1,)](values, offsets, out, block)
    return out

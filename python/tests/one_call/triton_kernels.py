"""Kernels in Triton. Each is right, unless it is given the name of a fault to have."""

import torch
import triton
import triton.language as tl

BLOCK = 16


@triton.jit
def _sum(x, offsets, out, d, row_stride, stride, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    if FAULT == "int32 offset":
        start, end = start.to(tl.int32), end.to(tl.int32)
    else:
        start, end = start.to(tl.int64), end.to(tl.int64)
    total = tl.zeros([BLOCK], tl.float32)
    for first in range(0, end - start, BLOCK):
        items = start + first + tl.arange(0, BLOCK)
        is_inside = (items < end)[:, None] & (columns < d)[None, :]
        pointers = x + items[:, None] * row_stride + columns[None, :] * stride
        if FAULT == "unmasked load":
            tile = tl.where(is_inside, tl.load(pointers), 0.0)
        elif FAULT == "next row":
            is_read = (items <= end)[:, None] & (columns < d)[None, :]
            is_read &= (items < tl.load(offsets + tl.num_programs(0)))[:, None]
            tile = tl.load(pointers, is_read, 0.0) * is_inside
        else:
            tile = tl.load(pointers, is_inside, 0.0)
        if FAULT == "second block":
            total = tl.sum(tile.to(tl.float32), 0)
        elif FAULT == "narrow sum":
            total = (total + tl.sum(tile, 0)).to(tile.dtype).to(tl.float32)
        else:
            total += tl.sum(tile.to(tl.float32), 0)
    if FAULT == "unmasked store":
        tl.store(out + row * d + columns, total)
    elif FAULT != "unwritten" or end > start:
        tl.store(out + row * d + columns, total, columns < d)


def row_sum(values, offsets, fault=None):
    rows, d = len(offsets) - 1, values.shape[1]
    out = torch.empty(rows, d, dtype=values.dtype)
    strides = (d, 1) if fault == "contiguity" else values.stride()
    _sum[rows, triton.cdiv(d, BLOCK)](values, offsets, out, d, *strides, fault, BLOCK)
    return out


@triton.jit
def _softmax(x, offsets, out, stride, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    most, total = -float("inf"), 0.0
    for first in range(start, end, BLOCK):
        items = first + tl.arange(0, BLOCK)
        other = 0.0 if FAULT == "zero for masked" else -float("inf")
        scores = tl.load(x + items * stride, items < end, other).to(tl.float32)
        new_most = tl.maximum(most, tl.max(scores, 0))
        if FAULT == "no maximum":
            new_most = tl.zeros([], tl.float32)
        shift = tl.where(new_most == -float("inf"), 0.0, new_most)
        if FAULT != "no rescale":
            total *= tl.exp(most - shift)
        total += tl.sum(tl.where(items < end, tl.exp(scores - shift), 0.0), 0)
        most = new_most
    for first in range(start, end, BLOCK):
        items = first + tl.arange(0, BLOCK)
        scores = tl.load(x + items * stride, items < end, 0.0).to(tl.float32)
        tl.store(out + items, tl.exp(scores - most) / total, items < end)
        if FAULT == "changed input":
            tl.store(x + items * stride, scores - most, items < end)


def row_softmax(values, offsets, out, fault=None):
    _softmax[(len(offsets) - 1,)](values, offsets, out, values.stride(0), fault, BLOCK)


@triton.jit
def _pad(x, offsets, out, width, padding, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    is_item = columns < tl.minimum(end - start, width)
    items = tl.load(x + start + columns, is_item, 0 if FAULT == "zero padding" else padding)
    tl.store(out + row * width + columns, items, columns < width)


def pad(values, offsets, width, padding, fault=None):
    out = values.new_empty(len(offsets) - 1, width)
    blocks = width // BLOCK if fault == "floor in grid" and width > BLOCK else -(-width // BLOCK)
    _pad[len(out), blocks](values.contiguous(), offsets, out, width, padding, fault, BLOCK)
    return out


@triton.jit
def _matmul(x, offsets, weights, out, k, m, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    weights += row * (m * m if FAULT == "square weights" else k * m)
    for first in range(start, end, BLOCK):
        items = (first + tl.arange(0, BLOCK))[:, None]
        total = tl.zeros([BLOCK, BLOCK], tl.float32)
        for depth in range(0, tl.minimum(k, BLOCK) if FAULT == "one depth" else k, BLOCK):
            inner = depth + tl.arange(0, BLOCK)
            left = tl.load(
                x + items * k + inner[None, :], (items < end) & (inner < k)[None, :], 0.0
            )
            is_weight = (inner < k)[:, None] & (columns < m)[None, :]
            right = tl.load(weights + inner[:, None] * m + columns[None, :], is_weight, 0.0)
            total += tl.dot(left.to(tl.float32), right.to(tl.float32), input_precision="ieee")
        tl.store(out + items * m + columns[None, :], total, (items < end) & (columns < m)[None, :])


def row_matmul(values, offsets, weights, fault=None):
    rows, k, m = weights.shape
    out = values.new_empty(len(values), m)
    operands = values.contiguous(), offsets, weights.contiguous()
    _matmul[rows, triton.cdiv(m, BLOCK)](*operands, out, k, m, fault, BLOCK)
    return out


@triton.jit
def _attention(
    q, k, v, out, q_offsets, k_offsets, scale, h, g, d,
    CAUSAL: tl.constexpr, FAULT: tl.constexpr, BLOCK: tl.constexpr, D: tl.constexpr,
):  # fmt: skip
    row, head = tl.program_id(0), tl.program_id(1)
    q_start, k_start = tl.load(q_offsets + row), tl.load(k_offsets + row)
    queries, keys = tl.load(q_offsets + row + 1) - q_start, tl.load(k_offsets + row + 1) - k_start
    own, depth = tl.program_id(2) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, D)[None, :]
    is_query = (own < queries)[:, None] & (depth < d)
    q_places = ((q_start + own[:, None]) * h + head) * d + depth
    queried = tl.load(q + q_places, is_query, 0.0)
    most, total = tl.full([BLOCK], -float("inf"), tl.float32), tl.zeros([BLOCK], tl.float32)
    sums = tl.zeros([BLOCK, D], tl.float32)
    for first in range(0, keys, BLOCK):
        others = first + tl.arange(0, BLOCK)
        is_key = (others < keys)[:, None] & (depth < d)
        k_places = ((k_start + others[:, None]) * g + head // (h // g)) * d + depth
        keyed = tl.trans(tl.load(k + k_places, is_key, 0.0))
        scores = tl.dot(queried, keyed, input_precision="ieee") * (scale * 1.4426950408889634)
        is_seen = (others < keys)[None, :]
        if CAUSAL:
            is_seen &= others[None, :] <= own[:, None] + (keys - queries)
        scores = tl.where(is_seen, scores, -float("inf"))
        new_most = tl.maximum(most, tl.max(scores, 1))
        shift = tl.where(new_most == -float("inf"), 0.0, new_most)
        weights, kept = tl.exp2(scores - shift[:, None]), tl.exp2(most - shift)
        valued = tl.load(v + k_places, is_key, 0.0)
        if FAULT != "no rescale":
            sums *= kept[:, None]
        sums += tl.dot(weights.to(valued.dtype), valued, input_precision="ieee")
        most, total = new_most, total * kept + tl.sum(weights, 1)
    if FAULT != "no key":
        total = tl.where(total == 0, 1.0, total)
    tl.store(out + q_places, sums / total[:, None], is_query)


def attention(q, k, v, q_offsets, k_offsets, q_max_length, scale, causal, fault=None):
    (_, h, d), out, block = q.shape, q.new_empty(q.shape), 4 * BLOCK
    grid = len(q_offsets) - 1, h, triton.cdiv(q_max_length, block)
    tensors = q.contiguous(), k.contiguous(), v.contiguous(), out, q_offsets, k_offsets
    depth = max(BLOCK, triton.next_power_of_2(d))
    _attention[grid](*tensors, scale, h, k.shape[1], d, causal, fault, block, depth)
    return out

"""Causal attention on keys and values that lie in pages, with a window."""

import torch
import triton
import triton.language as tl

from jagcheck.testing import Paged, check

TILE = tl.constexpr(32)


@triton.jit
def _attend(
    q, k, v, out, rows, ends, table, columns, groups, d, scale, window, page_size, D: tl.constexpr
):
    query, head, heads = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.num_programs(1)
    table += tl.load(rows + query) * columns
    end, depth = tl.load(ends + query), tl.arange(0, D)
    first, own = tl.maximum(end - 1 - window, 0), (query * heads + head) * d + depth
    asked = tl.load(q + own, depth < d, 0.0).to(tl.float32)
    most, total, sums = -float("inf"), 0.0, tl.zeros([D], tl.float32)
    for start in range(first // TILE * TILE, end, TILE):
        keys = start + tl.arange(0, TILE)
        is_seen = (first <= keys) & (keys < end)
        pages = tl.load(table + keys // page_size, keys < end, 0).to(tl.int64)
        slots = pages * page_size + keys % page_size
        places = (slots * groups + head * groups // heads)[:, None] * d + depth
        keyed = tl.load(k + places, is_seen[:, None] & (depth < d), 0.0).to(tl.float32)
        values = tl.load(v + places, is_seen[:, None] & (depth < d), 0.0).to(tl.float32)
        scores = tl.where(is_seen, tl.sum(keyed * asked, 1) * scale, -float("inf"))
        new_most = tl.maximum(most, tl.max(scores))
        weights, kept = tl.exp(scores - new_most), tl.exp(most - new_most)
        sums = sums * kept + tl.sum(weights[:, None] * values, 0)
        most, total = new_most, total * kept + tl.sum(weights)
    tl.store(out + own, tl.where(end > 0, sums / total, 0.0), depth < d)


def paged_attention(q, k, v, q_offsets, q_row_ids, k_lengths, k_page_table, scale, window):
    count, heads, d = q.shape
    # The queries are the last tokens of their row, and each sees up to itself.
    ends = (k_lengths - q_offsets[1:])[q_row_ids] + torch.arange(count) + 1
    out, window = torch.empty_like(q), 1 << 30 if window is None else window
    sizes = k_page_table.shape[1], k.shape[2], d, scale, window, k.shape[1]
    _attend[count, heads](
        q, k, v, out, q_row_ids, ends, k_page_table, *sizes, triton.next_power_of_2(d)
    )
    return out


def test_paged_attention():
    only = {"causal": [True], "e": "d", "d": [24, 64]}
    keywords, pages = {"only": only, "contiguous": True, "framework": "torch"}, Paged(size=[16, 32])
    check(paged_attention, "attention", storage={"k": pages, "v": pages}, **keywords)

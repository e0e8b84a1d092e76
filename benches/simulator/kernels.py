"""Four kernels over ragged rows, as a user would write them, with tiles of up to 64 × 64."""

# mypy: disable-error-code="no-untyped-def, untyped-decorator, no-untyped-call"

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

Launch = Callable[[], Any]
"""It launches a kernel once, and gives the result."""

TILE = tl.constexpr(64)


@triton.jit
def _softmax(x, offsets, out, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    items = start + tl.arange(0, BLOCK)
    scores = tl.load(x + items, items < end, -float("inf"))
    weights = tl.exp(scores - tl.max(scores, 0))
    tl.store(out + items, weights / tl.sum(weights, 0), items < end)


@triton.jit
def _scan(x, offsets, out, d):
    row, columns = tl.program_id(0), tl.program_id(1) * TILE + tl.arange(0, TILE)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    before = tl.zeros([TILE], tl.float32)
    for first in range(start, end, TILE):
        items = first + tl.arange(0, TILE)
        places = items[:, None] * d + columns[None, :]
        is_inside = (items < end)[:, None] & (columns < d)[None, :]
        tile = tl.load(x + places, is_inside, 0.0)
        tl.store(out + places, before[None, :] + tl.cumsum(tile, 0), is_inside)
        before += tl.sum(tile, 0)


@triton.jit
def _grouped_product(x, offsets, weights, out, k, m):
    row, columns = tl.program_id(0), tl.program_id(1) * TILE + tl.arange(0, TILE)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    for first in range(start, end, TILE):
        items = first + tl.arange(0, TILE)
        is_item, is_column = (items < end)[:, None], (columns < m)[None, :]
        total = tl.zeros([TILE, TILE], tl.float32)
        for depth in range(0, k, TILE):
            terms = depth + tl.arange(0, TILE)
            left = tl.load(x + items[:, None] * k + terms[None, :], is_item & (terms < k)[None, :])
            places = (row * k + terms[:, None]) * m + columns[None, :]
            total += tl.dot(left, tl.load(weights + places, (terms < k)[:, None] & is_column))
        tl.store(out + items[:, None] * m + columns[None, :], total, is_item & is_column)


@triton.jit
def _attention(q, k, v, offsets, out, heads, scale):
    row, head = tl.program_id(1), tl.program_id(2)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    if start + tl.program_id(0) * TILE >= end:
        return
    queries, depth = start + tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, TILE)
    own_places = (queries[:, None] * heads + head) * TILE + depth[None, :]
    own = tl.load(q + own_places, (queries < end)[:, None], 0.0)
    most, total = tl.full([TILE], -float("inf"), tl.float32), tl.zeros([TILE], tl.float32)
    sums = tl.zeros([TILE, TILE], tl.float32)
    for first in range(start, end, TILE):
        keys = first + tl.arange(0, TILE)
        places = (keys * heads + head) * TILE
        keyed = tl.load(k + places[None, :] + depth[:, None], (keys < end)[None, :], 0.0)
        scores = tl.where((keys < end)[None, :], tl.dot(own, keyed) * scale, -float("inf"))
        new_most = tl.maximum(most, tl.max(scores, 1))
        weights, kept = tl.exp(scores - new_most[:, None]), tl.exp(most - new_most)
        values = tl.load(v + places[:, None] + depth[None, :], (keys < end)[:, None], 0.0)
        sums = sums * kept[:, None] + tl.dot(weights.to(values.dtype), values)
        most, total = new_most, total * kept + tl.sum(weights, 1)
    tl.store(out + own_places, sums / total[:, None], (queries < end)[:, None])


def softmax() -> Launch:
    """Softmax: 64 rows under 200"""
    offsets, x = _rows(64, (), torch.float32)
    return _into_new(x, lambda out: _softmax[(64,)](x, offsets, out, 256))


def scan() -> Launch:
    """Scan: 64 rows under 200, 64 wide"""
    offsets, x = _rows(64, (64,), torch.float32)
    return _into_new(x, lambda out: _scan[64, 1](x, offsets, out, 64))


def grouped_product() -> Launch:
    """Grouped product: 8 rows under 200, 128 × 128, float16"""
    (offsets, x), weights = _rows(8, (128,), torch.float16), torch.randn(8, 128, 128).half()
    return _into_new(x, lambda out: _grouped_product[8, 2](x, offsets, weights, out, 128, 128))


def attention() -> Launch:
    """Attention: 8 rows under 200, 2 heads of 64, float16"""
    offsets, q = _rows(8, (2, 64), torch.float16)
    k, v = torch.randn_like(q), torch.randn_like(q)
    return _into_new(q, lambda out: _attention[4, 8, 2](q, k, v, offsets, out, 2, 0.125))


WORKLOADS = [softmax, scan, grouped_product, attention]


def _rows(count: int, inner: tuple[int, ...], dtype: Any) -> tuple[Any, Any]:
    torch.manual_seed(0)
    offsets = torch.nn.functional.pad(torch.randint(1, 200, (count,)).cumsum(0), (1, 0)).int()
    return offsets, torch.randn(int(offsets[-1]), *inner).to(dtype)


def _into_new(like: Any, launch: Callable[[Any], object]) -> Launch:
    def into_new() -> Any:
        # A store that changes nothing would be less work for a race detector.
        out = torch.full_like(like, torch.nan)
        launch(out)
        return out

    return into_new

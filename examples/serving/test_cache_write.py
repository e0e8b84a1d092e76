"""Writing the keys of new tokens to a cache in pages. A slot of -1 is padding."""

import triton
import triton.language as tl

from jagcheck.testing import Op, Packed, Paged, check

BLOCK = tl.constexpr(64)


@triton.jit
def _write(k, cache, slots, stride, d):
    item, columns = tl.program_id(0).to(tl.int64), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    slot = tl.load(slots + item).to(tl.int64)
    if slot >= 0:
        key = tl.load(k + item * stride + columns, columns < d)
        tl.store(cache + slot * d + columns, key, columns < d)


def write_cache(k, cache, slots, d):
    _write[len(slots), triton.cdiv(d, BLOCK.value)](k, cache, slots, k.stride(0), d)


def test_write_cache():
    items = Packed("n", "d")
    op = Op({"k": items, "cache": items}, (), lambda k, cache: k, updates=["cache"], exact=True)
    storage = {"cache": Paged(size=[16], skip=-1)}
    check(write_cache, op, storage=storage, contiguous="last", framework="torch")

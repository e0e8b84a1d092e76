"""Each token goes to a few experts, whose weights are in FP8. An expert of -1 is on another GPU."""

import torch
import triton
import triton.language as tl

from jagcheck.testing import Indices, Op, Packed, Shared, check

BLOCK = tl.constexpr(32)


@triton.jit
def _product(x, w, scales, experts, out, k, m):
    token, route = tl.program_id(0).to(tl.int64), tl.program_id(1)
    pair, columns = (
        token * tl.num_programs(1) + route,
        tl.program_id(2) * BLOCK + tl.arange(0, BLOCK),
    )
    expert, total = tl.load(experts + pair).to(tl.int64), tl.zeros([BLOCK], tl.float32)
    if expert >= 0:
        for start in range(0, k, BLOCK):
            terms = start + tl.arange(0, BLOCK)
            weights = tl.load(w + (expert * k + terms[:, None]) * m + columns, columns < m, 0.0)
            inputs = tl.load(x + token * k + terms).to(tl.float32)
            total += tl.sum(inputs[:, None] * weights.to(tl.float32), 0)
        total *= tl.load(scales + expert)
    tl.store(out + pair * m + columns, total, columns < m)


def routed_product(x, w, scales, experts, n, t, k, m, out):
    _product[n, t, triton.cdiv(m, BLOCK.value)](x, w, scales, experts, out, k, m)


def product_of_one_row(x, w, scales, experts):
    products = torch.einsum("nk,ekm->nem", x, w * scales[:, None, None])
    return products[torch.arange(len(x))[:, None], experts] * (experts >= 0)[..., None]


def test_routed_product():
    arguments = {
        "x": Packed("n", "k"),
        "w": Shared("e", "k", "m", dtype="float8_e4m3fn"),
        "scales": Shared("e", within=(0.01, 2), dtype="float32"),
        "experts": Indices("n", "t", below="e", distinct=True, skip=-1),
    }
    op = Op(arguments, Packed("n", "t", "m"), product_of_one_row, where=["k % 32 == 0", "t <= 8"])
    check(routed_product, op, contiguous=True, framework="torch")

"""Kernels of SGLang."""

from functools import partial

import references
from sglang.kernels.ops.attention.extend_attention import extend_attention_fwd
from sglang.test.kernels.moe_align import moe_align_block_size_triton

import jagcheck.testing
from jagcheck.testing import Indices, Op, Packed, Paged, PerRow

check = partial(jagcheck.testing.check, framework="torch", dtypes=["bfloat16"], out=None)


def test_extend_attention_fwd():
    def attend(q, k, v, old_k, old_v, n_offsets, n_max_length, m_offsets, slots, out):
        prefix, rest = (old_k[:, 0], old_v[:, 0], n_offsets, m_offsets, slots), (None, True, None)
        extend_attention_fwd(
            q, k, v, out[0], *prefix, *rest, n_max_length, 1.0, 1.0, lse_extend=out[1]
        )

    queries, new, old = Packed("n", "h", "d"), Packed("n", "g", "d"), Packed("m", "g", "d")
    arguments = {"q": queries, "k": new, "v": new, "old_k": old, "old_v": old}
    results = {"output": queries, "sums": Packed("n", "h", dtype="float32")}
    op = Op(arguments, results, references.attention_after_a_prefix, where=["h % g == 0", "h <= 8"])
    storage = dict.fromkeys(["old_k", "old_v"], Paged(size=[1]))
    check(attend, op, storage=storage, only={"d": [64, 80, 128]}, contiguous="last")


def test_moe_align_block_size_triton():
    def align(experts, e, block, out):
        pairs, blocks, total = out[0].fill_(experts.numel()), out[1].fill_(-1), out[2]
        moe_align_block_size_triton(experts, e, block, pairs, blocks, total)

    most, ints = "(n*t + e*(block-1))", {"dtype": "int32"}
    results = Packed(most, **ints), Packed(f"{most}//block + 1", **ints), PerRow(**ints)
    arguments = {"experts": Indices("n", "t", below="e", distinct=True, **ints)}
    op = Op(arguments, results, accepts=references.require_aligned, options={"block": [4, 16]})
    # Its tokens are sorted together, so they are all one row.
    check(align, op, rows=(1, 1), lengths=(1, 1025), only={"e": [1, 3, 8, 64]})

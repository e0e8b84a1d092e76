"""Variable-length attention with FlashAttention's order of arguments, which a lambda adapts."""

from itertools import pairwise

import torch

from jagcheck.testing import check


def varlen_attention(q, k, v, cu_seqlens_q, cu_seqlens_k, softmax_scale, is_causal):
    k, v = (it.float().repeat_interleave(q.shape[1] // k.shape[1], 1) for it in (k, v))
    rows = []
    for queries, keys in zip(pairwise(cu_seqlens_q.tolist()), pairwise(cu_seqlens_k.tolist())):
        queries, keys = slice(*queries), slice(*keys)
        scores = softmax_scale * torch.einsum("qhd,khd->hqk", q[queries].float(), k[keys])
        if is_causal:
            is_seen = torch.ones(scores.shape[1:], dtype=torch.bool).tril()
            scores = scores.masked_fill(~is_seen, -torch.inf)
        rows.append(torch.einsum("hqk,khe->qhe", scores.softmax(-1), v[keys]))
    return torch.cat(rows).to(q.dtype)


def test_attention():
    check(
        lambda q, k, v, q_offsets, k_offsets, causal, scale: varlen_attention(
            q, k, v, q_offsets, k_offsets, scale, causal
        ),
        "attention",
        framework="torch",
        only={"d": [16, 64], "e": "d"},
        causal_alignment="start",
        cases=100,
    )

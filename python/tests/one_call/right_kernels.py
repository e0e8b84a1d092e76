"""Right kernels as people write them, in float32, each with its op. None may raise an alarm."""

import torch
import torch_kernels
from torch.nn import functional

from jagcheck.testing import Indices, Op, Packed, PerRow, Shared

ITEMS = Packed("n", "d")


def softmax(values, lengths):
    return torch.cat([it.float().softmax(0) for it in values.split(lengths.tolist())]).to(values)


def scatter_softmax(values, row_ids, lengths):
    x, rows = values.float(), (len(lengths), *values.shape[1:])
    index = row_ids.long().view(-1, *[1] * (x.dim() - 1)).expand_as(x)
    most = x.new_full(rows, -torch.inf).scatter_reduce(0, index, x.detach(), "amax")
    powers = (x - most[row_ids]).exp()
    return (powers / x.new_zeros(rows).index_add(0, row_ids, powers)[row_ids]).to(values)


def scatter_sum(values, row_ids, lengths):
    sums = torch.zeros(len(lengths), *values.shape[1:])
    return sums.index_add(0, row_ids, values.float()).to(values)


def matmul(values, weights, lengths):
    return torch.cat([a @ b for a, b in zip(values.split(lengths.tolist()), weights)])


def self_attention(q, k, v, lengths, causal):
    rows = zip(*(it.float().transpose(0, 1).split(lengths.tolist(), 1) for it in (q, k, v)))
    attend = functional.scaled_dot_product_attention
    return (
        torch.cat([attend(*it, is_causal=causal, enable_gqa=True) for it in rows], 1)
        .to(q)
        .transpose(0, 1)
    )


def pad(values, lengths, width, padding):
    dense = values.new_full((len(lengths), width, *values.shape[1:]), padding)
    for row, items in enumerate(values.split(lengths.tolist())):
        dense[row, : len(items)] = items[:width]
    return dense


def unpad(dense, lengths):
    return dense[torch.arange(dense.shape[1]) < lengths[:, None]]


def rotate(x, positions):
    angles = positions[:, None] * 100.0 ** -torch.linspace(0, 1, x.shape[1], dtype=torch.float64)
    cos, sin = angles.cos().to(x), angles.sin().to(x)
    return torch.stack([x[..., 0] * cos - x[..., 1] * sin, x[..., 0] * sin + x[..., 1] * cos], -1)


def rotary(x, offsets, row_ids):
    return rotate(x.float(), torch.arange(len(x)) - offsets[row_ids]).to(x)


def norm_of_one_row(x, gain):
    return (x - x.mean(0)) * (x.var(0, correction=0) + 1e-3).rsqrt() * gain


def norm(x, gain, row_ids, lengths):
    def mean(items):
        return (scatter_sum(items, row_ids, lengths) / lengths[:, None].clamp(min=1))[row_ids]

    wide = x.float()
    centred = wide - mean(wide)
    return (centred * (mean(centred * centred) + 1e-3).rsqrt() * gain.float()).to(x)


def log_sum_exp(x, lengths):
    return torch.stack([it.float().logsumexp(0) for it in x.split(lengths.tolist())]).to(x)


def embedding_bag(ids, table, offsets):
    return functional.embedding_bag(ids, table.float(), offsets[:-1], mode="sum").to(table)


def pointwise_of_one_row(q, k, v):
    return (functional.silu(q @ k.T).tril() @ v) / max(len(q), 1)


def pointwise(q, k, v, lengths):
    rows = zip(*(it.float().split(lengths.tolist()) for it in (q, k, v)))
    return torch.cat([pointwise_of_one_row(*it) for it in rows]).to(q)


def reverse(x, offsets, row_ids):
    return x[offsets[row_ids] + offsets[row_ids + 1] - 1 - torch.arange(len(x))]


PAIRS = Packed("n", "d", 2)
GATES = Packed("n", "d", within=(0, 1))

BUILT_IN = {
    "softmax": (softmax, "row_softmax"),
    "scatter softmax": (scatter_softmax, "row_softmax"),
    "scatter sum": (scatter_sum, "row_reduce"),
    "reduce": (torch_kernels.row_reduce, "row_reduce"),
    "cumsum": (torch_kernels.row_cumsum, "row_cumsum"),
    "matmul": (matmul, "row_matmul"),
    "contract": (torch_kernels.row_contract, "row_contract"),
    "attention": (torch_kernels.attention, "attention"),
    "self attention": (self_attention, "attention"),
    "pad": (pad, "pad"),
    "unpad": (unpad, "unpad"),
}

OWN = {
    "convolution": (
        torch_kernels.conv,
        Op({"x": ITEMS, "w": Shared(4, "d")}, ITEMS, torch_kernels.conv_of_one_row),
    ),
    "rotary": (rotary, Op({"x": PAIRS}, PAIRS, lambda x: rotate(x, torch.arange(len(x))))),
    "norm": (norm, Op({"x": ITEMS, "gain": Shared("d")}, ITEMS, norm_of_one_row)),
    "log-sum-exp": (log_sum_exp, Op({"x": ITEMS}, PerRow("d"), lambda x: x.logsumexp(0))),
    "embedding bag": (
        embedding_bag,
        Op(
            {"ids": Indices("n", below="v"), "table": Shared("v", "d")},
            PerRow("d"),
            lambda ids, table: table[ids].sum(0),
        ),
    ),
    "gated scan": (
        torch_kernels.scan,
        Op({"x": ITEMS, "gate": GATES}, ITEMS, torch_kernels.scan_of_one_row),
    ),
    "pointwise attention": (
        pointwise,
        Op({"q": ITEMS, "k": ITEMS, "v": ITEMS}, ITEMS, pointwise_of_one_row),
    ),
    "reversal": (reverse, Op({"x": ITEMS}, ITEMS, lambda x: x.flip(0))),
}

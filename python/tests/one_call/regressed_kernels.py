"""Faulty kernels whose failures the release saved in conformance/tests/regressions/check."""

from itertools import pairwise

import numpy as np

import jagcheck
from jagcheck.testing import Indices, Op, Packed, PerRow, Shared


def max_from_zero(values, offsets, reduction):
    reduced = jagcheck.row_reduce(values, offsets, reduction)
    return np.maximum(reduced, 0) if reduction == "max" else reduced


def ignores_strides(values, offsets):
    strides = np.empty(values.shape, values.dtype).strides
    return jagcheck.row_softmax(np.lib.stride_tricks.as_strided(values, strides=strides), offsets)


def sums_spare_rows(values, offsets):
    return jagcheck.row_cumsum(values, [*offsets[:-1], len(values)]) + values[offsets[-1] :].sum(0)


def skips_empty_rows(values, offsets, weights):
    filled = np.unique(offsets)
    return jagcheck.row_matmul(values, filled, weights[: len(filled) - 1])


def one_block(a, b, offsets):
    rows = [(a[start:end][:16], b[start:end][:16]) for start, end in pairwise(offsets)]
    return np.concatenate([jagcheck.row_contract(*row, [0, len(row[0])]) for row in rows])


def wide_window(q, k, v, q_offsets, k_offsets, scale, causal, window):
    window = window if window is None else window + 1
    return jagcheck.attention(
        q, k, v, q_offsets, k_offsets, scale=scale, causal=causal, window=window
    )


def pads_with_zero(values, offsets, width, padding):
    return jagcheck.to_dense(values, [offsets], shape=[None, width, *values.shape[1:]])


def reads_from_the_end(dense, offsets):
    return jagcheck.from_dense(dense, [offsets], pad_side="left")


def shares_a_bias(ids, table, bias, row_ids):
    return table[ids] + bias[0]


def detaches_the_first(values, offsets):
    import torch

    values = torch.cat([values[:1].detach(), values[1:]])
    rows = values.float().split(offsets.diff().tolist())
    return torch.cat([row.cumsum(0) for row in rows]).to(values.dtype)


LOOKUP = Op(
    {"ids": Indices("n", below="v"), "table": Shared("v", "d"), "bias": PerRow("d")},
    Packed("n", "d"),
    lambda ids, table, bias: table[ids] + bias,
)

# Each kernel, with its op and the keywords of its check.
CHECKS = [
    (max_from_zero, "row_reduce", {}),
    (ignores_strides, "row_softmax", {}),
    (sums_spare_rows, "row_cumsum", {"spare_rows": True}),
    (skips_empty_rows, "row_matmul", {}),
    (one_block, "row_contract", {}),
    (wide_window, "attention", {}),
    (pads_with_zero, "pad", {}),
    (reads_from_the_end, "unpad", {}),
    (shares_a_bias, LOOKUP, {}),
    (
        detaches_the_first,
        "row_cumsum",
        {"framework": "torch", "gradients": True, "dtypes": ["bfloat16"]},
    ),
]

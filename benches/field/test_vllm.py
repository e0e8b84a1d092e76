"""Kernels of vLLM. A fault that one has is excused by its classes, with the reason."""

from functools import partial
from math import inf

import references
import torch
import triton.language as tl
from vllm.model_executor.layers.fused_moe.deep_gemm_utils import ep_gather
from vllm.model_executor.layers.fused_moe.fused_moe import (
    invoke_fused_moe_triton_kernel as fused_moe,
)
from vllm.model_executor.layers.mamba.ops.causal_conv1d import causal_conv1d_fn
from vllm.model_executor.layers.quantization.utils.fp8_utils import per_token_group_quant_fp8
from vllm.v1.attention.ops.triton_merge_attn_states import merge_attn_states
from vllm.v1.attention.ops.triton_prefill_attention import context_attention_fwd
from vllm.v1.attention.ops.triton_reshape_and_cache_flash import triton_reshape_and_cache_flash
from vllm.v1.attention.ops.triton_unified_attention import unified_attention

import jagcheck.testing
from jagcheck.testing import Indices, Op, Packed, Paged, PerRow, Pooled, Shared

check = partial(jagcheck.testing.check, framework="torch", dtypes=["bfloat16"], out=None)
FP8 = "float8_e4m3fn"
SCALE = {"within": (0.01, 2), "dtype": "float32"}
ROUTING = {
    "experts": Indices("n", "t", below="e", distinct=True, skip=-1),
    "gates": Packed("n", "t", **SCALE),
}
HEADS = {"e": "d", "d": [64, 80, 128], "g": [1, 2], "h": [2, 4, 8]}


def test_unified_attention():
    def attend(q, k, v, q_offsets, q_max_length, k_lengths, page_table, scale, window, out):
        rows = q_offsets, q_max_length, k_lengths, int(k_lengths.max())
        sides = -1 if window is None else window, 0
        unified_attention(q, k, v, out, *rows, scale, True, sides, page_table, 0, None, None, None)

    pages, only = Paged(size=[16, 32]), HEADS | {"causal": [True]}
    # It loads its table with no mask, which is harmless since a server's is far wider.
    limits = {"only": only, "without": ["more-queries", "tight-table"], "index_dtypes": ["int32"]}
    check(attend, "attention", storage={"k": pages, "v": pages}, contiguous="last", **limits)


def test_context_attention_fwd():
    def attend(q, k, v, offsets, lengths, max_length, causal, scale, out):
        context_attention_fwd(q, k, v, out, offsets[:-1], lengths, max_length, causal, scale)

    mask = {"classes": ["large-values"], "symptoms": ["wrong_value"], "reason": "a mask of -1e8"}
    check(attend, "attention", only=HEADS, contiguous="last", expected_failures=[mask])


def test_merge_attn_states():
    def merge(a, a_sums, b, b_sums, out):
        merge_attn_states(out[0], a, a_sums.T, b, b_sums.T, out[1].T)

    part, sums = Packed("n", "h", "d"), Packed("n", "h", also=[-inf, inf], dtype="float32")
    arguments = {"a": part, "a_sums": sums, "b": part, "b_sums": sums}
    check(merge, Op(arguments, {"output": part, "sums": sums}, references.merged), contiguous=True)


def test_triton_reshape_and_cache_flash():
    def write(k, v, k_cache, v_cache, scales, slots):
        triton_reshape_and_cache_flash(k, v, k_cache, v_cache, slots, "fp8", scales[0], scales[1])

    new, cached = Packed("n", "h", "d"), Packed("n", "h", "d", dtype=FP8)
    caches, pages = {"k_cache": cached, "v_cache": cached}, Paged(size=[16, 32], skip=-1)
    arguments = {"k": new, "v": new, "scales": Shared(2, **SCALE), **caches}
    op = Op(arguments, (), lambda k, v, scales: (k / scales[0], v / scales[1]), updates=[*caches])
    check(write, op, storage=dict.fromkeys(caches, pages), contiguous=True)


def test_causal_conv1d_fn():
    def convolve(x, w, bias, state, is_resumed, offsets, row_slots):
        return causal_conv1d_fn(x.T, w, bias, state.mT, offsets, row_slots, is_resumed).T

    items, where = Packed("n", "d"), ["taps <= 7", "n >= 1"]
    arguments = {"x": items, "w": Shared("d", "taps"), "bias": Shared("d")}
    arguments |= {"state": PerRow("taps-1", "d"), "is_resumed": PerRow(dtype="bool")}
    op = Op(arguments, items, references.resumed_convolution, updates=["state"], where=where)
    check(convolve, op, storage={"state": Pooled(skip=0)}, contiguous=True)


def test_fused_moe_kernel():
    def multiply(x, x_scale, w, w_scale, experts, gates, n, t, out):
        tiles = {"BLOCK_SIZE_M": 16, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 32, "GROUP_SIZE_M": 1}
        # With no sorted tokens, each pair of a token and an expert has a tile of its own.
        routing = gates, None, experts.view(-1), torch.tensor([16 * n * t]), True, t
        in_fp8_by_channel = tl.bfloat16, True, False, False, False, True
        fused_moe(x, w, out, x_scale, w_scale, *routing, tiles, *in_fp8_by_channel)

    arguments = {"x": Packed("n", "k", dtype=FP8), "x_scale": Packed("n", 1, **SCALE)}
    arguments |= {"w": Shared("e", "m", "k", dtype=FP8), "w_scale": Shared("e", "m", 1, **SCALE)}
    op = Op(arguments | ROUTING, Packed("n", "t", "m"), references.routed_product, where=["t <= 8"])
    check(multiply, op, contiguous=True)


def test_ep_gather():
    def gather(x, experts, gates, slots, d, out):
        ep_gather(x.view(-1, d), experts, gates, slots.view(gates.shape), None, out)

    arguments = {"x": Packed("n*t", "d"), **ROUTING}
    op = Op(arguments, Packed("n", "d"), references.gated_sum, where=["t <= 8"])
    check(gather, op, storage={"x": Paged(size=[1])}, contiguous="last")


def test_per_token_group_quant_fp8():
    def quantize(x, group, by_column):
        return per_token_group_quant_fp8(x, group, column_major_scales=by_column)

    results = Packed("n", "d", dtype=FP8), Packed("n", "d//group", dtype="float32")
    options, where = {"group": [32, 96, 128], "by_column": [False, True]}, ["d % group == 0"]
    op = Op({"x": Packed("n", "d")}, results, references.quantized, options=options, where=where)
    check(quantize, op, contiguous="last")

"""Bugs of vLLM and SGLang."""

from functools import partial
from importlib import import_module
from importlib.metadata import version
from math import inf

import references
import torch

from jagcheck.testing import Indices, Op, Packed, Paged, PerRow, Pooled, Shared

from .bug import bug, check

vllm = partial(bug, "vllm")
FLOAT32, FP8 = {"dtype": "float32"}, {"dtype": "float8_e4m3fn"}
HEADS = {"d": [64, 128], "g": [1, 2], "h": [2, 4]}
DECODING = {"q": PerRow("h", "d"), "k": Packed("n", "g", "d"), "v": Packed("n", "g", "d")}
PAGES = dict.fromkeys("kv", Paged(size=[16, 32]))


@vllm("23279", "0.10.1.1", "0.10.2", "formula")
def _():
    """A row's initial state is decayed by the row before."""
    from vllm.model_executor.layers.mamba.ops.ssd_combined import mamba_chunk_scan_combined
    from vllm.v1.attention.backends.mamba2_attn import _query_start_loc_to_chunk_indices_offsets

    def scan(x, dt, a, b, c, state, offsets, row_ids, n):
        y, chunks = torch.empty_like(x), _query_start_loc_to_chunk_indices_offsets(offsets, 32, n)
        tensors, rows = (x[None], dt[None], a, b[None], c[None]), (row_ids[None], *chunks, offsets)
        ends = {"out": y[None], "return_varlen_states": True}
        return y, mamba_chunk_scan_combined(*tensors, 32, None, None, None, state, *rows, **ends)

    items, keys, state = Packed("n", "h", "d"), Packed("n", 1, "e"), PerRow("h", "d", "e")
    rates = {"dt": Packed("n", "h", within=(0, 1)), "a": Shared("h", within=(-1, 0), **FLOAT32)}
    arguments = {"x": items, **rates, "b": keys, "c": keys, "state": state}
    op = Op(arguments, (items, state), references.state_space_scan, where=["n >= 1"])
    only = {"h": [1, 2], "d": [32], "e": [16]}
    # In both releases, NaN reaches the other rows of its chunk.
    check(scan, op, only=only, index_dtypes=["int32"], contiguous=True, without=["nan"])


@vllm("30887", "0.12.0", "0.16.0", "mask")
def _():
    """A freed page outside the window is multiplied by 0."""
    package = "vllm.attention" if version("vllm") == "0.12.0" else "vllm.v1.attention"
    unified_attention = import_module(f"{package}.ops.triton_unified_attention").unified_attention

    def attend(q, k, v, q_offsets, q_max_length, k_lengths, page_table, scale, window, out):
        rows = q_offsets, q_max_length, k_lengths, int(k_lengths.max())
        sides = -1 if window is None else window, 0
        unified_attention(q, k, v, out, *rows, scale, True, sides, page_table, 0, None, None, None)

    limits = {"without": ["more-queries", "tight-table"], "index_dtypes": ["int32"]}
    only = HEADS | {"e": "d", "causal": [True]}
    low = {
        "classes": ["large-values", "window"],
        "reason": "0.16.0 gives NaN for scores far below 0",
    }
    limits |= {"contiguous": "last", "expected_failures": [low]}
    check(attend, "attention", storage=PAGES, only=only, **limits)


@vllm("33326", "0.12.0", "0.16.0", "sentinel")
def _():
    """The padding slot -1 is used as an index."""
    from vllm.model_executor.layers.fla.ops.fused_recurrent import fused_recurrent_gated_delta_rule

    def step(q, k, v, g, beta, state, row_slots, rows):
        tokens, offsets = (it[None] for it in (q, k, v, g, beta)), torch.arange(rows + 1)
        rest = state, True, offsets, row_slots, None, True
        return fused_recurrent_gated_delta_rule(*tokens, None, *rest)[0]

    def reference(q, k, v, g, beta, state):
        # The later release transposes the state.
        turned = (lambda it: it) if version("vllm") == "0.12.0" else (lambda it: it.mT)
        tokens = (it[None] for it in (q, k, v, g, beta))
        output, state = references.gated_delta_rule(*tokens, turned(state))
        return output[0], turned(state)

    gates = {"g": PerRow("h", within=(-1, 0), **FLOAT32), "beta": PerRow("h", within=(0, 1))}
    arguments = dict.fromkeys("qkv", PerRow("h", "d")) | gates
    arguments["state"] = PerRow("h", "d", "d", **FLOAT32)
    op = Op(arguments, PerRow("h", "d"), reference, updates=["state"])
    check(step, op, storage={"state": Pooled(skip=-1)}, only={"d": [32, 64], "h": [1, 4]})


@vllm("34991", "0.16.0", "0.20.2", "race")
def _():
    """A program loads its own store with no barrier."""
    from vllm.model_executor.layers.fused_moe.deep_gemm_utils import ep_scatter

    def scatter(x, scales, experts, e):
        counts = experts.flatten().bincount(minlength=e).int()
        size, places = int(((counts + 127) // 128).sum()) * 128, torch.empty_like(experts)
        owners, copies = counts.new_full([size], -1), (x.new_empty(size, 128), torch.empty(size, 1))
        ep_scatter(x, scales, experts, counts, None, counts.clone(), *copies, owners, places)
        return copies[0][places], owners[places].long()

    routes = Indices("n", "t", below="e", distinct=True, dtype="int32")
    arguments = {"x": Packed("n", 128), "scales": Packed("n", 1, **FLOAT32), "experts": routes}
    results = Packed("n", "t", 128), Packed("n", "t", dtype="int64")
    op = Op(arguments, results, references.copied_to_experts, exact=True, where=["t <= 8"])
    check(scatter, op, only={"e": [4, 8, 64]}, contiguous=True)


@vllm("42580", "0.20.2", "0.22.0", "formula")
def _():
    """The cache's scales are dropped when q is FP8."""
    from vllm.v1.attention.ops.triton_unified_attention import KVQuantMode, unified_attention

    def attend(q, k, v, scales, lengths, max_length, page_table, rows, d, out):
        sizes, mode = (torch.arange(rows + 1).int(), 1, lengths, max_length), KVQuantMode(1)
        # The earlier release refuses a scale for q.
        descales = None if version("vllm") == "0.20.2" else torch.ones(1), scales[:1], scales[1:]
        options = d**-0.5, True, (-1, 0), page_table, 0
        unified_attention(q, k, v, out, *sizes, *options, *descales, kv_quant_mode=mode)

    def reference(q, k, v, scales):
        return references.attention_of_one_query(q, k * scales[0], v * scales[1])

    arguments = {"q": PerRow("h", "d", **FP8), **dict.fromkeys("kv", Packed("n", "g", "d", **FP8))}
    arguments["scales"] = Shared(2, within=(0.01, 2), **FLOAT32)
    op, pages = Op(arguments, PerRow("h", "d"), reference, where=["n >= 1"]), Paged(size=[32])
    limits = {"without": ["tight-table"], "index_dtypes": ["int32"], "contiguous": "last"}
    check(attend, op, storage={"k": pages, "v": pages}, only=HEADS, **limits)


@vllm("47305", "0.24.0", "0.25.0", "mask")
def _():
    """The unused slots of a last page are multiplied by 0."""
    from vllm.v1.attention.ops.chunked_prefill_paged_decode import chunked_prefill_paged_decode

    def attend(q, k, v, lengths, max_length, page_table, rows, out):
        caches = k.unflatten(3, (-1, 8)).permute(0, 2, 3, 1, 4), v.permute(0, 2, 3, 1)
        sizes, one = (torch.arange(rows + 1), lengths, max_length, 1), torch.ones(1)
        chunked_prefill_paged_decode(q, None, None, out, "", *caches, page_table, *sizes, one, one)

    op = Op(DECODING, PerRow("h", "d"), references.attention_of_one_query, where=["n >= 1"])
    check(attend, op, storage=PAGES, only=HEADS, contiguous="last")


@vllm("47671", "0.24.0", "0.25.0", "overflow")
def _():
    """A page number times its stride wraps."""
    from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

    def attend(q, k, v, lengths, page_table, page_size, rows, h, d, out):
        sums, parts = torch.empty(rows, h), torch.empty(rows, h, 4, d + 1)
        decode_attention_fwd(q, k, v, out, sums, page_table, lengths, parts, 4, d**-0.5, page_size)

    op = Op(DECODING, PerRow("h", "d"), references.attention_of_one_query, where=["n >= 1"])
    check(attend, op, storage=PAGES, only=HEADS, contiguous="last")


@vllm("49294", "0.25.0", "0.26.0", "sentinel")
def _():
    """Two parts with no key merge to NaN."""
    from vllm.v1.attention.ops.triton_merge_attn_states import merge_attn_states

    def merge(a, a_sums, b, b_sums, out):
        merge_attn_states(out, a, a_sums.T.contiguous(), b, b_sums.T.contiguous())

    part, sums = Packed("n", "h", "d"), Packed("n", "h", also=[-inf, inf], **FLOAT32)
    arguments = {"a": part, "a_sums": sums, "b": part, "b_sums": sums}
    op = Op(arguments, part, lambda *tensors: references.merged(*tensors)[0])
    check(merge, op, contiguous=True)


@bug("sglang", "16899", "0.5.7", "0.5.8", "race")
def _():
    """A state is overwritten while other lanes may still be loading it."""
    from sglang.srt.layers.attention.mamba.causal_conv1d_triton import causal_conv1d_fn

    def convolve(x, w, bias, state, is_resumed, offsets, lengths, row_slots):
        rows = offsets, lengths.tolist(), row_slots, is_resumed
        return causal_conv1d_fn(x.T, w, bias, state.mT, *rows).T

    items, where = Packed("n", "d"), ["taps <= 4", "n >= 1"]
    arguments = {"x": items, "w": Shared("d", "taps"), "bias": Shared("d")}
    arguments |= {"state": PerRow("taps-1", "d"), "is_resumed": PerRow(dtype="bool")}
    op = Op(arguments, items, references.resumed_convolution, updates=["state"], where=where)
    check(convolve, op, storage={"state": Pooled(skip=-1)}, contiguous=True)

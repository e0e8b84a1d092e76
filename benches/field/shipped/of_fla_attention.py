"""Bugs in the attention of fla-core, and in what feeds it."""

import sys
from unittest.mock import MagicMock

import references
import torch

from jagcheck.testing import Op, Packed, PerRow, Shared

from .bug import check
from .of_fla import CACHED, HEADS, fla

FLOAT32 = {"dtype": "float32"}
VALUES, SOME = Packed("n", "h", "e"), {"where": ["n >= 1"]}


@fla("694", "0.4.0", "0.4.1", "mask")
def _():
    """Slot attention's backward pass takes the exponential of gates past a row's end."""
    from fla.ops.gsa import chunk_gsa

    def attend(q, k, v, s, g, offsets):
        return chunk_gsa(*(it[None] for it in (q, k, v, s, g)), cu_seqlens=offsets)[0]

    slots = {"s": Packed("n", "h", "m", within=(0, 1)), "g": Packed("n", "h", "m", within=(-8, 0))}
    op = Op(dict.fromkeys("qkv", HEADS) | slots, HEADS, references.gated_slot_attention, **SOME)
    only = {"h": [1, 2], "d": [64], "m": [32]}
    # Both releases pass a grid's limit at 1,024 rows of 256 items.
    check(attend, op, only=only, rows=(1, 64), gradients=True, without=CACHED)


@fla("875", "0.5.0", "0.5.1", "formula")
def _():
    """Normalized linear attention leaves its denominator out of the keys' gradient."""
    from fla.ops.linear_attn import chunk_linear_attn

    def attend(q, k, v, offsets):
        return chunk_linear_attn(q[None], k[None], v[None], normalize=True, cu_seqlens=offsets)[0]

    features = dict.fromkeys("qk", Packed("n", "h", "d", within=(0.1, 2)))
    op = Op(features | {"v": HEADS}, HEADS, references.normalized_linear_attention, **SOME)
    check(attend, op, only={"h": [1, 2], "d": [32, 64]}, gradients=True, without=CACHED)


@fla("941", "0.5.0", "0.5.1", "formula", gpu="L4")
def _():
    """On a GPU with little shared memory, attention's backward pass sums only a part of a wide value."""
    from fla.ops.attn import parallel_attn

    def attend(q, k, v, offsets):
        return parallel_attn(q[None], k[None], v[None], cu_seqlens=offsets)

    op = Op({"q": HEADS, "k": HEADS, "v": VALUES}, VALUES, references.causal_attention, **SOME)
    check(attend, op, only={"h": [1, 2], "d": [64, 128], "e": "d"}, gradients=True, without=CACHED)


@fla("967", "0.5.1", "0.5.2", "mask")
def _():
    """The rotation leaves the items of left padding unwritten."""
    from fla.modules.rotary import rotary_embedding

    def rotate(x, cos, sin, first):
        return rotary_embedding(x, cos, sin, False, False, first)

    def reference(x, cos, sin, first):
        padding = min(max(-first, 0), len(x))
        return torch.cat(
            [x[:padding] * 0, references.rotated(x[padding:], cos, sin, max(first, 0), False)]
        )

    heads, table = PerRow("t", "h", "2*r"), Shared("t+3", "r", within=(-1, 1))
    arguments = {
        "x": heads,
        "cos": table,
        "sin": table,
        "first": PerRow(within=(-3, 3), dtype="int32"),
    }
    check(rotate, Op(arguments, heads, reference), only={"h": [1, 3], "r": [16, 40]})


@fla("1077", "0.5.2", "0.6.0", "grid")
def _():
    """Grid axis 1 has the rows times the heads, in the kernel that carries the delta rule's state."""
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    def scan(q, k, v, g, beta, offsets):
        batch = (it[None] for it in (q, k, v, g, beta))
        return chunk_gated_delta_rule(*batch, use_qk_l2norm_in_kernel=True, cu_seqlens=offsets)[0]

    def reference(q, k, v, g, beta, h, d):
        return references.gated_delta_rule(q, k, v, g, beta, q.new_zeros(h, d, d))[0]

    gates = {
        "g": Packed("n", "h", within=(-1, 0), **FLOAT32),
        "beta": Packed("n", "h", within=(0, 1)),
    }
    op = Op(dict.fromkeys("qkv", HEADS) | gates, HEADS, reference, **SOME)
    check(scan, op, only={"d": [64]}, without=CACHED)


@fla("1105", "0.5.2", "0.6.0", "mask")
def _():
    """DeltaFormer does not mask a tile of keys that straddles two chunks."""
    # It imports that from another distribution, for a stage that is not run here.
    sys.modules["fla.layers.utils"] = MagicMock()
    from fla.ops.deltaformer.parallel import ParallelDeltaformerFunction

    def attend(q, k, v, beta, chunk, offsets):
        return ParallelDeltaformerFunction.apply(
            *(it[None] for it in (q, k, v, beta)), chunk, offsets
        )

    arguments = dict.fromkeys("qkv", HEADS) | {"beta": Packed("n", "h", within=(0, 1))}
    op = Op(arguments, HEADS, references.less_earlier_values, options={"chunk": [64, 48]}, **SOME)
    check(attend, op, only={"h": [1, 2], "d": [64]}, contiguous=True)


@fla("1143", "0.5.2", "0.6.0", "mask")
def _():
    """Log-linear attention reads past a partial last chunk, and drops a gradient there."""
    from fla.ops.log_linear_attn import chunk_log_linear_attn

    def attend(q, k, v, g, scales, offsets):
        return chunk_log_linear_attn(
            *(it[None] for it in (q, k, v, g, scales)), cu_seqlens=offsets
        )[0]

    keys, g = dict.fromkeys("qk", Packed("n", 1, 64)), Packed("n", "h", within=(-1, 0), **FLOAT32)
    arguments = keys | {"v": VALUES, "g": g, "scales": Packed("n", "h", 14)}
    op = Op(arguments, VALUES, references.log_linear_attention, **SOME)
    check(attend, op, only={"h": [1, 2], "e": [32]}, without=CACHED)

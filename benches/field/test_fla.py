"""Kernels of fla-core, with their gradients. A fault that one has is excused, with the reason."""

from functools import partial

import references
from fla.modules.causal_conv1d.ops import causal_conv1d
from fla.modules.rotary.ops import rotary_embedding
from fla.ops.gated_delta_rule import chunk_gated_delta_rule
from fla.ops.gla import chunk_gla

import jagcheck.testing
from jagcheck.testing import Op, Packed, PerRow, Shared

check = partial(
    jagcheck.testing.check, framework="torch", dtypes=["bfloat16"], gradients=True, out=None
)
KEYS, VALUES, STATE = (
    Packed("n", "h", "d"),
    Packed("n", "h", "e"),
    PerRow("h", "d", "e", dtype="float32"),
)
HEADS = {"d": [48, 64], "e": [64, 128], "h": [1, 3]}


def test_chunk_gated_delta_rule():
    def scan(q, k, v, g, beta, state, offsets):
        states = {"initial_state": state, "output_final_state": True}
        batch = (it[None] for it in (q, k, v, g, beta))
        return chunk_gated_delta_rule(
            *batch, **states, use_qk_l2norm_in_kernel=True, cu_seqlens=offsets
        )

    gates = {
        "g": Packed("n", "h", within=(-1, 0), dtype="float32"),
        "beta": Packed("n", "h", within=(0, 1)),
    }
    arguments = {"q": KEYS, "k": KEYS, "v": VALUES, **gates, "state": STATE}
    op = Op(arguments, {"output": VALUES, "state": STATE}, references.gated_delta_rule)
    # On a chunk of equal keys, its gradients lose far more to rounding than a recurrence's would.
    check(scan, op, only=HEADS, grade="narrow")


def test_chunk_gla():
    def scan(q, k, v, g, state, offsets):
        batch = (it[None] for it in (q, k, v, g))
        return chunk_gla(*batch, initial_state=state, output_final_state=True, cu_seqlens=offsets)

    arguments = {
        "q": KEYS,
        "k": KEYS,
        "v": VALUES,
        "g": Packed("n", "h", "d", within=(-1, 0)),
        "state": STATE,
    }
    op = Op(arguments, {"output": VALUES, "state": STATE}, references.gated_linear_attention)
    check(scan, op, only=HEADS, grade="tf32")


def test_causal_conv1d():
    def convolve(x, w, bias, state, offsets):
        states = {"initial_state": state, "output_final_state": True}
        return causal_conv1d(x[None], w, bias, **states, activation="silu", cu_seqlens=offsets)

    items, state = Packed("n", "d"), PerRow("d", "taps")
    arguments = {"x": items, "w": Shared("d", "taps"), "bias": Shared("d"), "state": state}
    op = Op(
        arguments,
        {"output": items, "state": state},
        references.convolution,
        where=["2 <= taps <= 4"],
    )
    lost = {
        "classes": ["empty-row"],
        "symptoms": ["wrong_gradient"],
        "reason": "an empty row loses the gradient of slot 0 of its state",
    }
    check(convolve, op, grade="narrow", expected_failures=[lost])


def test_rotary_embedding():
    def rotate(x, cos, sin, first, interleaved, offsets):
        return rotary_embedding(x[None], cos, sin, interleaved, False, first, offsets)

    table, first = Shared("p", "r", within=(-1, 1)), PerRow(within=(0, 3), dtype="int32")
    arguments = {"x": KEYS, "cos": table, "sin": table, "first": first}
    options, where = {"interleaved": [False, True]}, ["2*r <= d <= 256", "n + 3 <= p"]
    op = Op(arguments, KEYS, references.rotated, options=options, where=where)
    check(rotate, op, gradients=["x"], without=["no-values"])

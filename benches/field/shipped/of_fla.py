"""Bugs of fla-core."""

from functools import partial

import references
import torch

from jagcheck.testing import Op, Packed, PerRow, Shared

from .bug import bug, check

fla = partial(bug, "fla-core")
ITEMS, STATE, HEADS = Packed("n", "d"), PerRow("d", "taps"), Packed("n", "h", "d")
FILTER, TAPS = {"w": Shared("d", "taps"), "bias": Shared("d")}, {"taps": [2, 4], "d": [8, 80]}
# These releases cache chunks by the identity of the offsets, and so are wrong if those change in place.
CACHED = ["reused-tensors"]


def check_convolution(has_state, has_final_state, without=()):
    from fla.modules.convolution import causal_conv1d

    def judged(y, state):
        # Up to 0.6.0, the gradient of slot 0 of the final state is dropped.
        return (y, state[..., 1:]) if has_final_state else y

    def convolve(x, w, bias, offsets, state=None):
        states = {"initial_state": state, "output_final_state": has_final_state}
        return judged(
            *causal_conv1d(x[None], w, bias, **states, activation="silu", cu_seqlens=offsets)
        )

    def reference(x, w, bias, state=None):
        return judged(
            *references.convolution(x, w, bias, torch.zeros_like(w) if state is None else state)
        )

    arguments = {"x": ITEMS, **FILTER} | ({"state": STATE} if has_state else {})
    results = (ITEMS, PerRow("d", "taps-1")) if has_final_state else ITEMS
    op = Op(arguments, results, reference, where=["n >= 1"])
    check(convolve, op, only=TAPS, gradients=True, grade="narrow", without=[*CACHED, *without])


@fla("714", "0.4.1", "0.4.2", "formula")
def _():
    """The convolution's backward pass takes the path for no state when it has an initial one."""
    # Both releases have 871.
    check_convolution(has_state=True, has_final_state=False, without=["strided-upstream"])


@fla("803", "0.4.2", "0.5.0", "overflow")
def _():
    """The offset of a row's last items wraps, in the kernel that gives a convolution's final state."""
    from fla.modules.convolution import causal_conv1d

    def convolve(x, w, bias, offsets):
        return causal_conv1d(x[None], w, bias, None, None, True, "silu", cu_seqlens=offsets)

    def reference(x, w, bias):
        return references.convolution(x, w, bias, torch.zeros_like(w))

    # In both releases, an empty row makes the rows after it go unwritten.
    op = Op({"x": ITEMS, **FILTER}, (ITEMS, STATE), reference, where=["n >= 1"])
    check(convolve, op, only=TAPS, without=CACHED)


@fla("871", "0.5.0", "0.5.1", "stride")
def _():
    """The convolution takes its upstream gradient to be contiguous."""
    check_convolution(has_state=False, has_final_state=False)


@fla("1139", "0.5.2", "0.6.0", "stride")
def _():
    """The gradient of the convolution's state reads two tensors with the strides of one."""
    check_convolution(has_state=True, has_final_state=False)


@fla("1141", "0.5.2", "0.6.0", "index")
def _():
    """The gradient of the final state, for a row shorter than the filter."""
    check_convolution(has_state=False, has_final_state=True)


@fla("795", "0.4.2", "0.5.0", "mask")
def _():
    """A gated norm's backward pass goes out of bounds when it has fewer items than processors."""
    from fla.modules.fused_norm_gate import rms_norm_gated

    arguments = {"x": ITEMS, "gate": ITEMS, "w": Shared("d")}
    op = Op(arguments, ITEMS, references.gated_norm, where=["n >= 1"])
    only = {"d": [64, 96, 768]}
    check(lambda x, gate, w: rms_norm_gated(x, gate, w, None), op, only=only, gradients=True)


@fla("903", "0.5.0", "0.5.1", "grid")
def _():
    """Grid axis 1 passes 65,535."""
    from fla.modules.token_shift import token_shift

    op = Op({"x": ITEMS}, ITEMS, lambda x: torch.cat([x[:1] * 0, x[:-1]]) - x, where=["n >= 1"])
    check(lambda x, offsets: token_shift(x[None], offsets), op, only={"d": [8, 80]})


@fla("907", "0.5.0", "0.5.1", "mask")
def _():
    """Items past the first 65,536 are masked off."""
    from fla.ops.rwkv7.gate_output_correction import gate_output_correction

    def correct(o, r, k, r_k, v, g):
        flat = (it.flatten(1)[None] for it in (o, g))
        y = gate_output_correction(next(flat), r[None], k[None], r_k, v[None], next(flat))
        return y.view(o.shape)

    def reference(o, r, k, r_k, v, g):
        return (o + (r * k * r_k).sum(-1, keepdim=True) * v) * g

    op = Op(dict.fromkeys("orkvg", HEADS) | {"r_k": Shared("h", "d")}, HEADS, reference)
    check(correct, op, only={"h": [1, 2], "d": [16, 64]})


@fla("1031", "0.5.1", "0.5.2", "index")
def _():
    """Each part of a wide value is stored at the start of the result."""
    from fla.ops.attn.decoding import attn_decoding_one_step

    def attend(q, k, v, offsets):
        return attn_decoding_one_step(q[None], k[None], v[None], cu_seqlens=offsets)

    arguments = {"q": PerRow("h", "d"), "k": Packed("n", "g", "d"), "v": Packed("n", "g", "e")}
    op = Op(arguments, PerRow("h", "e"), references.attention_of_one_query, where=["n >= 1"])
    # Both releases sum each score in bfloat16.
    check(attend, op, only={"d": [64], "g": [1, 2], "h": [2, 4]}, contiguous=True, grade="narrow")


@fla("1071", "0.5.2", "0.6.0", "formula")
def _():
    """A gated norm recomputes its result without the gate, for the gradient of the next weight."""
    from fla.modules.fused_norm_gate import rms_norm_swish_gate_linear

    def project(x, gate, w, linear):
        return rms_norm_swish_gate_linear(x, gate, w, None, linear, None)

    arguments = {"x": ITEMS, "gate": ITEMS, "w": Shared("d"), "linear": Shared("e", "d")}
    op = Op(
        arguments,
        Packed("n", "e"),
        lambda x, gate, w, linear: references.gated_norm(x, gate, w) @ linear.T,
        where=["n >= 1"],
    )
    check(project, op, only={"d": [64, 96, 768]}, gradients=True)


@fla("1095", "0.5.2", "0.6.0", "precision")
def _():
    """A reversed running sum is the total less the forward one, which cancels."""
    from fla.ops.utils.cumsum import chunk_global_cumsum

    def scan(x, offsets):
        return chunk_global_cumsum(x[None], reverse=True, cu_seqlens=offsets)

    sums = Packed("n", "h", dtype="float32")
    op = Op({"x": Packed("n", "h")}, sums, lambda x: x.flip(0).cumsum(0).flip(0))
    check(scan, op, only={"h": [1, 4]}, dtypes=["float32", "bfloat16"])


@fla("1103", "0.5.2", "0.6.0", "mask")
def _():
    """A squared ReLU has no mask."""
    from fla.ops.rwkv7.channel_mixing import rwkv_relu_and_square_fwd

    op = Op({"x": ITEMS}, ITEMS, lambda x: x.relu().square())
    check(lambda x: rwkv_relu_and_square_fwd(x, inplace=False), op)


@fla("1135", "0.5.2", "0.6.0", "mask")
def _():
    """The gates of a recurrent KDA are loaded with no mask."""
    from fla.ops.kda.fused_recurrent import fused_recurrent_kda

    def scan(q, k, v, g, beta, state, offsets):
        states = {"initial_state": state, "output_final_state": True, "cu_seqlens": offsets}
        batch = (it[None] for it in (q, k, v, g, beta))
        return fused_recurrent_kda(*batch, **states, use_qk_l2norm_in_kernel=True)

    state, decays = PerRow("h", "d", "d", dtype="float32"), Packed("n", "h", "d", within=(-1, 0))
    arguments = dict.fromkeys("qkv", HEADS) | {"g": decays, "beta": Packed("n", "h", within=(0, 1))}
    op = Op(
        arguments | {"state": state}, (HEADS, state), references.gated_delta_rule, where=["n >= 1"]
    )
    check(scan, op, only={"h": [1, 3], "d": [48, 64]})

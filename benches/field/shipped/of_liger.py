"""Bugs of liger-kernel. Some of its functions overwrite an input by design, and so get a copy."""

from functools import partial

import references
from torch.nn import functional

from jagcheck.testing import Indices, Op, Packed, PerRow, Shared

from .bug import bug, check

liger = partial(bug, "liger-kernel")
ITEMS = Packed("n", "d")


def check_cross_entropy():
    from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction

    def loss(x, labels):
        return LigerCrossEntropyFunction.apply(x.clone(), labels, None, -100, 0.0, 0.0, "none")[0]

    labels = Indices("n", below="d", skip=-100, dtype="int64")
    reference = partial(functional.cross_entropy, reduction="none")
    op = Op({"x": ITEMS, "labels": labels}, Packed("n"), lambda x, labels: reference(x, labels))
    # From 0.6 on, logits whose last stride is not 1 get a wrong gradient.
    check(loss, op, lengths=(1, 4097), gradients=True, contiguous="last")


@liger("251", "0.3.0", "0.3.1", "overflow")
def _():
    """SwiGLU's offset of a row wraps."""
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    op = Op({"a": ITEMS, "b": ITEMS}, ITEMS, lambda a, b: functional.silu(a) * b, where=["n >= 1"])
    check(lambda a, b: LigerSiLUMulFunction.apply(a, b), op)


@liger("262", "0.3.0", "0.3.1", "formula")
def _():
    """The KL divergence is NaN where a target is 0."""
    from liger_kernel.ops.kl_div import LigerKLDivLossFunction

    arguments = {"x": ITEMS, "target": Packed("n", "d", within=(0.001, 1), also=[0])}
    terms = Packed("n", "d", dtype="float32")
    op = Op(arguments, terms, lambda x, target: functional.kl_div(x, target, reduction="none"))
    # The earlier release takes no other dtype.
    check(lambda x, target: LigerKLDivLossFunction.apply(x, target, "none"), op, dtypes=["float32"])


@liger("477", "0.5.2", "0.5.3", "index")
def _():
    """Each row is rotated by the first one's angles."""
    from liger_kernel.ops.rope import LigerRopeFunction

    def rotate(q, cos, sin):
        copies, angles = (q.clone().transpose(1, 2) for _ in "qk"), (cos, sin)
        return LigerRopeFunction.apply(*copies, *(it.repeat(1, 1, 2) for it in angles))[
            0
        ].transpose(1, 2)

    angles = dict.fromkeys(["cos", "sin"], PerRow("t", "r", within=(-1, 1)))
    heads, reference = (
        PerRow("t", "h", "2*r"),
        partial(references.rotated, first=0, interleaved=False),
    )
    op = Op({"q": heads, **angles}, heads, lambda q, cos, sin: reference(q, cos, sin))
    check(rotate, op, only={"h": [1, 3], "r": [16, 40]})


@liger("582", "0.5.3", "0.5.4", "mask")
def _():
    """A layer norm's variance counts the lanes past the end."""
    from liger_kernel.ops.layer_norm import LigerLayerNormFunction

    def reference(x, w, bias):
        return functional.layer_norm(x, w.shape, w, bias, 1e-5)

    op = Op({"x": ITEMS, "w": Shared("d"), "bias": Shared("d")}, ITEMS, reference, where=["n >= 1"])
    check(lambda x, w, bias: LigerLayerNormFunction.apply(x, w, bias, 1e-5), op)


@liger("680", "0.5.8", "0.5.9", "formula")
def _():
    """Unreduced cross-entropy scales every gradient by the first upstream one."""
    check_cross_entropy()


@liger("804", "0.6.0", "0.6.1", "overflow")
def _():
    """An RMS norm's offset of a row wraps."""
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    def reference(x, w):
        return functional.rms_norm(x, w.shape, w, 1e-6)

    op = Op({"x": ITEMS, "w": Shared("d")}, ITEMS, reference, where=["n >= 1"])
    check(lambda x, w: LigerRMSNormFunction.apply(x, w, 1e-6, 0.0, "llama", False), op)


@liger("950", "0.6.4", "0.6.5", "precision")
def _():
    """From 32,768 items on, an RMS norm sums parts of its weight's gradient in 16 bits."""
    import torch.distributed.tensor  # noqa: F401 - the later release expects that.
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    def reference(x, w):
        return functional.rms_norm(x, w.shape, w, 1e-6)

    op = Op({"x": ITEMS, "w": Shared("d")}, ITEMS, reference, where=["n >= 1"])
    norm = LigerRMSNormFunction.apply
    check(lambda x, w: norm(x, w, 1e-6, 0.0, "llama", False), op, gradients=True)


@liger("1298", "0.8.1", "0.8.2", "formula")
def _():
    """Unreduced cross-entropy after a linear layer scales every gradient by the first upstream one."""
    from liger_kernel.ops.fused_linear_cross_entropy import LigerFusedLinearCrossEntropyFunction

    def loss(x, w, labels):
        options = None, None, -100, 0.0, 0.0, "none"
        return LigerFusedLinearCrossEntropyFunction.apply(x, w, labels, *options)[0]

    def reference(x, w, labels):
        return functional.cross_entropy(x @ w.T, labels, reduction="none")

    labels = Indices("n", below="v", skip=-100, dtype="int64")
    arguments = {"x": ITEMS, "w": Shared("v", "d"), "labels": labels}
    op = Op(arguments, Packed("n", dtype="float32"), reference, where=["n >= 1"])
    check(loss, op, gradients=True)


@liger("1329", "0.8.1", "0.8.2", "precision")
def _():
    """Cross-entropy rounds the true class's probability to 16 bits before it subtracts 1."""
    check_cross_entropy()

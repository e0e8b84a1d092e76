"""Faults of a backward pass that its gradients on one plain call do not show."""

from functools import partial

import pytest

from jagcheck.testing import Nonconformance, Op, Packed, check

torch = pytest.importorskip("torch")

SQUARE = Op({"x": Packed("n")}, Packed("n"), lambda x: x * x)
KEPT = {}


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, end, fault):
        ctx.save_for_backward(x)
        ctx.end, ctx.fault, KEPT["x"] = end, fault, x.detach()
        return x[:end] * x[:end]

    @staticmethod
    def backward(ctx, upstream):
        x = KEPT["x"] if ctx.fault == "saved in a global" else ctx.saved_tensors[0]
        gradient = torch.empty_like(x)
        if ctx.fault == "kept buffer":
            gradient = KEPT.setdefault((x.shape, x.dtype), gradient)
        if ctx.fault != "spare rows unwritten":
            gradient.fill_(ctx.fault == "spare rows of 1")
        gradient[: ctx.end] = 2 * x[: ctx.end].float() * upstream
        return gradient, None, None


def square(x, offsets, fault=None):
    return Square.apply(x, int(offsets[-1]), fault)


def checked(kernel, **keywords):
    KEPT.clear()
    return check(kernel, SQUARE, framework="torch", gradients=True, cases=20, **keywords)


def test_the_right_kernel_conforms():
    classes = checked(square, spare_rows=True).classes
    assert {"spare-rows", "called-twice", "reused-tensors"} <= classes.keys()


@pytest.mark.parametrize(
    ("fault", "symptom", "words"),
    [
        ("saved in a global", "wrong_gradient", "called-twice"),
        ("kept buffer", "wrong_gradient", "called-twice"),
        ("spare rows unwritten", "unwritten", "spare-rows"),
        ("spare rows of 1", "wrong_gradient", "but must be 0.0, since its row is spare"),
    ],
)
def test_a_fault_is_found_and_shown_again(fault, symptom, words, require_shown):
    with pytest.raises(Nonconformance, match=words) as caught:
        checked(partial(square, fault=fault), spare_rows=True)
    assert caught.value.report.failure.symptom == symptom
    require_shown(caught.value.report.failure)


def test_out_is_judged_beside_the_result_that_has_the_gradient(require_shown):
    def filling(x, out):
        out.copy_(x.detach() * x.detach())
        return x * x

    assert checked(filling).cases == 20
    with pytest.raises(Nonconformance, match="nothing had written") as caught:
        checked(lambda x, out: x * x)
    require_shown(caught.value.report.failure)


def test_a_gradient_is_judged_beside_an_infinite_result():
    def masked(x, scale=1.0):
        doubled = 2 * x.detach() + 2 * scale * (x - x.detach())
        return doubled.masked_fill(torch.arange(3) == 0, -torch.inf)

    op = Op({"x": Packed("n", 3)}, Packed("n", 3), masked)
    assert check(masked, op, framework="torch", gradients=True, cases=20).cases == 20
    with pytest.raises(Nonconformance, match="wrong gradient"):
        check(partial(masked, scale=0.5), op, framework="torch", gradients=True, cases=20)

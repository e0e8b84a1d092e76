"""Faults that need more than one call to show, and results that come two ways."""

import numpy as np
import pytest
from numpy_kernels import cumsum

from jagcheck.testing import Nonconformance, Op, Packed, Shared, check

BUFFERS, PLANS = {}, {}


def report_on(kernel, op="row_cumsum", **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, op, cases=20, **keywords)
    return caught.value.report


@pytest.fixture(autouse=True)
def empty_caches():
    BUFFERS.clear()
    PLANS.clear()


def with_a_kept_buffer(values, offsets):
    out = BUFFERS.setdefault((values.shape, values.dtype), np.empty_like(values))
    out[...] = cumsum(values, offsets)
    return out


def with_a_plan_by_identity(values, offsets):
    # It keeps the array, so that no other can have its id.
    return cumsum(values, PLANS.setdefault(id(offsets), (offsets, offsets.copy()))[1])


@pytest.mark.parametrize(
    ("kernel", "repeat"),
    [(with_a_kept_buffer, "called-twice"), (with_a_plan_by_identity, "reused-tensors")],
)
@pytest.mark.parametrize("isolate", [False, True])
def test_state_between_calls_is_found(kernel, repeat, isolate, require_shown):
    report = report_on(kernel, isolate=isolate)
    assert repeat in report.failure.classes and f'without=["{repeat}"]' in str(report)
    require_shown(report.failure)
    assert report_on(kernel, isolate=isolate).cases == 1
    assert check(kernel, "row_cumsum", without=[repeat], cases=40).cases == 40


def test_it_needs_no_reference(require_shown):
    op = Op({"values": Packed("n")}, Packed("n"))
    failure = report_on(with_a_kept_buffer, op).failure
    assert failure.detail.endswith("when there is no other call")
    require_shown(failure)


def test_a_weight_that_is_cached_by_identity_is_found():
    def kernel(x, w):
        return x * PLANS.setdefault(id(w), (w, w.copy()))[1]

    op = Op({"x": Packed("n", "d"), "w": Shared("d")}, Packed("n", "d"), lambda x, w: x * w)
    assert "reused-tensors" in report_on(kernel, op).failure.classes


@pytest.mark.parametrize("dtype", [None, np.float64])
def test_what_is_returned_must_be_what_out_holds(dtype, require_shown):
    def kernel(values, offsets, out):
        out[...] = cumsum(values, offsets)
        return np.zeros_like(out, dtype)

    failure = report_on(kernel).failure
    assert failure.detail == "in what it returned, cell [0] is 0.0, but it wrote 1.0 to out"
    require_shown(failure)


@pytest.mark.parametrize(
    "returned",
    [lambda out: out.copy(), lambda out: out.ravel(), lambda out: 0, lambda out: (out, "status")],
)
def test_a_kernel_that_fills_out_may_return_that_or_no_tensor(returned):
    def kernel(values, offsets, out):
        out[...] = cumsum(values, offsets)
        return returned(out)

    assert check(kernel, "row_cumsum", spare_rows=True, cases=20).cases == 20

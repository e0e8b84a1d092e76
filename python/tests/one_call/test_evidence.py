"""A pass needs evidence: cells that were judged, in each dtype and option that was asked for."""

from itertools import pairwise

import numpy as np
import pytest
from numpy_kernels import cumsum

import jagcheck
from jagcheck.testing import Nonconformance, Op, Packed, PerRow, Shared, Unsupported, check

ITEMS = Packed("n", "d")


def failure_of(kernel, op, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, op, **{"cases": 40} | keywords)
    return caught.value.report.failure


def masked(x, mask):
    """Twice each item, after a first column that holds the mask."""
    return np.where(np.arange(x.shape[1]) == 0, np.array(mask, x.dtype), 2 * x)


WIDE = {"only": {"d": [3, 5]}, "dtypes": ["float32"]}


@pytest.mark.parametrize("mask", [-np.inf, np.inf, np.nan, -1e4, -1e9, np.finfo("f4").min])
def test_a_masked_cell_does_not_hide_the_rest_of_its_row(mask, require_shown):
    op = Op({"x": ITEMS}, ITEMS, lambda x: masked(x, mask))
    assert check(lambda x: masked(x, mask), op, cases=40, **WIDE).cases == 40
    failure = failure_of(lambda x: masked(1.001 * x, mask), op, **WIDE)
    assert failure.detail.startswith("cell [0, 1] is 2.002")
    require_shown(failure)


def test_nor_does_a_mask_that_the_dtype_cannot_hold():
    op = Op({"x": ITEMS}, ITEMS, lambda x: masked(x, -1e9))
    scope = {"only": {"d": [3]}, "dtypes": ["float16"]}
    assert check(lambda x: masked(x, -65504), op, cases=20, **scope).cases == 20
    assert failure_of(lambda x: masked(0 * x, -65504), op, **scope).symptom == "wrong_value"


@pytest.mark.parametrize("answer", [0, np.inf, np.nan, np.finfo("f4").min])
def test_an_infinity_must_be_exact(answer, require_shown):
    op = Op({"x": ITEMS}, ITEMS, lambda x: masked(x, -np.inf))
    failure = failure_of(lambda x: masked(x, answer), op, **WIDE)
    assert "but must be -inf" in failure.detail
    require_shown(failure)


def test_the_log_sum_exp_of_an_empty_row_is_judged():
    op = Op({"x": Packed("n")}, PerRow(), lambda x: np.logaddexp.reduce(x, initial=-np.inf))

    def kernel(x, offsets, empty):
        rows = [x[start:end].astype(float) for start, end in pairwise(offsets)]
        return np.array([np.logaddexp.reduce(it) if len(it) else empty for it in rows], x.dtype)

    assert check(lambda x, offsets: kernel(x, offsets, -np.inf), op, cases=40).cases == 40
    assert "empty-row" in failure_of(lambda x, offsets: kernel(x, offsets, 0), op).classes


@pytest.mark.parametrize("jobs", [1, 2])
def test_too_few_judged_cells_are_no_verdict(jobs):
    op = Op({"x": ITEMS}, ITEMS, lambda x: np.where(np.arange(64) == 0, x, np.nan))
    with pytest.raises(RuntimeError, match=r"Only \d\.\d% of what was sent was judged"):
        check(lambda x: x, op, only={"d": [64]}, lengths=(1, 9), cases=30, jobs=jobs)


def test_so_is_one_result_that_is_never_judged():
    op = Op({"x": ITEMS}, (ITEMS, ITEMS), lambda x: (x, x * np.nan))
    with pytest.raises(RuntimeError, match="never judged: result 1"):
        check(lambda x: (x, x), op, cases=30)


@pytest.mark.parametrize("start", [0, 40])
def test_with_no_reference_nan_from_finite_inputs_fails(start, require_shown):
    def kernel(x, offsets, row_ids):
        return np.where(np.arange(len(x)) - offsets[row_ids] < start, x, np.nan).astype(x.dtype)

    failure = failure_of(kernel, Op({"x": Packed("n")}, Packed("n")))
    assert failure.detail.startswith(f"cell [{start}] is NaN, though every input is finite")
    require_shown(failure)


def test_but_the_mean_of_an_empty_row_may_be_nan():
    op = Op({"x": Packed("n")}, PerRow())
    report = check(lambda x, offsets: jagcheck.row_reduce(x, offsets, "mean"), op, cases=30)
    assert report.classes["empty-row"] > 0


def test_with_no_reference_infinities_alone_are_no_verdict():
    with pytest.raises(RuntimeError, match="of what was sent was judged"):
        check(lambda x: np.full_like(x, np.inf), Op({"x": ITEMS}, ITEMS), lengths=(1, 9), cases=20)


def declining(condition):
    def kernel(values, offsets):
        if condition(values, offsets):
            raise Unsupported("not this")
        return cumsum(values, offsets)

    return kernel


@pytest.mark.parametrize(
    ("condition", "keywords", "words"),
    [
        (lambda x, _: x.dtype == "f2", {"dtypes": ["float32", "float16"]}, "float16"),
        (lambda _, at: at.dtype == "i4", {"index_dtypes": ["int32", "int64"]}, "int32 indices"),
        (lambda x, _: x.ndim == 2, {"inner": [(), (8,)]}, r"items of shape \[8\]"),
        (lambda x, at: len(x) > at[-1], {"spare_rows": True}, "spare rows"),
    ],
)
@pytest.mark.parametrize("budget", [{"cases": 40}, {"cases": 40, "jobs": 2}, {}])
def test_what_was_asked_for_must_be_judged(condition, keywords, words, budget, default_seconds):
    default_seconds(budget=0.1)
    with pytest.raises(RuntimeError, match=f"Asked for, but never judged: {words}"):
        check(
            declining(condition), "row_cumsum", lengths=(0, 40), rows=(1, 9), **keywords, **budget
        )


def test_a_size_of_only_was_asked_for():
    def kernel(x):
        if x.shape[1] == 128:
            raise Unsupported("too wide")
        return x

    with pytest.raises(RuntimeError, match=r"never judged: d in \[128\]"):
        check(kernel, Op({"x": ITEMS}, ITEMS, lambda x: x), only={"d": [64, 128]}, cases=30)


def test_an_option_is_asked_for_by_naming_it():
    def kernel(values, offsets, reduction):
        if reduction != "sum":
            raise Unsupported("only sums")
        return jagcheck.row_reduce(values, offsets, reduction)

    words = 'never judged: reduction="mean", reduction="max", reduction="min"'
    with pytest.raises(RuntimeError, match=words):
        check(kernel, "row_reduce", cases=60)
    assert check(kernel, "row_reduce", only={"reduction": ["sum"]}, cases=20).cases == 20


def test_a_dtype_that_was_only_a_default_is_listed_if_it_is_declined():
    report = check(declining(lambda x, _: x.dtype == "f2"), "row_cumsum", cases=40)
    assert "dtypes other than float32" in report.untested


def test_excused_cases_are_no_evidence():
    def kernel(values, offsets):
        return cumsum(values, offsets) + (len(offsets) != 6)

    with pytest.raises(RuntimeError, match="declined or excused is no evidence"):
        check(kernel, "row_cumsum", expected_failures=[{"reason": "known"}], cases=60)


def test_the_report_has_what_was_judged_and_not_what_was_sent():
    def reference(x):
        return x * (1 if len(x) <= 100 else np.nan)

    def kernel(x, lengths):
        if len(lengths) > 20:
            raise Unsupported("too many rows")
        return x

    report = check(kernel, Op({"x": Packed("n")}, Packed("n"), reference), rows=(1, 70), cases=200)
    reach = next(it for it in report.untested if it.startswith("more than"))
    rows, length = (int(word.strip(",")) for word in reach.split()[2:9:6])
    assert 17 <= rows <= 20 and 65 <= length <= 100


def test_a_parameter_of_the_reference_with_a_name_of_its_own_gets_its_argument():
    def kernel(x, h0, row_ids):
        return x + h0[row_ids]

    def op(reference):
        return Op({"x": ITEMS, "h0": PerRow("d")}, ITEMS, reference)

    assert check(kernel, op(lambda x, S=None: x if S is None else x + S), cases=20).cases == 20
    assert check(kernel, op(lambda x, **rest: x + rest.get("h0", 0)), cases=20).cases == 20
    assert check(kernel, op(lambda h0, x, scale=1.0: x + h0 * scale), cases=20).cases == 20
    for unclear in (
        lambda x, S=0.0: x + S,
        lambda x, *, S=None: x,
        lambda x, scale=None, S=None: x,
        lambda h0, y: y + h0,
    ):
        with pytest.raises(TypeError, match="it is not clear where (h0|x) should go"):
            check(kernel, op(unclear), cases=20)


def test_a_reference_may_leave_out_an_argument_that_it_has_no_use_for():
    op = Op({"x": ITEMS, "unused": Shared("d")}, ITEMS, lambda x: x)
    assert check(lambda x, unused: x, op, cases=5).cases == 5


def test_a_failure_says_which_argument_the_kernel_did_not_get():
    op = Op({"x": ITEMS, "bias": Shared("d")}, ITEMS, lambda x, bias: x + bias)
    with pytest.raises(Nonconformance, match="it has no parameter bias, and so does not get that"):
        check(lambda x, b=0: x + b, op, cases=5)

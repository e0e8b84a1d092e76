"""Options, constraints, sizes made of others, further values, and other ways to judge."""

import math
import re

import numpy as np
import pytest

from jagcheck.testing import Indices, Nonconformance, Op, Packed, PerRow, Shared, check

ITEMS = Packed("n", "d")


def failure_of(*args, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(*args, **keywords)
    return caught.value.report


def copy(x):
    return x.copy()


def test_options_reach_both_sides_as_they_were_given_and_shrink_towards_the_first(require_shown):
    seen, caps = set(), [None, 2.5, math.inf, (1, "two")]

    def scaled(x, factor, cap):
        seen.add(cap)
        return x * factor

    op = Op(
        {"x": ITEMS},
        ITEMS,
        lambda factor, x: x * factor,
        options={"factor": [1, 2, 4], "cap": caps},
    )
    check(scaled, op, cases=40)
    assert seen == set(caps)
    assert (
        "factor other than 1, since the kernel does not name it"
        in check(copy, op, cases=3).untested
    )
    report = failure_of(lambda x, factor, cap: x.copy(), op)
    assert re.search(r"cap +null\n  factor +2\n", str(report))
    require_shown(report.failure)


CONSTRAINTS = [
    ["2*r <= d"],
    ["d % r == 0", "d != r"],
    ["d % 128 == 0", "1 < r <= 8"],
    ["n <= m"],
    ["n < m", "m % 16 == 0"],
    ["n + m <= d", "r == d // 2"],
    ["n == 1", "r * d == 96"],
]


@pytest.mark.parametrize("where", CONSTRAINTS, ids=" and ".join)
def test_constraints_hold_in_every_case_and_while_shrinking_and_none_is_skipped(where):
    seen = set()

    def kernel(x, y, n_lengths, m_lengths, d, r, is_wrong=False):
        for n, m in zip(n_lengths.tolist(), m_lengths.tolist()):
            assert all(eval(it, {"n": n, "m": m, "d": d, "r": r}) for it in where)
            seen.add((n, m, d, r))
        return x + (is_wrong and len(x) > 1)

    op = Op({"x": ITEMS, "y": Packed("m", "r")}, ITEMS, lambda x, y: x, where=where)
    assert check(kernel, op, cases=80).cases == 80 and len(seen) > 40
    wrong = failure_of(
        lambda x, y, n_lengths, m_lengths, d, r: kernel(x, y, n_lengths, m_lengths, d, r, True),
        op,
        out=None,
    )
    assert wrong.failure.symptom == "wrong_value" and "of shape [2, " in str(wrong)


def test_a_size_that_bounds_the_rows_does_not_leave_them_empty():
    op = Op({"x": ITEMS, "table": Shared("p")}, ITEMS, lambda x: x, where=["n + 3 <= p"])
    report = check(lambda x, table: x.copy(), op, cases=200)
    assert report.classes["no-values"] < 20 and "second call" not in str(report.untested)


def test_a_listed_size_that_the_constraints_rule_out_is_not_counted_as_tested():
    op = Op({"x": ITEMS}, ITEMS, copy, where=["d % group == 0"], options={"group": [4, 8]})
    report = check(lambda x, group=3: x * (group in (4, 8)), op, only={"d": [8, 9, 12]}, cases=20)
    assert (
        "d other than [8, 12]" in report.untested and "group other than [4, 8]" in report.untested
    )


def test_sizes_may_be_made_of_others(saved_lengths):
    def joined(old, new, old_offsets, new_offsets, rows, w, is_wrong=False):
        parts = zip(np.split(old, old_offsets[1:-1]), np.split(new, new_offsets[1:-1]))
        both = np.concatenate([it for pair in parts for it in pair[:: -1 if is_wrong else 1]])
        return np.repeat(both, 2, 1), np.ones((rows, w - 1), old.dtype)

    def of_one_row(old, new, w):
        return np.repeat(np.concatenate([old, new]), 2, 1), np.ones(w - 1)

    results = {"both": Packed("m+n", "2*d"), "ones": PerRow("w-1")}
    op = Op({"old": Packed("m", "d"), "new": ITEMS}, results, of_one_row)
    assert check(joined, op, cases=50).cases == 50

    def swapped(old, new, old_offsets, new_offsets, rows, w):
        return joined(old, new, old_offsets, new_offsets, rows, w, True)

    failure = failure_of(swapped, op).failure
    assert failure.detail.startswith("in both, cell [0, 0]") and saved_lengths(failure) == [
        [1],
        [1],
    ]


def test_a_parameter_with_a_default_keeps_it_though_a_size_has_its_name():
    check(lambda x, d=0, n=0: x + d + n, Op({"x": ITEMS}, ITEMS, lambda x, d=0: x + d), cases=5)


def test_an_op_needs_no_ragged_axis():
    op = Op({"x": PerRow("d"), "w": Shared("d")}, PerRow("d"), lambda x, w: x * w)
    report = check(lambda x, w: x * w, op, cases=40)
    assert report.cases == 40 and "row longer" not in str(report)
    wrong = failure_of(lambda x, w: x[::-1] * w, op)
    assert "of shape [2, 1]" in str(wrong) and "offsets" not in str(wrong)


def merge(a, b, is_careful=True):
    most = np.maximum(a, b).astype(np.float32)
    most = np.where(np.isinf(most) & is_careful, 0, most)
    return (most + np.log(np.exp(a - most) + np.exp(b - most))).astype(a.dtype)


def test_a_further_value_is_drawn_and_its_rows_are_judged(require_shown):
    sums = Packed("n", "h", also=[-math.inf])
    op = Op({"a": sums, "b": sums}, sums, np.logaddexp)
    assert check(merge, op, cases=60).classes["infinity"] > 5
    failure = failure_of(lambda a, b: merge(a, b, False), op).failure
    assert failure.detail == "cell [0, 0] is NaN, but must be -inf"
    require_shown(failure)


@pytest.mark.parametrize("axes", [("n", "t"), ("n",)])
def test_indices_may_be_distinct_and_have_a_sentinel(axes):
    seen = set()

    def kernel(ids, offsets, e):
        for group in ids if ids.ndim == 2 else np.split(ids, offsets[1:-1]):
            real = group[group != -1].tolist()
            assert len(set(real)) == len(real) and all(0 <= it < e for it in real)
            seen.update(group.tolist())
        return ids.astype(np.int64)

    ids = Indices(*axes, below="e", distinct=True, skip=-1)
    report = check(
        kernel, Op({"ids": ids}, Packed(*axes, dtype="int64"), lambda ids: ids), cases=60
    )
    assert report.cases == 60 and {-1, 0, 16} <= seen


def test_exact_allows_no_step_of_error():
    def off(x):
        return np.nextafter(x, np.inf)

    check(off, Op({"x": ITEMS}, ITEMS, copy), dtypes=["float32"], cases=10)
    assert failure_of(off, Op({"x": ITEMS}, ITEMS, copy, exact=True), dtypes=["float32"]).cases == 1


def is_greatest(x, place):
    assert (np.take_along_axis(x, place[:, None], 1)[:, 0] == x.max(1)).all(), (
        "it is not the greatest"
    )


def last_greatest(x, d):
    return d - 1 - x[:, ::-1].argmax(1)


ACCEPTORS = {
    "an assert": is_greatest,
    "a verdict": lambda a, b: a[np.arange(len(a)), b] == a.max(1),
    "by name": lambda found, x, d: is_greatest(x, found % d),
}


@pytest.mark.parametrize("way", ACCEPTORS)
def test_accepts_takes_any_right_answer_and_no_other(way, require_shown):
    op = Op({"x": ITEMS}, Packed("n", dtype="int64"), accepts=ACCEPTORS[way])
    assert check(last_greatest, op, cases=40).cases == 40
    report = failure_of(lambda x: x[:, :3].argmax(1), op)
    assert "for row 0, accepts r" in report.failure.detail and "of shape [1, 4]" in str(report)
    require_shown(report.failure)


def test_beside_accepts_a_reference_judges_the_floats():
    results = Packed("n"), Packed("n", dtype="int64")
    op = Op(
        {"x": ITEMS},
        results,
        lambda x: (x.max(1), x.argmax(1)),
        accepts=lambda x, _, at: is_greatest(x, at),
    )
    check(lambda x, d: (x.max(1), last_greatest(x, d)), op, cases=40)
    assert "in result 0" in failure_of(lambda x: (x.min(1), x.argmax(1)), op).failure.detail


def test_the_last_stride_alone_may_be_fixed():
    def dense_last(x):
        assert not x.size or x.strides[-1] == x.itemsize
        return x.copy()

    op = Op({"x": Packed("n", "h", "d")}, Packed("n", "h", "d"), copy)
    assert 'say contiguous="last"' in str(failure_of(dense_last, op, out=None))
    classes = check(dense_last, op, contiguous="last", cases=40).classes
    assert classes["sliced"] and classes["transposed"] and "stepped" not in classes


def test_a_result_that_keeps_a_leading_axis_gets_the_strides_of_its_gradient(require_shown):
    torch = pytest.importorskip("torch")

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            return 2 * x[None]

        @staticmethod
        def backward(_, upstream):
            return 2 * upstream[0] * upstream.is_contiguous()

    op, keywords = (
        Op({"x": ITEMS}, ITEMS, lambda x: 2 * x),
        {"framework": "torch", "gradients": True},
    )
    check(lambda x: Double.apply(x)[0], op, cases=20, **keywords)
    failure = failure_of(lambda x: Double.apply(x), op, **keywords).failure
    assert failure.symptom == "wrong_gradient" and "strided-upstream" in failure.classes
    require_shown(failure)


def test_a_report_for_a_real_shape_shows_where_it_is_wrong():
    def wrong(x):
        y = x.copy()
        y[16:, 40:] = 0
        return y

    text = str(failure_of(wrong, Op({"x": ITEMS}, ITEMS, copy), only={"d": [64]}))
    assert "x            float32 [[[1.0 × 64] × 17]]\n" in text
    assert "actual       float32 at [16, 38:44]: [1.0, 1.0, 0.0, 0.0, 0.0, 0.0]\n" in text
    assert "wrong cells  within [16, 40:64] of shape [17, 64]\n" in text


def described(role=ITEMS, reference=copy, **keywords):
    return check(copy, Op({"x": role}, ITEMS, reference, **keywords))


MISTAKES = {
    "no sizes were found for which d > 4 and d < 5": lambda: described(where=["d > 4", "d < 5"]),
    "no sizes were found for which 9 <= 4": lambda: check(
        copy, Op({"x": Indices("n", 9, below=4, distinct=True)}, Packed("n"))
    ),
    "a constraint has the size e, which no argument has": lambda: described(where=["d <= e"]),
    "it has '\\'', and the operators are": lambda: described(
        where=["__import__('os').abort() == 0"]
    ),
    "where must be a list, as ['d > 1']": lambda: described(where="d > 1"),
    'has the axis "d/2", which is neither a name nor a size, since': lambda: described(
        Packed("n", "d/2")
    ),
    "uses n as a size, but that is a ragged axis": lambda: described(Packed("n", "d+n")),
    "options has no value for flag": lambda: described(options={"flag": []}),
    "the option flag must be a list": lambda: described(options={"flag": True}),
    "an option cannot be": lambda: described(options={"flag": [print]}),
    '"x" is no name of its own': lambda: described(options={"x": [1]}),
    "exact holds the results to the reference's": lambda: described(reference=None, exact=True),
    "is also to have 0.5, which int8 cannot hold": lambda: described(
        Packed("n", "d", also=[0.5], dtype="int8")
    ),
    "accepts takes (x), but it gets one row of x, then its 1 result,": lambda: described(
        accepts=copy
    ),
    "accepts raised ZeroDivisionError": lambda: described(accepts=lambda x, y: 1 / 0),
    'contiguous must be True, False or "last"': lambda: check(
        copy, Op({"x": ITEMS}, ITEMS), contiguous="first"
    ),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_says_what_to_change(words):
    with pytest.raises((TypeError, ValueError), match=re.escape(words)):
        MISTAKES[words]()

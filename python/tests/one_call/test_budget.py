"""How far a run goes, and what it does about cases that it cannot afford."""

import time
from itertools import pairwise

import numpy as np
import pytest
from numpy_kernels import cumsum

import jagcheck
from jagcheck.testing import Nonconformance, Op, Packed, PerRow, Unsupported, check

EDGES = {2 * 1024 + 1} | {(16 << power) + step for power in range(7) for step in (-1, 0, 1)}
HEADS = Op({"x": Packed("n", "h", "d")}, Packed("n", "h", "d"), lambda x: x)


def reach_of(report):
    return next(it for it in report.untested if it.startswith("more than"))


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_default_budget_goes_on_until_each_trap_and_edge_is_judged(jobs, default_seconds):
    default_seconds(budget=0.2)
    lengths, sizes = set(), set()

    def compiling(values, offsets):
        time.sleep(0 if lengths else 0.3)
        lengths.update(np.diff(offsets).tolist())
        sizes.update(values.shape[1:])
        return cumsum(values, offsets)

    report = check(compiling, "row_cumsum", spare_rows=True, jobs=jobs)
    classes = {"empty-row", "nan", "stepped", "transposed", "spare-rows", "called-twice"}
    assert classes <= report.classes.keys()
    assert reach_of(report).startswith("more than 1025 rows, a row longer than 4097, ")
    assert [it for it in report.untested if " in [" in it] == []
    assert jobs > 1 or (EDGES <= lengths and EDGES - {2049} <= sizes)


def test_if_the_overtime_does_not_suffice_there_is_no_verdict(default_seconds):
    def slow(values, offsets):
        time.sleep(0.1)
        return cumsum(values, offsets)

    default_seconds(budget=0.2, overtime=0.6)
    with pytest.raises(
        RuntimeError, match="Time ran out before these were judged: .*a second call"
    ):
        check(slow, "row_cumsum")


def test_sizes_that_the_kernel_declines_are_given_up_and_listed(default_seconds):
    def short(values, offsets):
        if np.diff(offsets).max() > 64:
            raise Unsupported("one block only")
        return cumsum(values, offsets)

    default_seconds(budget=0.2)
    assert "a row longer than 64," in reach_of(check(short, "row_cumsum", inner=[()]))


def test_a_budget_that_is_given_is_kept_and_the_rest_is_listed():
    calls = []

    def kernel(values, offsets):
        calls.append(len(values))
        return cumsum(values, offsets)

    report = check(kernel, "row_cumsum", dtypes=["float32", "float16", "float64"], cases=2)
    assert (
        report.cases == len(calls) == 2 and "dtypes other than float32, float16" in report.untested
    )
    assert any("empty rows" in it and "a second call" in it for it in report.untested)


def with_cut_rows(most):
    def kernel(values, offsets, row_ids):
        is_reached = np.arange(len(values)) - offsets[row_ids] < most
        return np.where(is_reached, cumsum(values, offsets), 0).astype(values.dtype)

    return kernel


def with_few_rows(most):
    return lambda values, offsets: cumsum(values, offsets[: most + 1])


def with_offsets_of(dtype):
    return lambda values, offsets: cumsum(values, offsets.astype(dtype).astype(int))


@pytest.mark.parametrize(
    ("kernel", "keywords"),
    [
        (with_cut_rows(4096), {}),
        (with_cut_rows(20_000), {"lengths": (0, 20_001)}),
        (with_few_rows(1024), {}),
        (with_few_rows(3000), {"rows": (1, 3001)}),
        (with_offsets_of(np.uint16), {}),
        (with_offsets_of(np.uint16), {"lengths": (1, 70)}),
    ],
)
@pytest.mark.parametrize("budget", [{"cases": 200}, {}])
def test_a_run_reaches_the_ends_of_its_scope(kernel, keywords, budget, default_seconds):
    default_seconds(budget=0.2)
    with pytest.raises(Nonconformance):
        check(kernel, "row_cumsum", inner=[()], out=None, **keywords, **budget)


def first_items(most, offsets, *tensors):
    """The tensors and the offsets of rows that are cut to so many items."""
    kept = np.concatenate([np.arange(start, end)[:most] for start, end in pairwise(offsets)])
    return *(it[kept] for it in tensors), np.append(0, np.minimum(np.diff(offsets), most).cumsum())


def short_reduce(values, offsets, reduction="sum"):
    return jagcheck.row_reduce(*first_items(4096, offsets, values), reduction)


def short_attention(q, k, v, q_offsets, k_offsets):
    k, v, k_offsets = first_items(4096, k_offsets, k, v)
    return jagcheck.attention(q, k, v, q_offsets, k_offsets)


@pytest.mark.parametrize(
    ("kernel", "op", "only"),
    [
        *((short_reduce, "row_reduce", {"reduction": [it]}) for it in ("sum", "max", "min")),
        (short_attention, "attention", {"d": [4], "e": "d"}),
        (short_reduce, Op({"values": Packed("n")}, PerRow(), np.sum), {}),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_the_loss_of_the_very_last_item_shows_at_the_first_try(kernel, op, only, seed):
    keywords = {"only": only, "rows": (1, 3), "cases": 110, "seed": seed, "out": None}
    # To excuse it saves the time that shrinking would take.
    excused = [{"classes": ["length>1024"], "reason": "one block"}]
    assert "Excused by" in str(check(kernel, op, expected_failures=excused, **keywords))


@pytest.mark.parametrize("op", ["pad", "unpad"])
def test_padding_is_as_wide_as_the_longest_row(op):
    kernels = {
        "pad": lambda values, offsets, width: jagcheck.to_dense(
            values, [offsets], shape=[None, width, *values.shape[1:]]
        ),
        "unpad": lambda dense, lengths: dense[np.arange(dense.shape[1]) < lengths[:, None]],
    }
    reach = reach_of(check(kernels[op], op, inner=[()], cases=130))
    assert "a row longer than 4097" in reach and "width over 4097" in reach


def test_no_case_takes_much_more_than_its_share(default_seconds):
    naps = []

    def kernel(x, lengths):
        naps.append(1e-3 * len(lengths) * x.shape[1])
        time.sleep(naps[-1])
        return x

    default_seconds(budget=0.2, case=0.1)
    report = check(kernel, HEADS, dtypes=["float32"], only={"d": [2]}, lengths=(0, 70))
    # A forecast can be short by one step, and no step makes a size over four times as large.
    assert max(naps) < 0.4 and "more than 1025 rows" not in reach_of(report)


def test_heads_are_not_at_an_edge_together_with_other_sizes():
    shapes = []

    def kernel(x, max_length):
        shapes.append((max_length, *x.shape[1:]))
        return x

    check(kernel, HEADS, cases=20)
    assert any(length == d == 65 for length, _, d in shapes)
    assert max(heads for _, heads, _ in shapes) <= 8


def test_a_size_that_the_judge_cannot_afford_is_listed():
    longest = []

    def kernel(q, k, v, offsets):
        longest.append(np.diff(offsets).max())
        return jagcheck.attention(q, k, v, offsets, offsets)

    scope = {"lengths": (1, 4097), "only": {"d": [64, 128], "e": "d"}, "rows": (1, 2)}
    report = check(kernel, "attention", dtypes=["float32"], cases=70, **scope)
    assert 257 <= max(longest) < 1024 and f"a row longer than {max(longest)}," in reach_of(report)


def test_a_number_of_cases_gives_the_same_run_on_a_slow_machine():
    def shapes_at(pace):
        shapes = []

        def kernel(x):
            shapes.append(x.shape)
            time.sleep(pace * x.shape[0])
            return x

        check(kernel, HEADS, cases=20)
        return shapes

    assert shapes_at(0) == shapes_at(1e-3)

"""What a kernel gets, and what each keyword does."""

import json
import time
from collections import defaultdict

import numpy as np
import pytest
from numpy_kernels import cumsum, overrunning_cumsum, short_cumsum

import jagcheck
from jagcheck.testing import Nonconformance, Op, Packed, PerRow, Unsupported, bench, check


def observed(cases=60, **keywords):
    """What a right kernel was given, by kind."""
    seen = defaultdict(list)

    def kernel(values, offsets, lengths, row_ids, max_length, block=64):
        assert lengths.tolist() == np.diff(offsets).tolist() and max_length == lengths.max()
        assert row_ids.tolist() == np.repeat(np.arange(len(lengths)), lengths).tolist()
        assert block == 64 and type(max_length) is int and offsets.flags.c_contiguous
        assert np.isnan(values[offsets[-1] :]).all() or 0 in values.strides
        seen["lengths"] += lengths.tolist()
        seen["rows"].append(len(lengths))
        seen["inner"].append(values.shape[1:])
        seen["joint"].append((max_length, *values.shape[1:]))
        seen["dtypes"].append((values.dtype.name, offsets.dtype.name))
        seen["is_contiguous"].append(values.flags.c_contiguous)
        seen["spare"].append(len(values) - offsets[-1])
        return cumsum(values, offsets)

    check(kernel, "row_cumsum", cases=cases, **keywords)
    return seen


def failure_of(kernel, op, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, op, **{"cases": 60} | keywords)
    return caught.value.report


def test_the_first_cases_reach_block_edges_on_two_axes_at_once():
    seen = observed(cases=20)
    assert (65, 65) in seen["joint"] and 0 in seen["lengths"] and not all(seen["is_contiguous"])
    assert set(seen["spare"]) == {0}


def test_the_edges_of_the_kernels_own_blocks_come_first():
    assert {(size, size) for size in (47, 48, 49, 97)} <= set(observed(7, blocks=[48])["joint"])


def test_the_scope_is_kept_and_its_ends_are_tried():
    seen = observed(
        rows=(2, 5),
        lengths=(1, 600),
        inner=[(), (80,)],
        dtypes=[np.float64],
        index_dtypes=["int32"],
        contiguous=True,
        spare_rows=True,
    )
    assert (min(seen["rows"]), max(seen["rows"])) == (2, 5)
    assert (min(seen["lengths"]), max(seen["lengths"])) == (1, 600)
    assert set(seen["inner"]) == {(), (80,)} and set(seen["dtypes"]) == {("float64", "int32")}
    assert all(seen["is_contiguous"]) and max(seen["spare"]) > 0


def test_a_budget_only_says_where_the_cases_end():
    few, more = (observed(cases=count)["lengths"] for count in (10, 30))
    assert few == more[: len(few)] != observed(cases=10, seed=1)["lengths"]


def test_only_limits_sizes_and_options():
    seen = set()

    def kernel(q, k, v, offsets, causal):
        seen.add((q.shape[2], v.shape[2], causal))
        return jagcheck.attention(q, k, v, offsets, offsets, causal=causal)

    report = check(kernel, "attention", only={"d": [16, 24], "e": "d", "causal": [True]}, cases=40)
    assert seen == {(16, 16, True), (24, 24, True)}
    assert "window other than its default, since the kernel does not name it" in report.untested


def test_an_option_that_is_not_named_has_its_default_or_its_only_value():
    def maximum(values, offsets):
        return jagcheck.row_reduce(values, offsets, "max")

    assert check(maximum, "row_reduce", only={"reduction": ["max"]}, cases=30).cases == 30
    assert failure_of(maximum, "row_reduce").failure.symptom == "wrong_value"


def test_out_is_poisoned_and_need_not_be_returned():
    def kernel(values, offsets, out):
        out[...] = cumsum(values, offsets)

    assert check(kernel, "row_cumsum", cases=30).cases == 30
    report = failure_of(lambda values, offsets, out: cumsum(values, offsets), "row_cumsum")
    assert report.failure.symptom == "unwritten"


def test_pad_has_the_width_of_the_longest_row_unless_it_names_one():
    def kernel(values, offsets, padding):
        assert type(padding) in (int, float)
        return jagcheck.to_dense(values, [offsets], default=padding)

    assert check(kernel, "pad", cases=60).cases == 60


def test_two_ragged_axes_have_prefixes():
    op = Op({"a": Packed("n"), "b": Packed("m")}, PerRow(), lambda a, b: a.sum() - b.sum())

    def kernel(a, b, a_offsets, m_lengths):
        sums = jagcheck.row_reduce(a, a_offsets, "sum")
        return sums - jagcheck.row_reduce(b, np.append(0, m_lengths.cumsum()), "sum")

    assert check(kernel, op, dtypes=["float32"], cases=60).cases == 60


@pytest.mark.parametrize(
    ("kernel", "symptom"), [(short_cumsum, "unwritten"), (overrunning_cumsum, "out_of_bounds")]
)
def test_what_numpy_allocates_is_poisoned_and_guarded(kernel, symptom, require_shown):
    failure = failure_of(kernel, "row_cumsum").failure
    assert failure.symptom == symptom
    require_shown(failure)


def test_an_array_outlives_the_call_that_made_it():
    kept = []

    def kernel(values, offsets):
        kept.append(np.arange(5.0))
        return cumsum(values, offsets)

    check(kernel, "row_cumsum", cases=5)
    kept[0].resize(9, refcheck=False)
    assert kept[0].tolist() == [0, 1, 2, 3, 4, 0, 0, 0, 0]


def test_a_saved_case_is_tried_first_unless_it_is_out_of_scope():
    first = failure_of(short_cumsum, "row_cumsum")
    again = failure_of(short_cumsum, "row_cumsum", cases=1)
    assert first.cases > 1 == again.cases and again.failure == first.failure
    assert check(short_cumsum, "row_cumsum", lengths=(0, 64), cases=5).cases == 5


def test_a_saved_case_is_shrunk_for_a_new_fault_and_each_fault_keeps_its_script():
    def kernel_with(fault):
        return lambda values, offsets: fault(values, offsets)

    first = failure_of(kernel_with(short_cumsum), "row_cumsum")
    second = failure_of(kernel_with(lambda values, offsets: values), "row_cumsum", cases=1)
    assert "[0, 65]" in str(first) and "[0, 2]" in str(second)
    assert "short_cumsum" in first.failure.script.read_text()


def test_an_unwritten_bool_is_named_as_such():
    op = Op({"x": Packed("n")}, Packed("n", dtype=bool), lambda x: x > 0)
    assert failure_of(lambda x: np.empty(len(x), bool), op).failure.symptom == "unwritten"


def test_a_damaged_saved_case_is_a_warning():
    failure_of(short_cumsum, "row_cumsum").failure.saved.write_text("{")
    with pytest.warns(UserWarning, match="a saved case was not tried"):
        check(short_cumsum, "row_cumsum", cases=1)


def test_nothing_is_written_without_a_folder(tmp_path):
    assert failure_of(short_cumsum, "row_cumsum", out=None).failure.script is None
    assert not list(tmp_path.iterdir())


def test_expected_failures_go_by_class_and_symptom(tmp_path):
    entry = {"classes": ["length>32"], "symptoms": ["unwritten"], "reason": "one block"}
    scope = {"lengths": (0, 100), "cases": 30}
    report = check(short_cumsum, "row_cumsum", expected_failures=[entry], **scope)
    assert "Excused by row_cumsum" in str(report)
    file = tmp_path / "expected.jsonl"
    file.write_text(json.dumps(entry | {"op": "row_cumsum"}))
    assert check(short_cumsum, "row_cumsum", expected_failures=file, **scope).cases == 30
    other = entry | {"symptoms": ["crash"]}
    assert failure_of(short_cumsum, "row_cumsum", expected_failures=[other], **scope).failure


def test_without_leaves_a_class_out():
    report = check(short_cumsum, "row_cumsum", without=["length>32"], cases=30)
    assert "length>32" not in report.classes and "cases of the class length>32" in report.untested


def test_a_looser_grade_is_named_and_then_passes():
    def narrow(values, offsets):
        return np.concatenate([it.cumsum(0) for it in np.split(values, offsets[1:-1])])

    assert 'grade="narrow"' in str(failure_of(narrow, "row_cumsum"))
    assert check(narrow, "row_cumsum", grade="narrow", cases=60).failure is None


def test_with_no_reference_noise_is_a_fault_but_the_order_of_a_sum_is_not():
    op, random = Op({"x": Packed("n")}, PerRow()), np.random.default_rng(0)

    def shuffled_sum(x, row_ids, lengths):
        sums, order = np.zeros(len(lengths), np.float32), random.permutation(len(x))
        np.add.at(sums, row_ids[order], x[order])
        return sums.astype(x.dtype)

    def noisy_sum(x, row_ids, lengths):
        return shuffled_sum(x, row_ids, lengths) * (1 + random.random() / 100)

    assert check(shuffled_sum, op, cases=300).cases == 300
    assert failure_of(noisy_sum, op).failure.symptom == "unrepeatable"


def test_a_run_that_judged_too_little_gives_no_verdict():
    def declining(values, offsets):
        raise Unsupported("not today")

    with pytest.raises(RuntimeError, match="not today"):
        check(declining, "row_cumsum", cases=5)


def test_an_interrupt_ends_the_check_and_saves_nothing(tmp_path):
    def interrupted(values, offsets):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check(interrupted, "row_cumsum")
    assert not list(tmp_path.rglob("*.jsonl"))


def test_bench_times_each_workload_and_cuts_those_of_a_slow_kernel():
    def slow(values, offsets):
        time.sleep(1e-4 * len(offsets))
        return cumsum(values, offsets)

    result = bench(slow, "row_cumsum", seconds=0.1)
    assert [it.workload for it in result.timings] == ["events", "scores", "embeddings"]
    assert all(it.kernel > 0 and it.ours > 0 and it.copy > 0 for it in result.timings)
    assert "events has 262,144 rows in full" in str(result) and "over copy" in str(result)

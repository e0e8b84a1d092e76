"""Coverage: sizes that only the kernel knows are found, and lines that no case reached are listed."""

import inspect
from functools import partial

import pytest
import torch
import triton
import triton.language as tl

from jagcheck.testing import Nonconformance, Op, Packed, check

COPY = Op({"x": Packed("n", "d")}, Packed("n", "d"), lambda x: x)
PLAIN = {"framework": "torch", "dtypes": ["float32"], "index_dtypes": ["int32"], "contiguous": True}


@triton.jit
def _copy(x, out, offsets, d, limit, FAULT: tl.constexpr):
    start, end = tl.load(offsets + tl.program_id(0)), tl.load(offsets + tl.program_id(0) + 1)
    length, is_wrong = end - start, False
    if FAULT == "one length":
        is_wrong = length == 777
    elif FAULT == "one width":
        is_wrong = 3 * d + 1 == 1000
    elif FAULT == "a number of rows":
        is_wrong = tl.num_programs(0) == 300
    elif FAULT == "past the usual lengths":
        is_wrong = length > limit
    elif FAULT == "whole tiles":
        is_wrong = (length % 1100 == 0) & (length > 0)
    elif FAULT == "a number of tiles":
        is_wrong = tl.cdiv(length, 48) == 27
    elif FAULT == "two sizes":  # noqa: SIM102 - the second test must lie behind the first.
        if length == 90:
            is_wrong = d == 45
    for first in range(start * d, end * d, 1024):
        cells = first + tl.arange(0, 1024)
        items = tl.load(x + cells, cells < end * d)
        tl.store(out + cells, tl.where(is_wrong, items + 1000, items), cells < end * d)
    if d < 0:
        tl.store(out, 0)


def copy(x, offsets, rows, d, out, fault=None):
    _copy[(rows,)](x, out, offsets, d, 9000, fault)


@pytest.mark.parametrize(
    ("fault", "shape"),
    [
        ("one length", "[777, 1]"),
        ("one width", "[1, 333]"),
        ("a number of rows", ""),
        ("past the usual lengths", "[9001, 1]"),
        ("whole tiles", "[1100, 1]"),
        ("a number of tiles", ""),
        ("two sizes", "[90, 45]"),
    ],
)
def test_a_size_that_only_the_kernel_knows_is_found(fault, shape):
    with pytest.raises(Nonconformance) as caught:
        check(partial(copy, fault=fault), COPY, **PLAIN, cases=600)
    assert caught.value.report.failure.symptom == "wrong_value"
    assert shape in str(caught.value)


def test_a_path_that_is_found_with_a_short_row_is_tried_with_a_long_one():
    @triton.jit
    def kernel(x, out, n, d):
        cells = tl.program_id(0) * 64 * d + tl.arange(0, 4096)
        mask = (cells < n * d) & (cells < (tl.program_id(0) + 1) * 64 * d)
        items = tl.load(x + cells, mask)
        if d == 45:
            items += tl.program_id(0)
        tl.store(out + cells, items, mask)

    def tiled(x, n, d, out):
        kernel[(triton.cdiv(n, 64),)](x, out, n, d)

    op = Op(COPY.arguments, COPY.returns, COPY.reference, where=["d <= 64"])
    with pytest.raises(Nonconformance, match=r"\[65, 45\]"):
        check(tiled, op, **PLAIN, rows=(1, 1), cases=200)


@pytest.mark.parametrize("width", [5, 6])
def test_each_of_a_few_widths_that_are_compiled_in_is_tried_with_a_long_row(width):
    @triton.jit
    def kernel(x, out, D: tl.constexpr, WRONG: tl.constexpr):
        for column in tl.static_range(D):
            cell = tl.program_id(0) * D + column
            tl.store(out + cell, tl.load(x + cell), cell >= 0)
        if D == WRONG:
            tl.store(out, 77, tl.program_id(0) == 50)

    op = Op(COPY.arguments, COPY.returns, COPY.reference, where=["d <= 7"])
    with pytest.raises(Nonconformance, match=rf"\[51, {width}\]"):
        check(lambda x, n, d, out: kernel[(n,)](x, out, d, width), op, **PLAIN, cases=150)


def test_a_bound_that_the_user_gives_holds_the_search_too():
    check(
        partial(copy, fault="past the usual lengths"), COPY, **PLAIN, lengths=(0, 9000), cases=300
    )


def test_a_run_is_the_same_for_the_same_seed_with_any_number_of_jobs():
    def classes(**keywords):
        report = check(copy, COPY, **PLAIN, cases=250, **keywords)
        assert report.cases == 250
        return report.classes

    assert classes() == classes() == classes(jobs=3) != classes(seed=1)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_pass_lists_the_lines_that_were_not_compiled_or_not_run(jobs):
    source, first = inspect.getsourcelines(_copy.fn)

    def line(text):
        return first + next(at for at, it in enumerate(source) if text in it)

    untested = check(partial(copy, fault="two sizes"), COPY, **PLAIN, cases=4, jobs=jobs).untested
    skipped = ["777", "1000", "300", "> limit", "1100", "27", "tl.store(out, 0)"]
    assert f"lines {', '.join(str(line(it)) for it in skipped)} of test_search.py" in untested


def test_a_kernel_whose_lines_were_all_reached_has_none_listed():
    @triton.jit
    def kernel(x, out, count):
        if tl.program_id(0) >= count:
            return
        tl.store(out + tl.program_id(0), tl.load(x + tl.program_id(0)))

    def launch(x):
        out = torch.empty_like(x)
        kernel[(x.numel() + 1,)](x, out, x.numel())
        return out

    assert not any("test_search.py" in it for it in check(launch, COPY, **PLAIN, cases=9).untested)

"""A finding is never lost, and its hints are true."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from numpy_kernels import cumsum, short_cumsum

from jagcheck.testing import Nonconformance, Op, Packed, check

RELEASED_CASE = """{"id":"row_cumsum/seed-0/3","op":"row_cumsum","args":{"dtype":"float32","index_dtype":"int64","lengths":{"n":[2]},"sizes":{},"inner":[],"options":{},"tensors":{"values":{"dtype":"float32","shape":[2],"data":[1.0,1.0]}},"layouts":{"values":{"broadcast":0}},"spare_rows":1}}"""
CALLS = []


def recording(values, offsets):
    CALLS.append((values.flags.c_contiguous, len(values) - offsets[-1]))
    return cumsum(values, offsets)


def report_on(kernel, op="row_cumsum", **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, op, **{"cases": 60} | keywords)
    return caught.value.report


def saved_cases():
    return list(Path().rglob("*.jsonl"))


@pytest.mark.parametrize("keywords", [{}, {"isolate": True}, {"jobs": 2}])
def test_an_interrupt_while_shrinking_keeps_the_case(keywords):
    test, failures = os.getpid(), []

    def kernel(values, offsets):
        failures.extend([True] * int(np.diff(offsets).max() > 64))
        if len(failures) == 4 and not Path("interrupted").exists():
            Path("interrupted").touch()
            os.kill(test, signal.SIGINT)
            time.sleep(60)
        return short_cumsum(values, offsets)

    with pytest.raises(KeyboardInterrupt):
        check(kernel, "row_cumsum", cases=4, **keywords)
    assert len(saved_cases()) == 1
    assert report_on(kernel, cases=1).failure.symptom == "unwritten"


def test_an_interrupt_is_no_finding_of_its_own():
    test = os.getpid()

    def interrupting(x):
        os.kill(test, signal.SIGINT)
        time.sleep(60)

    for kernel, reference in [(interrupting, None), (lambda x: x, interrupting)]:
        with pytest.raises(KeyboardInterrupt):
            check(kernel, Op({"x": Packed("n")}, Packed("n"), reference), isolate=True)
    assert saved_cases() == []


def test_the_case_is_saved_before_it_is_shrunk_and_the_shrunk_one_replaces_it():
    seen = set()

    def kernel(values, offsets):
        seen.update(saved_cases())
        return short_cumsum(values, offsets)

    shrunk = report_on(kernel).failure.saved
    assert saved_cases() == [shrunk] and len(seen - {shrunk}) == 1


def test_a_saved_case_is_never_rewritten_in_place():
    failure = report_on(short_cumsum).failure
    before = [(it.stat().st_ino, it.stat().st_mtime_ns) for it in (failure.saved, failure.script)]
    assert report_on(short_cumsum).failure == failure
    assert before == [
        (it.stat().st_ino, it.stat().st_mtime_ns) for it in (failure.saved, failure.script)
    ]
    Path("plain").touch()
    assert failure.saved.stat().st_mode == Path("plain").stat().st_mode


def test_a_full_disk_empties_no_case_and_leaves_no_part_of_one(run_pytest):
    result = run_pytest(
        """
        import resource, signal
        from pathlib import Path
        import pytest
        from numpy_kernels import short_cumsum
        from jagcheck.testing import Nonconformance, check

        def files_after_a_check():
            with pytest.raises(Nonconformance):
                check(short_cumsum, "row_cumsum", cases=9)
            return {it: it.read_bytes() for it in Path("jagcheck-failures").glob("*/*")}

        def test_it():
            before, limits = files_after_a_check(), resource.getrlimit(resource.RLIMIT_FSIZE)
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
            try:
                assert files_after_a_check() == before
                [it.unlink() for it in before]
                assert files_after_a_check() == {}
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        """
    )
    assert result.returncode == 0, result.stdout


def test_a_case_that_the_first_release_saved_is_still_tried():
    Path("jagcheck-failures/recording").mkdir(parents=True)
    Path("jagcheck-failures/recording/row_cumsum-0.ndjson").write_text(RELEASED_CASE)
    check(recording, "row_cumsum", spare_rows=True, cases=1)
    assert len(CALLS) == 2 and CALLS[0] == (False, 1)


@pytest.mark.parametrize("content", ["", "\n", "\0" * 64])
def test_a_saved_file_with_no_case_is_a_warning(content):
    report_on(short_cumsum).failure.saved.write_text(content)
    with pytest.warns(UserWarning, match=r"a saved case was not tried: .*\.jsonl"):
        check(short_cumsum, "row_cumsum", cases=1)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_folder_that_cannot_be_written_changes_no_verdict(jobs):
    # Permissions would not stop a superuser.
    Path("file").touch()
    assert check(cumsum, "row_cumsum", out="file/failures", cases=5, jobs=jobs).cases == 5
    report = report_on(short_cumsum, out="file/failures", jobs=jobs)
    assert report.failure.saved is None and "Not written: file/failures" in str(report)


def hints_for(kernel, op="row_cumsum", **keywords):
    lines = str(report_on(kernel, op, **keywords)).splitlines()
    return " ".join(line for line in lines if line.startswith("  hint"))


def raising_if(condition):
    def kernel(values, offsets):
        assert not condition(values, np.diff(offsets))
        return cumsum(values, offsets)

    return kernel


@pytest.mark.parametrize(
    ("condition", "hint"),
    [
        (lambda x, lengths: 0 in lengths, "no empty row"),
        (lambda x, lengths: not x.flags.c_contiguous, "contiguous=True"),
        (lambda x, lengths: x.ndim != 2, "shapes of item"),
        (lambda x, lengths: x.dtype != np.float32, "list them in dtypes"),
        # The first fault is to get its hint, though the second has the same symptom.
        (lambda x, lengths: 0 in lengths or not x.flags.c_contiguous, "if it takes"),
    ],
)
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_hint_is_given_if_the_failure_goes_away_under_it(condition, hint, jobs):
    hints = hints_for(raising_if(condition), jobs=jobs)
    assert hint in hints and hints.count("hint") == 1


@pytest.mark.parametrize(
    "condition",
    [
        lambda x, lengths: len(lengths) > 2,
        lambda x, lengths: len(set(lengths)) > 1,
        lambda x, lengths: len(lengths) > 1 and lengths[-1] > 64,
        lambda x, lengths: len(lengths) > 32,
    ],
)
def test_an_empty_row_that_only_stands_for_a_row_gets_none(condition):
    assert hints_for(raising_if(condition)) == ""


def test_the_description_is_not_blamed_for_a_shape_that_is_only_sometimes_wrong():
    op = Op({"x": Packed("n")}, Packed("n"), lambda x: x)
    assert "change returns" in hints_for(lambda x: x[:, None], op)
    assert "change returns" in hints_for(lambda x: x.astype(np.float32), op, out=None)
    assert hints_for(lambda x: x[:64], op, out=None) == ""

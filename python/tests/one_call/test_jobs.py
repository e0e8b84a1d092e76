"""`jobs=` finds what one process does."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from numpy_kernels import crashing_cumsum, cumsum, short_cumsum

from jagcheck.testing import Nonconformance, Op, Packed, check


def report_on(kernel, op="row_cumsum", **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, op, **keywords)
    return caught.value.report


def test_a_sound_kernel_gets_the_same_report(either_worker):
    one, three = (check(cumsum, "row_cumsum", cases=80, jobs=jobs) for jobs in (1, 3))
    assert str(one) == str(three) and one.cases == 80
    assert (one.classes, one.untested) == (three.classes, three.untested)


@pytest.mark.parametrize("jobs", [2, 5])
def test_the_failure_is_that_of_the_earliest_case(jobs, require_shown):
    alone = report_on(short_cumsum, cases=2000).failure
    files = {path: path.read_text() for path in (alone.saved, alone.script)}
    for path in files:
        path.unlink()
    report = report_on(short_cumsum, cases=2000, jobs=jobs)
    assert report.failure == alone and report.cases < 2000
    assert {path: path.read_text() for path in alone.saved.parent.iterdir()} == files
    require_shown(report.failure)
    # The saved case is tried first, as with one job.
    assert report_on(short_cumsum, cases=1, jobs=jobs).failure.classes == alone.classes


def double(x):
    return 2 * x


def lopsided_double(x):
    return 2 * x + (np.arange(len(x)) == 5).astype(x.dtype)


def test_a_reference_reaches_each_job(either_worker, require_shown):
    op = Op({"x": Packed("n")}, Packed("n"), double)
    assert check(double, op, cases=20, jobs=2).cases == 20
    require_shown(report_on(lopsided_double, op, cases=200, jobs=2).failure)


def signing_cumsum(values, offsets):
    Path(f"job-{os.environ['JAGCHECK_JOB']}").write_text(str(os.getpid()))
    return cumsum(values, offsets)


def test_each_job_has_a_number_and_a_process_that_ends(either_worker):
    check(signing_cumsum, "row_cumsum", cases=12, jobs=3)
    pids = {path.name: int(path.read_text()) for path in Path().glob("job-*")}
    assert sorted(pids) == ["job-0", "job-1", "job-2"] and len(set(pids.values())) == 3
    for pid in pids.values():
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_crash_in_a_job_is_a_failure_and_is_shrunk_if_isolated():
    # This process has had a watchdog, which a fork lacks.
    check(cumsum, "row_cumsum", cases=2)
    report = report_on(crashing_cumsum, cases=60, jobs=2, out=None)
    assert report.failure.symptom == "crash" and "isolate=True" in str(report)
    assert "int64 [0, 5]" in str(report_on(crashing_cumsum, cases=60, jobs=2, isolate=True))


def test_a_job_that_is_killed_leaves_no_verdict():
    def kernel(values, offsets):
        if os.environ["JAGCHECK_JOB"] == "1":
            os.kill(os.getpid(), signal.SIGKILL)
        return cumsum(values, offsets)

    with pytest.raises(RuntimeError, match="(?s)no report of shard 2.*In job 1.*SIGKILL"):
        check(kernel, "row_cumsum", cases=20, jobs=2)


def test_an_interrupt_ends_every_job():
    test = os.getpid()

    def kernel(values, offsets):
        if os.environ["JAGCHECK_JOB"] == "1":
            Path("pid").write_text(str(os.getpid()))
            time.sleep(0.5)
            os.kill(test, signal.SIGINT)
        time.sleep(600)

    with pytest.raises(KeyboardInterrupt):
        check(kernel, "row_cumsum", jobs=2)
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


def test_a_fault_of_the_test_is_raised_as_with_one_job():
    op = Op({"x": Packed("n")}, Packed("n"), lambda x: 1 / 0)
    with pytest.raises(ValueError, match="ZeroDivisionError"):
        check(double, op, jobs=2)
    assert not Path("jagcheck-failures").exists()


@pytest.mark.parametrize("jobs", [0, -1, 1.5, "2", True, None])
def test_jobs_must_be_a_count(jobs):
    with pytest.raises(ValueError, match="jobs must be a whole number above 0"):
        check(cumsum, "row_cumsum", jobs=jobs)

"""Crashes and hangs, in a worker and in the test's own process."""

import bdb
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

import numpy_kernels
import pytest
from numpy_kernels import crashing_cumsum, hanging_cumsum, overrunning_cumsum

from jagcheck._workers.process import fork
from jagcheck._workers.worker import Worker
from jagcheck.testing import Nonconformance, check


def report_on(kernel, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, "row_cumsum", cases=60, **keywords)
    return caught.value.report


def test_a_segfault_is_shrunk(either_worker, require_shown):
    report = report_on(crashing_cumsum, isolate=True)
    assert report.failure.detail == "its process ended of SIGSEGV"
    assert "int64 [0, 5]" in str(report) and "in crashing_cumsum" in str(report)
    require_shown(report.failure)


def test_a_hang_is_shrunk(either_worker, require_shown):
    report = report_on(hanging_cumsum, timeout=0.5)
    assert report.failure.symptom == "timeout" and "in hanging_cumsum" in str(report)
    three_rows_with_one_item = ["[[1.0], [], []]", "[[], [1.0], []]", "[[], [], [1.0]]"]
    assert any(f"float32 {rows}\n" in str(report) for rows in three_rows_with_one_item)
    require_shown(report.failure)


def test_a_worker_that_is_slow_to_dump_its_stack_is_waited_for():
    def serve():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        yield "blocked"
        while signal.SIGUSR1 not in signal.sigpending():
            time.sleep(0.01)
        time.sleep(0.2)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGUSR1])

    worker = Worker(partial(fork, partial(next, serve()), {}))
    assert worker.start() is None and worker.ask("block", 60) == "blocked"
    failure = worker.ask("hang", 0.1)
    assert failure.has_hung and "in serve" in failure.printed


def test_a_worker_has_the_traps(either_worker):
    assert report_on(overrunning_cumsum, isolate=True).failure.symptom == "out_of_bounds"


def test_a_fault_that_spoils_every_later_call_is_shrunk_in_new_workers():
    """A CUDA context does that after an illegal address."""
    spoiled = []

    def kernel(values, offsets):
        spoiled.extend([True] * (len(values) > 8))
        assert not spoiled
        return numpy_kernels.cumsum(values, offsets)

    assert "of shape [9]" in str(report_on(kernel, isolate=True))


def test_an_exit_is_a_crash():
    report = report_on(lambda values: sys.exit(3), isolate=True)
    assert report.failure.detail == "its process ended with status 3"


def test_a_fork_has_the_kernel_as_it_is_patched(monkeypatch):
    monkeypatch.setattr(numpy_kernels, "cumsum", lambda values, offsets: values)
    report = report_on(lambda values, offsets: numpy_kernels.cumsum(values, offsets), isolate=True)
    assert report.failure.symptom == "wrong_value"


def test_waiting_for_a_thread_that_a_fork_lacks_is_no_hang(tmp_path, monkeypatch):
    (tmp_path / "pooled.py").write_text(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from numpy_kernels import cumsum\n"
        "POOL = ThreadPoolExecutor(1)\n"
        "def kernel(values, offsets):\n"
        "    return POOL.submit(cumsum, values, offsets).result()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    import pooled

    with pooled.POOL:
        pooled.POOL.submit(int).result()
        assert check(pooled.kernel, "row_cumsum", timeout=1, cases=5).cases == 5


UNISOLATED = """
    import ctypes, os, time
    import numpy_kernels
    from jagcheck.testing import _request, check

    _request.DEFAULT_SECONDS["hang"] = 1

    def kernel(values, offsets):
        if len(values) > 8:
            {}
        return numpy_kernels.cumsum(values, offsets)

    def test_it():
        check(kernel, "row_cumsum", cases=4)
"""


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("ctypes.string_at(0)", "it raised SIGSEGV"),
        ("ctypes.CDLL(None).exit(0)", "it called exit"),
        ("ctypes.PyDLL(None).exit(0)", "it called exit"),
        ("time.sleep(600)", "no answer within 1s"),
        ("ctypes.PyDLL(None).sleep(600)", "no answer within 1s"),
    ],
)
def test_the_end_of_the_tests_own_process_is_reported_past_the_capture(
    statement, words, run_pytest
):
    result = run_pytest(UNISOLATED.format(statement))
    assert result.returncode == 1
    assert words in result.stderr and "With isolate=True" in result.stderr
    assert "values       " in result.stderr and len(list(Path().rglob("*.jsonl"))) == 1


@pytest.mark.parametrize("leave", [lambda: sys.exit(0), lambda: sys.exit(), lambda: os._exit(0)])
def test_an_exit_from_python_is_shrunk_and_the_tests_go_on(leave, run_script):
    def kernel(values, offsets):
        if len(values) > 8:
            leave()
        return numpy_kernels.cumsum(values, offsets)

    report = report_on(kernel)
    assert report.failure.detail == "it called exit(0)" and "of shape [9]" in str(report)
    assert run_script(report.failure.script).returncode != 0


def test_a_process_that_the_kernel_forks_may_exit():
    def kernel(values, offsets):
        if (child := os.fork()) == 0:
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
        return numpy_kernels.cumsum(values, offsets)

    assert check(kernel, "row_cumsum", cases=2).cases == 2


def test_a_wait_in_a_debugger_is_no_hang(default_seconds):
    class Waiting(bdb.Bdb):
        def user_line(self, frame):
            time.sleep(2.3)
            self.set_continue()

    def kernel(values, offsets):
        Waiting().set_trace()
        return numpy_kernels.cumsum(values, offsets)

    default_seconds(hang=2)
    assert check(kernel, "row_cumsum", cases=1).cases == 1


def test_nor_is_the_time_for_which_the_process_was_stopped(run_pytest):
    stop = "os.system(f'kill -STOP {os.getpid()}; sleep 3; kill -CONT {os.getpid()}')"
    assert run_pytest(UNISOLATED.format(stop)).returncode == 0

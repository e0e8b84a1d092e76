"""Crashes and hangs, in a worker and in the test's own process."""

import subprocess
import sys
from pathlib import Path

import numpy_kernels
import pytest
from numpy_kernels import crashing_cumsum, hanging_cumsum, overrunning_cumsum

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
    assert "float32 [[], [1.0], []]" in str(report)
    require_shown(report.failure)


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


def test_a_crash_in_the_tests_own_process_is_reported_past_the_capture(tmp_path):
    (tmp_path / "test_it.py").write_text(
        f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n"
        "from numpy_kernels import crashing_cumsum\n"
        "from jagcheck.testing import check\n"
        "def test_it():\n"
        "    check(crashing_cumsum, 'row_cumsum')\n"
    )
    command = [sys.executable, "-m", "pytest", "test_it.py"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "it raised SIGSEGV" in result.stderr and "With isolate=True" in result.stderr

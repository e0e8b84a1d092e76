"""`adapter.check()` on the kernel as it stands in the test, in a worker that may break down."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from jagcheck._workers import forking
from jagcheck.adapter import Adapter

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")


def kernel(value, sizes, axis):
    return np.split(value, np.cumsum(sizes)[:-1], axis)


adapter = Adapter("at the top", valid_only=True, without=["rest"])


@adapter.op
def split_v(value, sizes, axis):
    return kernel(value, sizes, axis)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def pool():
    """Its thread is running, and a fork lacks it."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        yield pool


def check(prelude, **flags):
    """Checks a right kernel that first calls `prelude` with the number of pieces."""
    local = Adapter("local", dtypes=["int32"], valid_only=True, without=["rest"])

    @local.op
    def split_v(value, sizes, axis):
        prelude(len(sizes))
        return kernel(value, sizes, axis)

    local.check(**{"cases": 50, "small": True, "fail_fast": True, **flags})


def report_of(prelude, **flags):
    with pytest.raises(AssertionError) as failure:
        check(prelude, **flags)
    return str(failure.value)


def compiled(name, source, *flags):
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", name, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return str(Path(name).resolve())


def script(body):
    """Starts Python on `body`, with the names of this file."""
    source = f"import runpy\nglobals().update(runpy.run_path({__file__!r}))\n{body}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", source], start_new_session=True, **pipes)


def test_a_patched_kernel_is_what_gets_checked(monkeypatch):
    adapter.check(cases=50, small=True)
    monkeypatch.setitem(globals(), "kernel", lambda *it, right=kernel: right(*it)[::-1])
    with pytest.raises(AssertionError, match="FAILED split_v on at the top: wrong"):
        adapter.check(cases=50, small=True, fail_fast=True)


def test_an_op_that_the_test_registers_is_checked(monkeypatch):
    monkeypatch.setattr(adapter, "_functions", dict(adapter._functions))

    @adapter.op
    def shape_concat(a, b):
        return a

    with pytest.raises(AssertionError, match="FAILED shape_concat"):
        adapter.check(cases=50, small=True, fail_fast=True)


@pytest.mark.parametrize("limit", [2, 3])
def test_a_closure_is_checked_with_its_parameters(limit):
    report = report_of(lambda pieces: pieces < limit or 1 / 0)
    assert "refused" in report and str([0] * limit) in report


def test_the_test_is_untouched_by_its_worker():
    calls = []
    run = script("import atexit; atexit.register(print, 'exit'); check(int); print('after')")
    check(calls.append)
    output, _ = run.communicate()
    assert calls == [] and output.count("after") == output.count("exit") == 1


@only_on_linux
def test_no_process_descriptor_or_signal_handler_is_left():
    output, errors = script("""
def state():
    handlers = [it for it in open("/proc/self/status") if it.startswith("SigCgt")]
    return handlers, sorted(os.listdir("/proc/self/fd"))
# The first thread makes the C library install a handler of its own.
ThreadPoolExecutor(1).submit(int).result()
before = state()
check(int, jobs=2)
assert "Segmentation fault" in report_of(lambda pieces: pieces < 3 or ctypes.string_at(8))
assert state() == before
with pytest.raises(ChildProcessError):
    os.waitpid(-1, os.WNOHANG)
print("nothing is left")
""").communicate()
    assert "nothing is left" in output, errors


def test_each_worker_is_a_child_of_the_test_with_the_settings_of_its_thread(monkeypatch):
    test, settings = os.getpid(), threading.local()
    settings.divisor = 1
    monkeypatch.setenv("PATH", "")
    check(lambda _: (os.getppid() == test) ** -1 / settings.divisor, jobs=3)


def test_a_kernel_may_print_more_than_a_pipe_holds():
    report = report_of(lambda pieces: os.write(1, b"x" * 200_000) and pieces < 3 or os._exit(7))
    assert "status: 7" in report and "[0, 0, 0]" in report


def test_a_crash_is_seen_though_a_child_of_the_kernel_lives_on():
    def crash(pieces):
        if pieces >= 3:
            if os.fork() == 0:
                time.sleep(1000)
            os._exit(7)

    assert "status: 7" in report_of(crash)


def test_a_list_repeats_its_flag_and_none_leaves_it_out(capsys):
    check(int, op=["split_v"], data=None, seed=None)
    assert "all conformed" in capsys.readouterr().out
    assert 'no op "cut"' in report_of(int, op=("split_v", "cut"))
    with pytest.raises(ValueError, match="op is empty"):
        check(int, op=[])


def test_a_long_temporary_folder_is_no_obstacle(folder, monkeypatch, capsys):
    (folder / ("x" * 120)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder / ("x" * 120)))
    check(int)
    assert "all conformed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda: ctypes.string_at(8), ["crash", "Segmentation fault", "in split_v"]),
        (lambda: print("last words") or os._exit(7), ["crash", "status: 7", "last words"]),
        (lambda: sys.exit(5), ["crash", "status: 5"]),
        pytest.param(lambda: signal.raise_signal(40), ["crash", "40"], marks=only_on_linux),
        (lambda: pytest.skip("not now"), ["crash", "not now"]),
        (lambda: time.sleep(1000), ["timeout"]),
        (lambda: sum(count()), ["timeout"]),
    ],
)
def test_a_breakdown_is_shrunk_though_the_test_has_threads(pool, fault, words):
    report = report_of(lambda pieces: pieces < 3 or fault(), timeout=2)
    assert [word for word in [*words, "[0, 0, 0]"] if word not in report] == []
    assert "pluggy" not in report


@only_on_linux
def test_a_slow_kernel_stays_in_its_fork(pool):
    calls = count()
    check(lambda _: next(calls) or time.sleep(1))
    assert next(calls) == 0


def test_a_fork_may_be_slow_to_start(pool, monkeypatch):
    die_with_parent = forking.die_with_parent
    monkeypatch.setattr(forking, "die_with_parent", lambda: time.sleep(0.8) or die_with_parent())
    check(int)


@only_on_linux
def test_a_deadlock_stays_in_its_fork_if_the_other_threads_stop_for_that(monkeypatch):
    # The helper stands in for OpenBLAS's threads, whose end this test could not wait for.
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    output, errors = script("""
done = threading.Event()
helper = threading.Thread(target=done.wait)
helper.start()
def stop_helper():
    done.set()
    helper.join()
    while os.path.exists(f"/proc/self/task/{helper.native_id}"):
        time.sleep(0.01)
os.register_at_fork(before=stop_helper)
print(report_of(lambda pieces: pieces < 3 or threading.Event().wait(), timeout=2))
""").communicate()
    assert "timeout" in output and "thread of the test's own process" not in output, errors


def test_a_kernel_that_needs_the_tests_threads_gets_them_and_its_context(pool, capsys):
    setting = ContextVar("setting")
    setting.set(1)
    check(lambda pieces: pieces < 3 or pool.submit(int, setting.get()).result())
    output = capsys.readouterr().out
    assert "all conformed" in output and "thread of the test's own process" in output
    assert "refused" in report_of(lambda pieces: 1 / pool.submit(int, pieces < 3).result())


def test_a_deadlock_on_a_late_call_is_not_taken_for_a_missing_thread(pool):
    calls, test_is_over = count(1), threading.Event()
    try:
        assert "timeout" in report_of(lambda _: next(calls) < 40 or test_is_over.wait(), timeout=2)
    finally:
        test_is_over.set()


@only_on_linux
def test_a_kernel_stays_in_its_fork_after_openmp_has_run():
    source = """
        int team(void) {
            int size = 0;
            #pragma omp parallel num_threads(2) reduction(+ : size)
            size++;
            return size;
        }
    """
    team, calls = ctypes.CDLL(compiled("team.so", source, "-fopenmp")).team, []
    assert team() == 2
    check(lambda _: calls.append(team()))
    assert calls == [] and team() == 2


@only_on_linux
def test_a_kernel_is_not_forked_once_cuda_has_started():
    source = """
        #include <unistd.h>
        static int owner;
        void cuInit(void) { if (!owner) owner = getpid(); }
        int cuDeviceGetCount(int *count) { return owner == getpid() ? 0 : 3; }
    """
    driver = compiled("libcuda.so.1", source, "-Wl,-soname,libcuda.so.1")
    output, _ = script(f"""
driver, calls = ctypes.CDLL({driver!r}), []
check(calls.append)
print("calls here:", len(calls))
driver.cuInit()
check(lambda _: driver.cuDeviceGetCount(None) == 0 or 1 / 0)
""").communicate()
    assert "calls here: 0" in output and output.count("all conformed") == 2


def under_way(then):
    """An endless check, whose output stays open for as long as its worker lives.

    It has judged some cases, since the next one is sent only when the last has been counted.
    """
    run = script(f"""
# A shell has its background jobs ignore it.
signal.signal(signal.SIGINT, signal.default_int_handler)
output, calls = os.dup(1), count()
def prelude(_):
    if next(calls) == 10:
        os.write(output, b"started\\n")
        {then}
check(prelude, cases=10**9, json="report.json", timeout=1000)
""")
    assert run.stdout.readline() == "started\n"
    return run


@only_on_linux
def test_the_worker_dies_with_the_test():
    with under_way("time.sleep(30); os.write(output, b'still here')") as run:
        run.kill()
        assert run.stdout.read() == ""


@only_on_linux
def test_what_the_kernel_has_started_dies_with_the_test():
    late = "['sh', '-c', 'echo started; sleep 30; echo still here']"
    with under_way(f"subprocess.run({late}, stdout=output)") as run:
        assert run.stdout.readline() == "started\n"
        run.kill()
        assert run.stdout.read() == ""


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to the test", "to its group"])
def test_an_interrupt_shows_the_report_and_is_raised(send):
    run = under_way("pass")
    send(run.pid, signal.SIGINT)
    _, errors = run.communicate()
    assert run.returncode == -signal.SIGINT
    assert "split_v" in errors.partition("\nKeyboardInterrupt")[2]


def test_an_interrupt_does_not_wait_for_a_hang_or_blame_it(folder):
    run = under_way("time.sleep(1000)")
    run.send_signal(signal.SIGINT)
    _, errors = run.communicate(timeout=100)
    report = json.loads((folder / "report.json").read_text())
    assert report["interrupted"] and not report["failures"] and report["ops"][0]["cases"]
    assert "The run was interrupted." in errors


def test_each_job_is_a_fork_that_knows_its_number(monkeypatch, folder):
    right = kernel

    def signing(value, sizes, axis):
        (folder / f"job-{os.environ['JAGCHECK_JOB']}").touch()
        while len(list(folder.glob("job-*"))) < 2:
            time.sleep(0.01)
        return right(value, sizes, axis)

    monkeypatch.setitem(globals(), "kernel", signing)
    adapter.check(cases=20, small=True, jobs=2)
    assert sorted(it.name for it in folder.glob("job-*")) == ["job-0", "job-1"]

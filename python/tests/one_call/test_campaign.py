"""Campaigns on the default pool, and on executors that lose work."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy_kernels import crashing_cumsum, cumsum, short_cumsum

from jagcheck import campaign

ANSWERS = f"""echo '{{"name":"sh","ops":["split_v"]}}'; {sys.executable} -m jagcheck eval -"""
SOUND = {"backend": "scalar", "op": ["frame", "split_v"], "cases": 30, "small": True}


class Inline(Executor):
    """Runs each slice at once. `fate(shard)` may raise in its place."""

    def __init__(self, fate=lambda shard: None):
        self.fate, self.shards = fate, []

    def submit(self, function, /, *arguments):
        future = Future()
        self.shards.append(arguments[1])
        try:
            self.fate(arguments[1])
            future.set_result(function(*arguments))
        except (OSError, ValueError) as error:
            future.set_exception(error)
        return future


def losing(*shards):
    def fate(shard):
        if shard in shards:
            raise ConnectionError("the worker is gone")

    return Inline(fate)


def test_a_campaign_reports_what_the_command_does():
    result = campaign(**SOUND, seed=4, slices=3, folder="-kept")
    line = "check --backend scalar --op frame,split_v --cases 30 --small --seed 4"
    command = [sys.executable, "-m", "jagcheck", *line.split()]
    assert (result.status, str(result)) == (0, subprocess.check_output(command, text=True))
    assert result.report == json.loads(Path("-kept/report.json").read_text())
    assert "conformed" in Path("-kept/report.html").read_text()
    assert 'failures="0"' in Path("-kept/report.xml").read_text()


def test_a_lost_slice_is_tried_again_and_then_left_for_the_next_call():
    executor = losing("2/4")
    result = campaign(**SOUND, slices=4, folder="kept", executor=executor)
    assert executor.shards == ["1/4", "2/4", "3/4", "4/4", "2/4", "2/4"]
    assert result.status == 2 and "no report of shard 2, of 4" in str(result)
    assert "the worker is gone" in str(result)

    executor = Inline()
    result = campaign(**SOUND, slices=4, folder="kept", executor=executor)
    assert (result.status, executor.shards) == (0, ["2/4"])
    assert "3 of 4 slices were kept" in str(result) and "60 cases" in str(result)


def test_with_no_slice_the_cause_is_raised():
    class Broken(Executor):
        def submit(self, *_):
            raise BrokenExecutor

    for executor, cause in [(losing("1/1"), ConnectionError), (Broken(), BrokenExecutor)]:
        with pytest.raises(RuntimeError, match="no slice") as caught:
            campaign(**SOUND, folder="kept", executor=executor)
        assert isinstance(caught.value.__cause__, cause)


@pytest.mark.parametrize("change", [{"seed": 1}, {"cases": 31}, {"slices": 2}, {"small": False}])
def test_a_folder_serves_one_campaign(change):
    campaign(**SOUND, folder="kept", executor=Inline())
    with pytest.raises(ValueError, match=f"differs in {min(change)}"):
        campaign(**{**SOUND, **change}, folder="kept")
    assert Path("kept/slices/1.json").exists() and Path("kept/report.json").exists()


def test_slices_of_a_kernel_that_has_changed_do_not_count(monkeypatch):
    source = Path("changing.py")
    source.write_text(Path(sys.modules[cumsum.__module__].__file__).read_text())
    monkeypatch.syspath_prepend(Path.cwd())
    kernel = __import__("changing").cumsum
    assert campaign(kernel, "row_cumsum", cases=4, folder="kept").status == 0
    source.write_text(source.read_text().replace("float64", "float16"))
    with pytest.raises(ValueError, match="differs in the kernel's source"):
        campaign(kernel, "row_cumsum", cases=4, folder="kept")


def test_the_pool_takes_a_closure_and_its_values_count_as_source():
    def run(factor):
        kernel = lambda values, offsets: cumsum(values, offsets) * factor
        return campaign(kernel, "row_cumsum", cases=4, slices=2, folder="kept")

    assert run(1).status == 0 and "2 of 2 slices were kept" in str(run(1))
    with pytest.raises(ValueError, match="differs in the kernel's source"):
        run(2)


def test_each_process_of_the_pool_has_its_number():
    meet = "touch job-$JAGCHECK_JOB; until [ -e job-0 -a -e job-1 ]; do sleep 0.01; done"
    result = campaign(command=f"{meet}; {ANSWERS}", cases=8, slices=4, jobs=2, folder="kept")
    assert result.status == 0 and len(list(Path().glob("job-*"))) == 2


def suicidal_cumsum(values, offsets):
    if not Path("has died").exists():
        Path("has died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return cumsum(values, offsets)


def test_the_pool_outlives_a_process():
    result = campaign(
        suicidal_cumsum, "row_cumsum", cases=16, slices=4, isolate=False, folder="kept"
    )
    assert Path("has died").exists() and result.status == 0 and "16 cases" in str(result)


SCRIPT = """
import os, sys
sys.path.append({folder!r})
import jagcheck, numpy_kernels
from jagcheck.testing._frameworks.numpy import NumPy

NumPy.can_fork = False
# Without the limit, a relapse would start processes until the machine had no more.
os.environ["DEPTH"] = os.getenv("DEPTH", "") + "."
assert len(os.environ["DEPTH"]) < 3

def kernel(values, offsets):
    return numpy_kernels.cumsum(values, offsets)

if {condition}:
    print(jagcheck.campaign(kernel, "row_cumsum", cases=4, isolate=False, folder="kept"))
"""


@pytest.mark.parametrize(
    ("condition", "status", "words"),
    [('__name__ == "__main__"', 0, "all conformed"), ("True", 1, "must call campaign under")],
)
def test_a_spawned_pool_finds_the_kernel_of_a_script_with_a_guard(condition, status, words):
    Path("main.py").write_text(
        SCRIPT.format(folder=str(Path(__file__).parent), condition=condition)
    )
    done = subprocess.run([sys.executable, "main.py"], capture_output=True, text=True, check=False)
    assert done.returncode == status and words in done.stdout + done.stderr, done.stderr


def test_an_interrupt_ends_the_pool_and_leaves_no_files(monkeypatch):
    coordinator, scratch = os.getpid(), Path("scratch").absolute()
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def interrupting(values, offsets):
        Path("pid").write_text(str(os.getpid()))
        os.kill(coordinator, signal.SIGUSR2)
        signal.pause()

    earlier = signal.signal(signal.SIGUSR2, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            campaign(interrupting, "row_cumsum", cases=4, isolate=False, folder="kept")
    finally:
        signal.signal(signal.SIGUSR2, earlier)
    assert not any(scratch.iterdir())
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


@pytest.mark.parametrize("kernel", [short_cumsum, crashing_cumsum])
def test_a_kernel_has_the_same_failures_in_any_slices(kernel, run_script):
    keywords = {"cases": 120, "dtypes": ["float32"], "inner": [()]}
    whole = campaign(kernel, "row_cumsum", **keywords, slices=1, folder="whole")
    with ThreadPoolExecutor(2) as threads:
        cut = campaign(kernel, "row_cumsum", **keywords, slices=5, folder="cut", executor=threads)
    assert whole.status == cut.status == 1 and whole.report["ops"] == cut.report["ops"]
    assert str(whole).replace("whole/", "cut/") == str(cut)
    result = run_script(cut.report["failures"][0]["script"]["file"])
    assert result.returncode != 0 and "ModuleNotFoundError" not in result.stderr


@pytest.mark.parametrize(
    ("keywords", "kind", "cause"),
    [
        ({"cases": 0}, ValueError, "cases must be"),
        ({"slices": 1.5}, ValueError, "slices must be"),
        ({"executor": 4}, TypeError, "must be an Executor"),
        ({"executor": Inline(), "jobs": 2}, TypeError, "cannot go with executor"),
        ({"time": 60}, TypeError, "takes no time"),
        ({"smal": True}, ValueError, "--smal"),
        ({"command": "exit 3"}, ValueError, "did not say hello"),
        ({"kernel": cumsum, "op": "row_cumsum", "small": True}, TypeError, "no keyword 'small'"),
        ({"kernel": cumsum, "op": "cumsum"}, ValueError, "there is no op"),
    ],
)
def test_a_mistake_is_named(keywords, kind, cause):
    with pytest.raises(kind, match=cause):
        campaign(**{"cases": 4, "folder": "kept", **keywords})

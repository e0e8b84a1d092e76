import itertools
import json
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from jagcheck.testing import _request
from jagcheck.testing._frameworks.numpy import NumPy


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the cases that another has saved."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def interruptible():
    """A shell has its background jobs ignore the signal that some tests send."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(params=["fork", "new interpreter"])
def either_worker(request, monkeypatch):
    monkeypatch.setattr(NumPy, "can_fork", request.param == "fork")


@pytest.fixture
def default_seconds(monkeypatch):
    """Sets the default times, which would have a test wait for minutes."""

    def set_times(**times):
        for name, seconds in times.items():
            monkeypatch.setitem(_request.DEFAULT_SECONDS, name, seconds)

    return set_times


@pytest.fixture
def saved_lengths():
    """The rows' lengths on each ragged axis, in a failure's saved case."""

    def lengths(failure):
        case = json.loads(failure.saved.read_text("utf-8").splitlines()[-1])["args"]
        offsets = (it for name, it in case.items() if name.endswith("offsets"))
        of_built_in = [[end - start for start, end in itertools.pairwise(it)] for it in offsets]
        return of_built_in or list(case["lengths"].values())

    return lengths


@pytest.fixture
def run_pytest():
    """Runs pytest on a test file with this text, which can import the kernels of this folder."""

    def run(text, *flags):
        Path("test_it.py").write_text(
            f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n{textwrap.dedent(text)}"
        )
        command = [sys.executable, "-m", "pytest", "test_it.py", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)

    return run


@pytest.fixture
def run_script():
    """Runs a failure's script. Unless it needs the simulator, it cannot import jagcheck."""

    def run(script):
        is_simulated = "import simulate\n" in Path(script).read_text("utf-8")
        blocked = "" if is_simulated else "sys.modules['jagcheck'] = None; "
        command = [sys.executable, "-c", f"import runpy, sys; {blocked}runpy.run_path(sys.argv[1])"]
        return subprocess.run([*command, script], capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def require_shown(run_script):
    """Requires a failure's script to fail in the way that its symptom says."""

    def require(failure):
        result = run_script(failure.script)
        sign = {
            "out_of_bounds": "Segmentation fault",
            "crash": "Fatal Python error",
            "timeout": "Timeout (",
            "refused": "Traceback",
        }.get(failure.symptom, "\nAssertionError: ")
        if "\n  in program " in failure.detail or failure.symptom == "refused_launch":
            # The script's own copy of the kernel has other lines.
            is_about_inputs = "it wrote to " in failure.detail or "between the" in failure.detail
            sign = (
                "it wrote to"
                if is_about_inputs
                else f"KernelFault: {failure.detail.splitlines()[0]}"
            )
        assert result.returncode != 0 and sign in result.stderr, result.stderr

    return require

import os
import subprocess
import sys

import pytest

from jagcheck.testing._frameworks.numpy import NumPy

# Triton reads it as it is imported.
os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the cases that another has saved."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["fork", "new interpreter"])
def either_worker(request, monkeypatch):
    monkeypatch.setattr(NumPy, "can_fork", request.param == "fork")


@pytest.fixture
def run_script():
    """Runs a failure's script where jagcheck cannot be imported."""

    def run(script):
        program = "import runpy, sys; sys.modules['jagcheck'] = None; runpy.run_path(sys.argv[1])"
        environment = {name: it for name, it in os.environ.items() if name != "TRITON_INTERPRET"}
        command = [sys.executable, "-c", program, script]
        return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)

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
        assert result.returncode != 0 and sign in result.stderr, result.stderr

    return require

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data, which is not part of the project."""
    folder = Path(os.environ.get("JAGCHECK_DATA", Path(__file__).parents[3] / "shared/data"))
    if not folder.exists():
        pytest.skip(f"{folder} is absent")
    return folder


@pytest.fixture(scope="session")
def tokens(data):
    lines = (data / "python_docs_tokens.jsonl").read_text().splitlines()
    return [json.loads(line)["paragraphs"] for line in lines]


@pytest.fixture(scope="session")
def on_the_stand_in(tmp_path_factory):
    """Runs a file of tests in a process whose CUDA driver runs kernels on the CPU."""
    folder, tests = tmp_path_factory.mktemp("driver"), Path(__file__).parent
    source = tests.parents[1] / "optimized/cuda/host/stand_in_driver.cpp"
    flags = ["-std=c++17", "-w", "-shared", "-fPIC", "-fno-strict-aliasing"]
    subprocess.run(["c++", *flags, source, "-o", folder / "libcuda.so"], check=True)

    def run(name):
        command = [sys.executable, "-m", "pytest", "--quiet", tests / "stand_in" / name]
        environment = os.environ | {"LD_LIBRARY_PATH": str(folder)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr

    return run

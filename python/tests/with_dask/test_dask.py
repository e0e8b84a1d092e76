"""A campaign on a real Dask cluster, which loses a worker, reports what one process does."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("distributed")

HERE = Path(__file__).parent
REPOSITORY = HERE.parents[2]


@pytest.fixture
def python(tmp_path):
    """Runs Python in a folder of its own, where it can use no address but the loopback."""
    refused = tmp_path / "refused"
    folders = [HERE / "loopback_only", HERE.parent / "one_call", os.environ.get("PYTHONPATH")]
    paths = os.pathsep.join(map(str, filter(None, folders)))
    environment = os.environ | {"PYTHONPATH": paths, "REFUSED_ADDRESSES": str(refused)}

    def run(*words):
        command = [sys.executable, *words]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert not refused.exists(), refused.read_text()
        assert "failure" in done.stdout, done.stderr
        return done.stdout

    return run


def test_a_library(python, tmp_path):
    source, include = REPOSITORY / "examples/tutorial/buggy.c", REPOSITORY / "include"
    flags = ["-shared", "-fPIC", "-I", include, "-o", tmp_path / "buggy.so"]
    subprocess.run(["cc", source, *flags], check=True)
    keywords = {
        "library": "./buggy.so",
        "cases": 240,
        "small": True,
        "slices": 12,
        "folder": "kept",
    }
    on_cluster = python(HERE / "cluster.py", json.dumps(keywords))
    line = "-m jagcheck check --library ./buggy.so --cases 240 --small --seed 0 --out kept/failures"
    assert on_cluster == python(*line.split()) and on_cluster.endswith(": 2 failures.\n")


def test_a_kernel_in_python(python):
    keywords = {"op": "row_cumsum", "cases": 240, "dtypes": ["float32"], "inner": [[]]}
    for_cluster = {**keywords, "kernel": "short_cumsum", "slices": 12, "folder": "kept"}
    on_cluster = python(HERE / "cluster.py", json.dumps(for_cluster))
    call = f"jagcheck.campaign(numpy_kernels.short_cumsum, **{keywords}, slices=1, folder='one')"
    alone = python("-c", f"import jagcheck, numpy_kernels; print({call}, end='')")
    assert on_cluster == alone.replace("one/", "kept/")

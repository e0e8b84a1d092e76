"""The examples pass, and the tutorial's kernel does what its page and the README say."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
TUTORIAL = ROOT / "examples/tutorial"

pytestmark = pytest.mark.skipif(
    not (find_spec("triton") and find_spec("jax")), reason="they need Triton and JAX"
)


def pytest_on(*paths):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *paths]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def require_quoted(block, output):
    lines = [it.strip() for it in block.splitlines() if not it.startswith("$")]
    parts = [part.strip() for line in lines for part in line.split("…")]
    assert [it for it in parts if it not in output] == [], output


def apply(diff, name):
    old, new = (line[1:] for line in diff.splitlines())
    Path(name).write_text(Path(name).read_text().replace(old, new))


def test_the_examples_pass():
    names = ["test_attention.py", "test_conv.py", "test_jax.py"]
    result = pytest_on(*(ROOT / "examples/python" / it for it in names))
    assert "3 passed" in result.stdout, result.stdout


def test_the_tutorial_goes_as_its_page_says():
    for name in ("buggy.py", "test_triton.py", "racy.py", "test_race.py"):
        shutil.copy(TUTORIAL / name, name)
    reports, fixes = blocks("docs/tutorial.md", "text"), blocks("docs/tutorial.md", "diff")
    require_quoted(blocks("README.md", "console")[0], pytest_on("test_triton.py").stdout)
    for report, fix in zip(reports[:2], fixes[:2], strict=True):
        require_quoted(report, pytest_on("test_triton.py").stdout)
        apply(fix, "buggy.py")
    fixed = (TUTORIAL / "fixed.py").read_text()
    assert Path("buggy.py").read_text().splitlines()[1:] == fixed.splitlines()[1:]
    assert "1 passed" in pytest_on("test_triton.py").stdout

    require_quoted(reports[3], pytest_on("test_race.py").stdout)
    apply(fixes[2], "racy.py")
    require_quoted(reports[4], pytest_on("test_race.py", "-s").stdout)


def test_the_pages_quote_the_examples():
    sources = "".join(it.read_text() for it in ROOT.glob("examples/*/*.py"))
    quoted = [*blocks("docs/tutorial.md", "python"), *blocks("README.md", "python")[:2]]
    lines = [line for block in quoted for line in block.splitlines()]
    assert len(quoted) == 5 and [it for it in lines if it not in sources] == []

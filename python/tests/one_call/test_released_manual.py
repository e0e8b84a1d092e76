"""Programs that follow the released manual still work, and cases that the release saved still open."""

import doctest
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import jagcheck
from jagcheck.testing import Nonconformance, check

torch, _ = pytest.importorskip("torch"), pytest.importorskip("datasets")

from regressed_kernels import CHECKS

TESTS = Path(__file__).parents[3] / "conformance/tests"
MANUAL = TESTS / "release/manual/python.md"
*PROGRAMS, PROTOCOL = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)


def softmax(values, offsets):
    rows = values.float().split(offsets.diff().tolist())
    return torch.cat([row.softmax(0) for row in rows]).to(values.dtype)


def my_conv(x, w, offsets):
    def conv(row):
        padded = torch.nn.functional.pad(row, (0, 0, 3, 0))
        return sum(padded[tap : tap + len(row)] * taps[tap] for tap in range(4))

    taps = w.float()
    return torch.cat([conv(row) for row in x.float().split(offsets.diff().tolist())]).to(x.dtype)


def test_the_sessions_give_what_they_gave():
    result = doctest.testfile(str(MANUAL), module_relative=False)
    assert result.attempted > 30 and result.failed == 0


@pytest.mark.parametrize("program", PROGRAMS, ids=map(str, range(len(PROGRAMS))))
def test_each_program_runs(program, default_seconds):
    default_seconds(budget=0.2)
    # What the manual leaves to its reader.
    names = {"softmax": softmax, "my_softmax": softmax, "my_conv": my_conv}
    names |= {"kernel": lambda values, offsets: jagcheck.row_softmax(values, offsets)}
    names |= {"jagcheck": jagcheck, "torch": torch, "check": check}
    exec(program, names)  # noqa: S102 - it is the project's own file.
    for name in list(names):
        if name.startswith("test_"):
            names[name]()


def test_the_program_of_the_protocol_conforms():
    Path("mine.py").write_text(PROTOCOL)
    flags = ["--command", shlex.join([sys.executable, "mine.py"]), "--cases=50"]
    subprocess.run([sys.executable, "-m", "jagcheck", "check", *flags], check=True)


@pytest.mark.parametrize(
    ("kernel", "op", "keywords"), CHECKS, ids=[it[0].__name__ for it in CHECKS]
)
def test_a_saved_case_is_tried_first_and_whole(kernel, op, keywords):
    shutil.copytree(TESTS / "regressions/check", "out")
    [file] = Path("out", kernel.__name__).iterdir()
    saved = json.loads(file.read_text())
    with pytest.raises(Nonconformance) as caught:
        check(kernel, op, out="out", seed=1, cases=1, **keywords)
    case = json.loads(caught.value.report.failure.saved.read_text())
    assert case["id"] == saved["id"] and saved["args"].items() <= case["args"].items()

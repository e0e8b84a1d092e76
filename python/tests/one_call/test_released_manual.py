"""Programs that follow the released manual still work, and cases that the release saved still open."""

import doctest
import json
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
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
    assert case["id"] == saved["id"]
    old, new = saved["args"], case["args"]
    if isinstance(op, str):
        # A built-in op's case now has each argument by name, and offsets in place of lengths.
        offsets = [value for name, value in new.items() if name.endswith("offsets")]
        lengths = [[end - start for start, end in pairwise(it)] for it in offsets]
        assert all(it in lengths for it in old["lengths"].values())
        kept = {name: old[name] for name in ("index_dtype", "layouts", "spare_rows") if old[name]}
        old = old["tensors"] | old["options"] | kept
    assert old.items() <= new.items()


@pytest.mark.parametrize(
    ("kernel", "op", "keywords"),
    [it for it in CHECKS if isinstance(it[1], str)],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_command_replays_a_failure_of_a_built_in_op(kernel, op, keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, op, **keywords)
    replay = [sys.executable, "-m", "jagcheck", "replay", "--backend=scalar"]
    subprocess.run([*replay, caught.value.report.failure.saved], check=True)

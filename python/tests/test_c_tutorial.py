"""The tutorial's kernels do what its page says."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/c-tutorial.md").read_text()
CHECK = ["check", "--library", "pad.so", "--seed", "0", "--cases", "100"]


def build(kernel, folder):
    source = ROOT / "examples/tutorial" / kernel
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT / 'include'}", source, "-o", folder / "pad.so"]
    subprocess.run(command, check=True)


def jagcheck(words, folder):
    command = [sys.executable, "-m", "jagcheck", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def symptoms(report):
    return set(re.findall(r"^FAILED ragged_to_dense on pad: ([a-z ]+[a-z])", report, re.MULTILINE))


def test_the_buggy_kernel_fails_and_the_fixed_one_passes(tmp_path):
    assert f"jagcheck {' '.join(CHECK)}\n" in PAGE
    build("buggy.c", tmp_path)
    buggy = jagcheck(CHECK, tmp_path)
    assert buggy.returncode == 1, buggy.stdout + buggy.stderr
    assert symptoms(buggy.stdout) == symptoms(PAGE) == {"wrong value", "out of bounds"}

    build("fixed.c", tmp_path)
    for words in (["replay", "--library", "pad.so", "jagcheck-failures"], CHECK):
        fixed = jagcheck(words, tmp_path)
        assert fixed.returncode == 0, fixed.stdout + fixed.stderr


def test_the_page_quotes_the_buggy_kernel():
    source = (ROOT / "examples/tutorial/buggy.c").read_text()
    blocks = re.findall(r"```c\n(.*?)```", PAGE, re.DOTALL)
    assert blocks and [block for block in blocks if block not in source] == []

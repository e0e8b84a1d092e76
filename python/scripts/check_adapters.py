"""Installs real systems into this Python environment, and checks them through their adapters.

The environment must be active, and have jagcheck. Other flags go to `jagcheck check`.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

TORCH = ["torch==2.14.1", "ml_dtypes"]

# For each target: the adapter with its arguments, and the arguments of each `pip install`.
TARGETS = {
    "tensorflow": (
        ["tensorflow"],
        [["tensorflow-cpu==2.22.0"], ["--no-deps", "tensorflow-gan==2.1.0"]],
    ),
    "torch-jagged": (["torch", "jagged"], [TORCH]),
    "torch-strided": (["torch", "strided"], [TORCH]),
    "fbgemm": (["fbgemm"], [[*TORCH, "fbgemm-gpu-cpu==1.9.0"]]),
    "awkward": (["awkward"], [["awkward==2.15.1"]]),
    "onnx": (["onnx"], [["onnx==1.24.0"]]),
}


def differences_still_show(target: str, flags: list[str]) -> bool:
    """Whether each stored case fails and is excused, and each excuse has such a case."""
    cases = files("jagcheck.adapters") / "differences" / f"{target}.jsonl"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        if subprocess.call(["jagcheck", "replay", str(cases), f"--json={path}", *flags]) != 0:
            return False
        report = json.loads(path.read_text(encoding="utf-8"))
    are_excused = all(op["tallies"][0]["excused"] == op["cases"] for op in report["ops"])
    return are_excused and not report["stale_expectations"]


def is_as_documented(target: str, check_flags: list[str]) -> bool:
    (adapter, *arguments), installs = TARGETS[target]
    for requirements in installs:
        subprocess.check_call([sys.executable, "-m", "pip", "install", "--quiet", *requirements])
    command = shlex.join([sys.executable, "-m", f"jagcheck.adapters.{adapter}", *arguments])
    excuses = files("jagcheck.adapters") / "expected" / f"{target}.jsonl"
    flags = [f"--command={command}", f"--expected-failures={excuses}", "--start-timeout=300"]
    still_show = not excuses.read_bytes() or differences_still_show(target, flags)
    return subprocess.call(["jagcheck", "check", *flags, *check_flags]) == 0 and still_show


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--target", action="append", choices=TARGETS, help="by default all")
    arguments, check_flags = parser.parse_known_args()
    changed = [it for it in arguments.target or TARGETS if not is_as_documented(it, check_flags)]
    if changed:
        sys.exit(f"Not as docs/conformance.md has it: {', '.join(changed)}")


if __name__ == "__main__":
    main()

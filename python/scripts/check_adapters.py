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

TENSORFLOW = ["tensorflow-cpu==2.22.0"]
TORCH = ["torch==2.14.1", "ml_dtypes"]
FBGEMM = [*TORCH, "fbgemm-gpu-cpu==1.9.0"]
AWKWARD = ["awkward==2.15.1"]
JAX = ["jax==0.10.2"]

# For each target: the adapter with its arguments, and the arguments of each `pip install`.
STRUCTURE = {
    "tensorflow": (["tensorflow"], [TENSORFLOW, ["--no-deps", "tensorflow-gan==2.1.0"]]),
    "torch-jagged": (["torch", "jagged"], [TORCH]),
    "torch-strided": (["torch", "strided"], [TORCH]),
    "fbgemm": (["fbgemm"], [FBGEMM]),
    "awkward": (["awkward"], [AWKWARD]),
    "onnx": (["onnx"], [["onnx==1.24.0"]]),
}
ARITHMETIC = {
    name: (["arithmetic", name], [requirements])
    for name, requirements in [
        ("torch-segment-reduce", TORCH),
        ("torch-embedding-bag", TORCH),
        ("torch-nested", TORCH),
        ("torch-grouped-mm", TORCH),
        ("torch-attention", TORCH),
        ("fbgemm-jagged", FBGEMM),
        ("fbgemm-segment-sum", FBGEMM),
        ("tensorflow-segment", TENSORFLOW),
        ("tensorflow-ragged", TENSORFLOW),
        ("jax-segment", JAX),
        ("jax-ragged-dot", JAX),
        ("jax-attention", JAX),
        ("awkward-reducers", AWKWARD),
    ]
}
TARGETS = STRUCTURE | ARITHMETIC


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
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--target", action="append", choices=TARGETS, help="by default all but those of arithmetic"
    )
    which.add_argument("--arithmetic", action="store_true", help="all the targets of arithmetic")
    arguments, check_flags = parser.parse_known_args()
    targets = arguments.target or (ARITHMETIC if arguments.arithmetic else STRUCTURE)
    changed = [it for it in targets if not is_as_documented(it, check_flags)]
    if changed:
        sys.exit(f"Not as docs/conformance.md has it: {', '.join(changed)}")


if __name__ == "__main__":
    main()

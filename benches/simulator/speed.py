"""Times the simulator, Triton's interpreter and ttsem, and prints the ratios. `run` installs them."""

import json
import math
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

LAUNCHES = str(Path(__file__).with_name("launches.py"))
FOLDERS = [
    Path(__file__).parents[2] / it
    for it in ("benches/simulator", "benches/field", "examples/tutorial")
]
DEFAULT_CHECK = """
import json, fixed, jagcheck.testing
report = jagcheck.testing.check(fixed.softmax, "row_softmax", framework="torch", inner=[()], out=None)
print(json.dumps({"name": "check", "cases": report.cases, "time": report.seconds}))
"""


def measure(*arguments: str, **variables: str) -> list[dict[str, Any]]:
    # ttsem runs a script without putting its folder on the path.
    path = os.pathsep.join([*map(str, FOLDERS), *sys.path])
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": path} | variables
    output = subprocess.check_output([sys.executable, *arguments], env=environment, text=True)
    return [json.loads(line) for line in output.splitlines() if line.startswith('{"name"')]


def main() -> None:
    simulator = measure(LAUNCHES, "--simulate")
    peers = [measure(LAUNCHES, TRITON_INTERPRET="1"), measure("-m", "ttsem.sanitize", LAUNCHES)]
    print("| One launch | Simulator, ms | Interpreter, times as long | ttsem, times as long |")
    print("|---|--:|--:|--:|")
    for own, *others in zip(simulator, *peers, strict=True):
        if not all(math.isclose(own["norm"], it["norm"], rel_tol=1e-3) for it in others):
            sys.exit(f"the results differ: {[own, *others]}")
        ratios = " | ".join(f"{it['time'] / own['time']:.0f}" for it in others)
        print(f"| {own['name']} | {1000 * own['time']:.2f} | {ratios} |")

    check = partial(measure, "-c", DEFAULT_CHECK)
    check()  # It fills Triton's cache.
    print("\nA default check of the tutorial's kernel:")
    for name, (run,) in {"simulator": check(), "interpreter": check(TRITON_INTERPRET="1")}.items():
        print(f"  {run['cases']:,} cases in {run['time']:.0f} s in the {name}")


if __name__ == "__main__":
    main()

"""Times launches in the simulator, in Triton's interpreter and in ttsem, and prints the ratios.

It needs jagcheck, torch, triton 3.8 and ttsem 0.1.0, which installs with --ignore-requires-python.
"""

import json
import math
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

LAUNCHES = str(Path(__file__).with_name("launches.py"))


def measure(*arguments: str, **variables: str) -> list[dict[str, Any]]:
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | variables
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


if __name__ == "__main__":
    main()

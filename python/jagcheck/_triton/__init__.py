"""Triton's kernels on a CPU: in the simulator, or in Triton's own interpreter.

This is the only code that knows Triton, which is no dependency. It rests on private names.
"""

import sys


def is_loaded() -> bool:
    return "triton" in sys.modules

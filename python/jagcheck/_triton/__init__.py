"""Triton's kernels on a CPU: in the simulator, or in Triton's own interpreter.

This is the only code that knows Triton, which is no dependency. It rests on private names.
"""

import sys


def is_loaded() -> bool:
    return "triton" in sys.modules


def constant_named(value: object) -> str | None:
    """The name in `triton.language` of a dtype, or of another of its constants."""
    if not type(value).__module__.startswith("triton.language."):
        return None
    return next(
        (name for name, it in vars(sys.modules["triton.language"]).items() if it is value), None
    )

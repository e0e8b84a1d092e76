"""JAX, with 64-bit dtypes, on the CPU."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ...adapter import Array

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")


def run(function: Callable[..., Any], *arrays: Array) -> Array:
    """Compiles the function as a whole, which is quicker than a step at a time, and calls it."""
    return np.asarray(jax.jit(function)(*arrays))

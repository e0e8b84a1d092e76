"""What is particular to JAX. Each test has a process of its own, since JAX spoils later forks."""

import subprocess
import sys
from pathlib import Path

import pytest

if not any(Path(it, "jax").is_dir() for it in sys.path):
    pytest.skip("JAX is not installed", allow_module_level=True)

PROGRAM = """
import jax
import jax.numpy as jnp
from jagcheck.testing import Op, Packed, check

@jax.custom_vjp
def square(x):
    return x * x

square.defvjp(lambda x: (x * x, x), lambda x, upstream: (upstream * x,))
SQUARE = Op({"x": Packed("n")}, Packed("n"), lambda x: x**2)

def shifted(x):
    return jnp.roll(x * x, 1)
"""


def output_of(call):
    Path("program.py").write_text(PROGRAM + call)
    command = [sys.executable, "program.py"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stderr


def test_a_wrong_gradient_is_found_and_shown_again(run_script):
    output = output_of("check(square, SQUARE, framework='jax', gradients=True, cases=5)")
    assert (
        "wrong gradient\n  in the gradient of x, cell [0] is 1.0, but must be from 1.99" in output
    )
    assert "the cell is 1.0" in run_script(next(Path().glob("*/*/*.py"))).stderr


def test_a_worker_is_a_new_interpreter():
    output = output_of("check(shifted, SQUARE, framework='jax', isolate=True, cases=5)")
    assert "FAILED own_op on shifted: wrong value" in output


def test_float64_needs_its_setting():
    output = output_of("check(square, SQUARE, framework='jax', dtypes=[jnp.float64])")
    assert "ValueError: JAX has no float64 until jax_enable_x64 is set" in output

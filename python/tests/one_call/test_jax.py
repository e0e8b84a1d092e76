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


def test_a_pool_may_be_read_but_not_updated():
    output = output_of("""
from jagcheck.testing import Paged

storage = {"x": Paged(size=[4])}
check(lambda x, slots: square(x.reshape(-1)[slots]), SQUARE, framework="jax", storage=storage, cases=4)
check(square, Op(SQUARE.arguments, (), updates=["x"]), framework="jax")
""")
    assert "ValueError: this framework's arrays cannot change" in output


def test_float64_needs_its_setting():
    output = output_of("check(square, SQUARE, framework='jax', dtypes=[jnp.float64])")
    assert "ValueError: JAX has no float64 until jax_enable_x64 is set" in output


def test_a_device_keeps_its_index_in_a_worker_and_in_a_script(run_script):
    output = output_of("""
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_default_matmul_precision", "highest")

def wrong_on_the_second(x):
    return x * x + min(it.id for it in (x.device, jnp.zeros(1).device))

check(wrong_on_the_second, SQUARE, framework="jax", device="cpu:0", cases=2)
check(wrong_on_the_second, SQUARE, framework="jax", device=jax.devices()[1], cases=2, isolate=True)
""")
    assert "FAILED own_op on wrong_on_the_second: wrong value" in output
    script = next(Path().glob("*/*/*.py"))
    assert "AssertionError: the cell is" in run_script(script).stderr
    assert "'jax_default_matmul_precision', 'highest'" in script.read_text()


def test_the_rules_of_a_device():
    output = output_of("""
import pytest
from jagcheck._native import Traps
from jagcheck.testing import Unsupported
from jagcheck.testing._frameworks import framework_named

absent = framework_named("jax", "gpu:99")
assert absent.device == "gpu:99" and absent.device_fault() is None
assert absent.environment()["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
assert not jax._src.xla_bridge.backends_are_initialized()
for framework in (absent, framework_named("jax", "cpu:99")):
    with pytest.raises(ValueError, match="JAX cannot use the device"):
        framework.require_device()

framework = framework_named("jax", "cpu")
framework.adopt(framework.settings() | {"jax_default_matmul_precision": "tensorfloat32"})
assert jax.config.jax_default_matmul_precision == "tensorfloat32"
assert framework.device_fault() is None

def lost(*arguments):
    raise jax.errors.JaxRuntimeError("INTERNAL: CUDA_ERROR_ILLEGAL_ADDRESS")

jax.device_put, traps = lost, Traps()
assert "ILLEGAL_ADDRESS" in framework.device_fault()
form = {"buffer": 0, "dtype": "float32", "shape": [1], "strides": [1], "offset": 0}
with pytest.raises(Unsupported, match="could not be placed: .*ILLEGAL_ADDRESS"):
    framework.trapped(pytest.fail, [form], [traps.guarded_copy("x", ("float32", [1], bytes(4)), False)[0]], traps)
raise SystemExit("all held")
""")
    assert output.endswith("all held\n"), output

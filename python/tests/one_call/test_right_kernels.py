"""No false alarm, forward or backward, with a reference or without."""

import os

import pytest

from jagcheck.testing import Op, check

pytest.importorskip("torch")

from right_kernels import BUILT_IN, OWN

CASES = int(os.environ.get("JAGCHECK_CASES", "20"))
BARE = {f"bare {name}": (it, Op(op.arguments, op.returns)) for name, (it, op) in OWN.items()}
KERNELS = BUILT_IN | OWN | BARE


@pytest.mark.parametrize("name", KERNELS)
def test_a_right_kernel_and_its_gradients_conform(name):
    assert check(*KERNELS[name], framework="torch", gradients=True, cases=CASES).cases == CASES


def test_a_mean_of_one_term_at_a_time_may_drift_on_a_long_constant_row():
    scope = {"lengths": (800, 900), "only": {"d": [2]}, "dtypes": ["float32"]}
    assert check(*OWN["norm"], framework="torch", cases=30, **scope).classes["broadcast"] > 0

"""What an op allocates has the traps, however the op was registered."""

import importlib.util
import sys
from pathlib import Path

import pytest

from jagcheck.testing import Nonconformance, Op, Packed, check

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

COPY = Op({"x": Packed("n")}, Packed("n"), lambda x: x)
KEYS = ["CPU", "CompositeExplicitAutograd", "CompositeImplicitAutograd"]

# A module of its own, which a script can import.
OPS = f"""
import ctypes
import torch, triton, triton.language as tl

def copy(x: torch.Tensor, most: int, beyond: int) -> torch.Tensor:
    out = torch.empty(x.shape, dtype=x.dtype)
    out[:most] = x[:most]
    if len(x):
        ctypes.memset(out.data_ptr() + out.nbytes, 0, beyond)
    return out

library = torch.library.Library("registered", "DEF")
for key in {KEYS}:
    for way in ("method", "decorator"):
        library.define(f"{{way}}_{{key}}(Tensor x, int most, int beyond) -> Tensor")
    library.impl(f"method_{{key}}", copy, key)
    torch.library.impl(f"registered::decorator_{{key}}", key)(copy)

library.define("nested(Tensor[] xs, int most, int beyond) -> Tensor")
library.impl("nested", lambda xs, *rest: torch.ops.registered.method_CompositeImplicitAutograd(xs[0], *rest), "CPU")
library.define("factory(int count) -> Tensor")
library.impl("factory", lambda count: torch.empty(count), "CompositeExplicitAutograd")
library.define("for_gpus(Tensor x) -> Tensor")
library.impl("for_gpus", torch.clone, "CUDA")

@triton.jit
def copy_items(x, out, count, most):
    item = tl.program_id(0)
    tl.store(out + item, tl.load(x + item, item < count), (item < count) & (item < most))

@torch.library.triton_op("registered::in_triton", mutates_args=())
def in_triton(x: torch.Tensor, most: int, beyond: int) -> torch.Tensor:
    out = x.new_empty(x.shape)
    torch.library.wrap_triton(copy_items)[(len(x),)](x.contiguous(), out, len(x), most)
    return out

def call(x, name, most=1 << 20, beyond=0):
    return getattr(torch.ops.registered, name)([x] if name == "nested" else x, most, beyond)
"""
NAMES = [f"{way}_{key}" for way in ("method", "decorator") for key in KEYS]


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    path = tmp_path_factory.mktemp("ops") / "registered_ops.py"
    path.write_text(OPS)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    yield module
    del sys.modules[path.stem]


def failure_of(kernel):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, COPY, framework="torch", cases=40, lengths=(0, 20), rows=(1, 3))
    return caught.value.report.failure


@pytest.mark.parametrize("name", [*NAMES, "nested", "in_triton"])
def test_a_right_op_passes_and_an_unwritten_cell_is_found(ops, name):
    check(lambda x: ops.call(x, name), COPY, framework="torch", cases=5, out=None)
    assert failure_of(lambda x: ops.call(x, name, most=3)).symptom == "unwritten"


@pytest.mark.parametrize(
    ("most", "beyond", "symptom"), [(3, 0, "unwritten"), (99, 1, "out_of_bounds")]
)
def test_a_script_has_the_same_traps(ops, require_shown, monkeypatch, most, beyond, symptom):
    monkeypatch.setenv("PYTHONPATH", str(Path(ops.__file__).parent), prepend=":")
    failure = failure_of(lambda x: ops.call(x, "method_CPU", most, beyond))
    assert failure.symptom == symptom
    require_shown(failure)


def test_an_op_that_takes_no_tensor(ops):
    failure = failure_of(lambda x: torch.ops.registered.factory(len(x)).to(x.dtype))
    assert "NaN" in failure.detail


def test_an_op_with_no_kernel_for_the_device_fails_as_it_would_outside(ops):
    with pytest.raises(Nonconformance, match="NotImplementedError: Could not run"):
        check(lambda x: torch.ops.registered.for_gpus(x), COPY, framework="torch", cases=1)


@pytest.mark.filterwarnings("ignore:Warning only once")
def test_a_kernel_that_replaces_one_of_pytorchs():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("sinh", torch.empty_like, "CPU")
        assert failure_of(lambda x: x.sinh()).symptom == "unwritten"
        library.impl("div.Tensor", lambda x, y: x * (1 / y), "CPU")
        check(lambda x: x / 1, COPY, framework="torch", cases=2)

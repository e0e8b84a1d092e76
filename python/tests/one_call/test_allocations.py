"""What a kernel allocates is aligned and resizable, as real memory is, and keeps its traps."""

import ctypes
from functools import partial

import numpy as np
import pytest

from jagcheck.testing import Nonconformance, Op, Packed, check

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

import triton.language as tl

COPY = Op({"x": Packed("n")}, Packed("n"), lambda x: x)


def failure_of(kernel, framework="torch", **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, COPY, framework=framework, cases=40, contiguous=True, **keywords)
    return caught.value.report.failure


def test_pytorchs_tensors_and_out_are_aligned():
    def kernel(x, out):
        made = [torch.empty_like(x), x.new_zeros(3), x.clone(), x.new_empty(0).resize_(5), out]
        assert [it.data_ptr() % 64 for it in made] == [0] * 5
        out.copy_(x)

    check(kernel, COPY, framework="torch", cases=10)


def test_numpys_arrays_and_out_are_aligned():
    def kernel(x, out):
        assert [it.ctypes.data % 16 for it in (np.empty(3, "u1"), x.copy(), out)] == [0] * 3
        out[...] = x

    check(kernel, COPY, cases=10)


def grow_storage(tensor, x):
    tensor.untyped_storage().resize_(x.nbytes)
    return tensor.as_strided(x.shape, (1,)).copy_(x)


def grow_view(tensor, x):
    view = tensor[:]
    view.resize_(len(x) + 1)[1:] = x
    return tensor.as_strided(x.shape, (1,), 1)


def free_and_regrow(tensor, x):
    tensor.untyped_storage().resize_(0)
    return grow_storage(tensor, x)


GROWTHS = {
    "resize_as_": lambda tensor, x: tensor.resize_as_(x).copy_(x),
    "out": lambda tensor, x: torch.mul(x, 1, out=tensor),
    "cat": lambda tensor, x: torch.cat([x], out=tensor),
    "set_": lambda tensor, x: tensor.set_(tensor.untyped_storage(), 0, x.shape).copy_(x),
    "storage": grow_storage,
    "view": grow_view,
    "freed": free_and_regrow,
}


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize("growth", GROWTHS)
def test_a_tensor_can_grow(growth):
    check(lambda x: GROWTHS[growth](x.new_empty(1), x), COPY, framework="torch", cases=10)


def test_a_tensor_that_grows_keeps_its_contents_and_gains_poison(require_shown):
    failure = failure_of(lambda x: x[:2].clone().resize_as_(x))
    assert failure.symptom == "unwritten" and failure.detail.startswith("cell [2] ")
    require_shown(failure)


def overrun(x, count):
    out = x.clone() if isinstance(x, torch.Tensor) else np.empty_like(x)
    address = out.data_ptr() if isinstance(x, torch.Tensor) else out.ctypes.data
    assert address % 16 == 0
    out[:] = x
    ctypes.memset(address + out.nbytes, 0, count if out.nbytes % 16 else 0)
    return out


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_a_write_to_the_padding_is_found(framework, require_shown):
    failure = failure_of(partial(overrun, count=1), framework)
    assert failure.detail.startswith("it wrote past the end of a")
    require_shown(failure)


@triton.jit
def copy_and_read(x, out, count, extra):
    item = tl.program_id(0)
    tl.store(out + item, tl.load(x + item, item < count + extra), item < count)


@pytest.mark.parametrize("is_own", [False, True])
def test_a_read_of_the_padding_is_found_in_triton(is_own, require_shown):
    def kernel(x, out):
        source = x.clone() if is_own else x
        assert source.data_ptr() % 16 == 0
        copy_and_read[(len(x) + 1,)](source, out, len(x), int(x.nbytes % 16 > 0))

    failure = failure_of(kernel)
    assert failure.detail.startswith("a stray access: it read x[") and "tl.load" in failure.detail
    require_shown(failure)


def test_a_read_of_one_byte_past_an_input_is_still_found(require_shown):
    def kernel(x):
        ctypes.string_at(x.ctypes.data + x.nbytes, int(x.nbytes % 16 > 0))
        return x

    failure = failure_of(kernel, "numpy")
    assert failure.detail.startswith("it read past the end of x, at index [1]")
    require_shown(failure)

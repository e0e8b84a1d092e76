"""An adapter's arrays have guard pages, and what it allocates is poisoned."""

import ctypes
from importlib.util import find_spec

import numpy as np
import pytest

import jagcheck
from jagcheck.adapter import Adapter


def check(kernel, **keywords):
    adapter = Adapter("mine", dtypes=["float32"], valid_only=True, **keywords)
    kernel.__name__ = "row_cumsum"
    adapter.op(kernel)
    adapter.check(cases=50, small=True, fail_fast=True)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_read_past_an_argument_is_named_unless_traps_are_off():
    def kernel(values, offsets):
        ctypes.string_at(offsets.ctypes.data + offsets.nbytes, 1)
        return jagcheck.row_cumsum(values, offsets)

    with pytest.raises(AssertionError, match=r"it read past the end of offsets, at index \[2\]"):
        check(kernel)
    check(kernel, traps=False)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_fresh_memory_is_nan(library):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed")
    empty = __import__(library).empty

    def kernel(values, offsets):
        return jagcheck.row_cumsum(values, offsets) + np.float32(0) * np.float32(empty(1)[0])

    with pytest.raises(AssertionError, match="is NaN"):
        check(kernel)


def test_the_traps_keep_the_sign_of_a_zero_that_pytorch_is_given():
    torch = pytest.importorskip("torch")

    def kernel(values, offsets):
        assert torch.constant_pad_nd(torch.ones(1), (1, 0), -0.0)[0].signbit()
        return jagcheck.row_cumsum(values, offsets)

    check(kernel)


def test_strided_arrays_come_only_when_asked_for():
    def kernel(values, offsets):
        assert offsets.flags.c_contiguous and values.flags.c_contiguous
        return jagcheck.row_cumsum(values, offsets)

    check(kernel)
    with pytest.raises(AssertionError, match="refused"):
        check(kernel, strided=True)

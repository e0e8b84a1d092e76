"""What is particular to PyTorch."""

import ctypes
from functools import partial

import pytest

from jagcheck.testing import Nonconformance, Op, Packed, bench, check, simulate

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

import right_kernels
import triton_kernels

from jagcheck.testing._frameworks.torch import Torch

COPY = Op({"x": Packed("n")}, Packed("n"), lambda x: x)
SUM = {"op": "row_reduce", "inner": [(None,)]}


def report_on(kernel, op, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, op, framework="torch", cases=40, **keywords)
    return caught.value.report


@torch.library.custom_op("jagcheck_tests::copy_of_three", mutates_args=())
def copy_of_three(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    out[:3] = x[:3]
    return out


def test_what_a_custom_op_allocates_is_poisoned(require_shown):
    failure = report_on(lambda x: copy_of_three(x), COPY).failure
    assert failure.symptom == "unwritten"
    require_shown(failure)


def test_a_kernel_may_resize_what_it_allocates():
    def kernel(x):
        return x.new_empty(1).resize_(len(x)).copy_(x)

    assert check(kernel, COPY, framework="torch", cases=10).cases == 10


def test_a_module_is_a_kernel():
    class Copy(torch.nn.Module):
        def forward(self, x):
            return x * 1

    assert check(Copy(), COPY, framework="torch", gradients=True, cases=10).cases == 10


def test_a_fork_works_after_openmp_has_run():
    torch.ones(1 << 20).exp().sum()
    kernel = lambda x: x + torch.ones(1 << 20).exp().sum() * 0
    assert check(kernel, COPY, framework="torch", isolate=True, cases=5).cases == 5


class TestOnAStandInForADevice:
    """The path for a device, with copies in the CPU's own memory."""

    @pytest.fixture(autouse=True)
    def stand_in(self, monkeypatch):
        def start(framework, device, start=Torch.__init__):
            start(framework, device)
            framework.is_on_device = True

        monkeypatch.setattr(Torch, "__init__", start)
        with simulate(None):
            yield

    def test_a_right_kernel_sees_few_sizes(self):
        sizes = set()

        def kernel(values, offsets):
            sizes.add(values.shape[1])
            return triton_kernels.row_sum(values, offsets)

        report = check(kernel, **SUM, framework="torch", rows=(1, 4), lengths=(0, 40), cases=30)
        assert sizes == {1, 2, 16, 33, 64, 80} and "no guard pages" in str(report)

    def test_canaries_come_back(self):
        def kernel(x, out):
            ctypes.memset(out.copy_(x).untyped_storage().data_ptr() + out.nbytes, 0, 1)

        assert report_on(kernel, COPY).failure.symptom == "out_of_bounds"

    def test_poison_comes_back(self):
        kernel = partial(triton_kernels.row_sum, fault="unwritten")
        assert report_on(kernel, **SUM).failure.symptom == "unwritten"


@pytest.mark.parametrize("name", ["scatter sum", "matmul", "self attention", "pad", "unpad"])
def test_bench_has_our_time_for_each_kind_of_op(name):
    timings = bench(*right_kernels.BUILT_IN[name], framework="torch", seconds=0.01).timings
    assert len(timings) >= 2 and all(it.ours > 0 for it in timings)


def test_bench_has_only_the_copy_for_an_own_op():
    timings = bench(*right_kernels.OWN["reversal"], framework="torch", seconds=0.01).timings
    assert [it.ours for it in timings] == [None, None]

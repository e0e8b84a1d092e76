"""`simulate`, on code that knows nothing of jagcheck."""

import sys
from contextlib import nullcontext

import gpu_kernels
import pytest
import torch
import triton
import triton.language as tl
import triton_kernels
from triton.language.extra import libdevice

from jagcheck.testing import simulate

VERSION = tuple(map(int, triton.__version__.split(".")[:2]))
OFFSETS = torch.tensor([0, 40, 40, 43, 150])


@triton.jit
def _double(x, out, count):
    items = tl.program_id(0) * 16 + tl.arange(0, 16)
    tl.store(out + items, 2 * tl.load(x + items, items < count), items < count)


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        assert x.is_cuda and x.device == torch.device("cuda", torch.cuda.current_device())
        out = torch.empty(x.shape, device="cuda")
        with torch.cuda.device(x.device), torch.cuda.stream(torch.cuda.Stream()):
            _double[(triton.cdiv(len(x), 16),)](x.contiguous(), out, len(x))
        torch.cuda.synchronize()
        return out

    backward = forward


def test_a_wrapper_for_cuda_runs_unchanged_forward_and_backward():
    with simulate(), torch.device("cuda"):
        x = torch.randn(20, generator=torch.Generator("cuda")).to("cuda:0").cuda().requires_grad_()
        out = Double.apply(x)
        out.sum().backward()
    assert out.equal(2 * x) and x.grad.tolist() == [2] * 20 and not x.is_cuda


@pytest.mark.parametrize(
    ("gpu", "capability", "processors", "shared_bytes"),
    [("H100", (9, 0), 132, 232448), ("A100", (8, 0), 108, 166912), ("L4", (8, 9), 58, 101376)],
)
def test_each_gpu_has_its_own_answers_and_runs_descriptors(
    gpu, capability, processors, shared_bytes
):
    values, weights = torch.randn(150, 8).bfloat16(), torch.randn(4, 8, 8).bfloat16()
    with simulate(gpu):
        driver = triton.runtime.driver.active
        assert (
            gpu in torch.cuda.get_device_name() and torch.cuda.get_device_capability() == capability
        )
        assert torch.cuda.get_device_properties(0).multi_processor_count == processors
        assert driver.utils.get_device_properties(0)["max_shared_mem"] == shared_bytes
        assert driver.get_current_target().backend == "cuda"
        gpu_kernels.described_matmul(values, OFFSETS, weights, out := torch.empty_like(values))
    torch.testing.assert_close(
        out, torch.cat([*map(torch.mm, values.tensor_split(OFFSETS[1:-1]), weights)])
    )


def test_it_leaves_triton_and_pytorch_as_they_were():
    owners = [torch, torch.cuda, torch.cuda.device, torch.cuda.Stream, triton.runtime.driver]
    owners += [triton.JITFunction, triton.runtime.Autotuner, triton.compiler.ASTSource]
    tuner, names = gpu_kernels._resetting_sum, ("configs", "cache", "do_bench", "prune_configs")

    def state():
        tuned = [repr(vars(tuner).get(name)) for name in names]
        return [dict(vars(it)) for it in owners], dict(triton.backends.backends), tuned

    before = state()
    with pytest.raises(AssertionError), simulate():
        gpu_kernels.atomic_sum(torch.ones(150), OFFSETS, 107, "plain add")
    assert state() == before and not torch.ones(1).is_cuda


def test_an_autotuner_runs_every_configuration_and_a_fault_names_its_own():
    with simulate():
        assert gpu_kernels.atomic_sum(torch.ones(150), OFFSETS, 107).tolist() == [40, 0, 3, 107]
        assert gpu_kernels.atomic_sum(torch.ones(150), OFFSETS, 107, "no reset")[0] > 40
    with simulate(), pytest.raises(AssertionError, match=r"configuration \(TILE=64\)"):
        gpu_kernels.atomic_sum(torch.ones(150), OFFSETS, 107, "unmasked configuration")


def test_a_configuration_that_does_not_compile_is_passed_over():
    @triton.autotune([triton.Config({"TILE": tile}) for tile in (1, 2, 4)], key=[])
    @triton.jit
    def kernel(out, TILE: tl.constexpr):
        tl.static_assert(TILE == 4)
        tl.store(out, TILE)

    for tuning in (False, True):
        with simulate(schedule={"tuning": tuning}):
            kernel[(1,)](out := torch.zeros(1))
        assert out.item() == 4


@pytest.mark.parametrize("order", range(6))
def test_programs_that_wait_for_each_other_end_in_any_order(order):
    ones, offsets = torch.ones(20000), torch.tensor([0, 3, 20000])
    with simulate(schedule={"order": order}):
        gpu_kernels.look_back_scan(ones, offsets, 19997, scanned := torch.empty(20000))
        gpu_kernels.persistent_sum(ones, offsets, summed := torch.empty(2))
        assert gpu_kernels.locked_sum(ones, offsets).tolist() == summed.tolist() == [3, 19997]
    assert scanned.tolist() == [1, 2, 3, *range(1, 19998)]


def test_a_race_names_both_sides():
    with simulate(schedule={}), pytest.raises(AssertionError) as caught:
        gpu_kernels.locked_sum(torch.ones(150), OFFSETS, "no lock")
    first, second, third = str(caught.value).splitlines()
    assert first.startswith("a race between programs: one loaded out[0]")
    assert "program (0, 1) of _locked_sum, at gpu_kernels.py:" in second and "tl.load(out" in second
    assert "program (0, 0) of _locked_sum, at gpu_kernels.py:" in third and "tl.store(out" in third


def test_storing_the_same_bits_twice_is_no_race():
    @triton.jit
    def kernel(shared, out, FACTOR: tl.constexpr):
        tl.store(shared, 7 + FACTOR * tl.program_id(0))
        tl.store(out + tl.program_id(0), tl.load(shared))

    with simulate():
        kernel[(9,)](torch.zeros(1), out := torch.zeros(9), 0)
        # One of these stores what the cell already holds.
        with pytest.raises(AssertionError, match="a race between programs"):
            kernel[(2,)](torch.full((1,), 7.0), torch.zeros(2), 1)
    assert out.tolist() == [7] * 9


def test_a_program_may_not_pick_from_a_table_that_it_has_just_stored():
    @triton.jit
    def kernel(table, out):
        tl.store(table + tl.arange(0, 8), 1 + tl.arange(0, 8))
        tl.store(out + tl.program_id(0), tl.load(table + tl.program_id(0)))

    with simulate(), pytest.raises(AssertionError, match="a race within a program"):
        kernel[(8,)](torch.zeros(8), torch.zeros(8))


@pytest.mark.parametrize(
    ("size", "fence", "is_race"),
    [(1024, "", True), (1024, "barrier", False), (1024, "sum", False), (256, "", False)],
)
def test_a_shift_in_place_is_a_race_if_it_spans_warps_and_nothing_lies_between(
    size, fence, is_race
):
    @triton.jit
    def kernel(x, SIZE: tl.constexpr, FENCE: tl.constexpr):
        shifted = tl.load(x + 1 + tl.arange(0, SIZE))
        if FENCE == "barrier":
            tl.debug_barrier()
        elif FENCE == "sum":
            shifted += tl.sum(shifted)
        tl.store(x + tl.arange(0, SIZE), shifted)

    message = r"a lane stored x\[256\], which another lane had loaded"
    with simulate(), pytest.raises(AssertionError, match=message) if is_race else nullcontext():
        kernel[(1,)](x := torch.arange(size + 1.0), size, fence)
    assert is_race or (x[:size].diff() == 1).all()


def test_two_names_for_one_storage_are_watched_as_one():
    x = torch.ones(33)
    with simulate(), pytest.raises(AssertionError, match="a race between programs"):
        _double[(2,)](x[1:], x, 32)


def test_tuples_calls_tables_of_pointers_and_libdevice():
    @triton.jit(noinline=True)
    def sign(number):
        if number < 0:
            return -1
        return 1

    @triton.jit
    def kernel(table, out, terms):
        source = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
        values = libdevice.tanh(tl.load(source + tl.arange(0, 4))) * sign(terms[0]) + terms[1]
        tl.store(out + 4 * tl.program_id(0) + tl.arange(0, 4), values)

    tensors, out = [torch.randn(4), torch.randn(4), torch.randn(3)], torch.empty(3, 4)
    table = torch.tensor([it.data_ptr() for it in tensors])
    with simulate():
        kernel[(2,)](table, out, (-5, 0.5))
        with pytest.raises(AssertionError, match="a stray access"):
            kernel[(3,)](table, out.clone(), (-5, 0.5))
    torch.testing.assert_close(out[:2], 0.5 - torch.stack(tensors[:2]).tanh())


def test_a_dot_cuts_float32_as_its_precision_says():
    @triton.jit
    def kernel(x, out, PRECISION: tl.constexpr):
        places = 16 * tl.arange(0, 16)[:, None] + tl.arange(0, 16)[None, :]
        identity = (places % 17 == 0).to(tl.float32)
        tl.store(out + places, tl.dot(tl.load(x + places), identity, input_precision=PRECISION))

    x = torch.full((16, 16), 1 + 2**-10 + 3 * 2**-12)
    with simulate():
        kernel[(1,)](x, cut := torch.empty_like(x), "tf32")
        kernel[(1,)](x, whole := torch.empty_like(x), "ieee")
    assert whole.equal(x) and cut.unique().item() == 1 + 2**-10


def test_a_hint_on_a_tile_of_pointers_is_about_the_start_of_each_row():
    @triton.jit
    def kernel(x, stride):
        pointers = x + stride * tl.arange(0, 4)[:, None] + tl.arange(0, 8)[None, :]
        tl.store(tl.multiple_of(pointers, [16, 16]), 1.0)

    with simulate():
        kernel[(1,)](x := torch.zeros(4, 12), 12)
        with pytest.raises(AssertionError, match="multiple_of does not hold"):
            kernel[(1,)](x, 9)
    assert x.sum() == 32


def test_a_hash_may_overflow_on_its_way_to_an_index():
    @triton.jit
    def kernel(x, out):
        lanes = tl.arange(0, 16)
        tl.store(out + lanes, tl.load(x + ((lanes * 0x61C88647) & 7)) + tl.rand(3, lanes))

    with simulate():
        kernel[(1,)](torch.arange(8.0), out := torch.empty(16))
    assert out.floor().tolist() == [lane * 0x61C88647 & 7 for lane in range(16)]


def test_a_grid_of_0_does_nothing_and_one_past_the_limit_is_refused():
    x = torch.ones(16)
    with simulate():
        _double[0, 70000](x, x, 16)
        with pytest.raises(AssertionError, match="axis 2 .* stops at 65535\n  at test_simulate.py"):
            _double[1, 1, 65536](x, x, 16)
    assert x.tolist() == [1] * 16


def test_a_refused_launch_is_placed_at_its_caller_and_not_in_a_tuner():
    class Tuner(triton.KernelInterface):
        def run(self, *arguments, **keywords):
            return _double.run(*arguments, **keywords)

    x = torch.ones(16)
    with simulate(), pytest.raises(AssertionError, match=r"at test_simulate.py:\d+: Tuner\(\)"):
        Tuner()[1, 65536](x, x, 16)


def test_memory_grows_with_the_cells_touched(tmp_path):
    @triton.jit
    def kernel(out):
        tl.store(out + (tl.program_id(0).to(tl.int64) << 30), 1)

    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(16 << 30)
    out = torch.from_file(str(tmp_path / "sparse"), True, 16 << 30, dtype=torch.int8)
    with simulate():
        kernel[(16,)](out)
    assert out[:: 1 << 30].tolist() == [1] * 16


def test_what_it_cannot_run_is_named_with_its_line_and_only_if_it_is_reached():
    @triton.jit
    def kernel(out, is_reached):
        if is_reached:
            tl.store(out, tl.extra.cuda.smid())

    with simulate():
        kernel[(1,)](torch.zeros(1), 0)
        with pytest.raises(RuntimeError, match="assembly `mov.u32 .*\n.*test_simulate.py.*smid"):
            kernel[(1,)](torch.zeros(1), 2)


def test_it_prints_as_a_gpu_does(capsys):
    @triton.jit
    def kernel():
        tl.device_print("lane", tl.arange(0, 2) - 1)

    with simulate():
        kernel[(1,)]()
    assert (
        capsys.readouterr().out == "pid (0, 0, 0) idx (0) lane: -1\npid (0, 0, 0) idx (1) lane: 0\n"
    )


@pytest.mark.skipif(VERSION >= (3, 9), reason="they went in 3.9")
@pytest.mark.filterwarnings("ignore:tl.make_block_ptr is deprecated")
def test_a_block_pointer_keeps_to_its_bounds():
    @triton.jit
    def kernel(x, out, CHECKED: tl.constexpr):
        block = tl.make_block_ptr(x, (3,), (1,), (0,), (4,), (0,))
        tl.store(out + tl.arange(0, 4), tl.load(block, boundary_check=CHECKED))

    with simulate():
        kernel[(1,)](torch.ones(3), out := torch.empty(4), (0,))
        with pytest.raises(AssertionError, match=r"it read x\[3\].*\n.*tl.load\(block"):
            kernel[(1,)](torch.ones(3), torch.empty(4), ())
    assert out.tolist() == [1, 1, 1, 0]


def test_a_descriptor_must_be_aligned_where_the_gpu_has_them():
    @triton.jit
    def kernel(x, width):
        tl.make_tensor_descriptor(x, [4, width], [width, 1], [4, 4]).store(
            [0, 0], tl.zeros([4, 4], tl.float32)
        )

    with simulate("A100"):
        kernel[(1,)](x := torch.ones(4, 3), 3)
    with simulate("H100"), pytest.raises(AssertionError, match="stride is 12 bytes past"):
        kernel[(1,)](x, 3)
    assert not x.any()


@pytest.mark.skipif(VERSION < (3, 9), reason="these ops came in 3.9")
def test_a_poll_waits_and_orders():
    @triton.jit
    def kernel(flags, counts):
        own = tl.program_id(0)
        tl.atomic_poll(flags + own, 1)
        tl.store(counts + own + 1, tl.load(counts + own) + tl.atomic_load(flags + own))
        tl.atomic_store(flags + own + 1, 1)

    with simulate():
        kernel[(5,)](torch.tensor([1, 0, 0, 0, 0, 0]), counts := torch.zeros(6))
    assert counts.tolist() == [0, 1, 2, 3, 4, 5]


def test_a_copy_of_a_kernel_has_the_lines_of_its_own_file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("first_copy", "second_copy"):
        with open(triton_kernels.__file__) as original:
            (tmp_path / f"{name}.py").write_text(original.read())
        with simulate(), pytest.raises(AssertionError, match=f"at {name}.py:"):
            __import__(name).row_sum(torch.ones(150, 3), OFFSETS, "unmasked load")
        del sys.modules[name]


@pytest.mark.parametrize("version", ["3.4.0", "3.50.1", "4.0.0"])
def test_an_unknown_version_is_refused(version, monkeypatch):
    monkeypatch.setattr(triton, "__version__", version)
    with pytest.raises(RuntimeError, match=f"knows Triton 3.5 to .* this is {version}"), simulate():
        pass


def test_bad_usage_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="'H100', 'A100', 'L4' or None, not 'T4'"), simulate("T4"):
        pass
    with simulate(), pytest.raises(RuntimeError, match="a tensor on meta"):
        _double[(1,)](torch.ones(1, device="meta"), torch.ones(1), 1)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    with pytest.raises(RuntimeError, match="unset it"), simulate():
        pass

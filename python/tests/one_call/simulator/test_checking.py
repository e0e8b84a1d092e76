"""What `check` does with the simulator, besides finding faults."""

import json
import resource
from functools import partial

import gpu_kernels
import pytest
import torch
import triton
import triton.language as tl
import triton_kernels

from jagcheck.testing import Nonconformance, Op, Packed, check, simulate
from jagcheck.testing._frameworks.torch import Torch

COPY = Op({"x": Packed("n")}, Packed("n"), lambda x: x)
SUM = {"op": "row_reduce", "inner": [()], "framework": "torch"}
SCAN = {"op": "row_cumsum", "inner": [()], "framework": "torch"}


def failure_of(*args, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(*args, **keywords)
    return caught.value.report.failure


def test_a_schedule_is_saved_and_tried_first():
    kernel = partial(gpu_kernels.atomic_sum, fault="step of one configuration")
    saved = failure_of(kernel, **SUM).saved
    schedule = json.loads(saved.read_text())["args"]["schedule"]
    assert schedule == {"order": 0, "configuration": 1, "tuning": False}
    assert failure_of(kernel, **SUM, cases=1).saved == saved


def test_a_configuration_with_no_case_is_named_and_a_default_run_leaves_none(default_seconds):
    untested = check(gpu_kernels.atomic_sum, **SUM, cases=1).untested
    assert "the configuration (TILE=64) of _atomic_sum" in untested

    @triton.autotune([triton.Config({"UNUSED": it}) for it in range(30)], key=[])
    @triton.jit
    def kernel(x, out, UNUSED: tl.constexpr):
        tl.store(out + tl.program_id(0), tl.load(x + tl.program_id(0)))

    default_seconds(budget=0.001)
    narrow = {"rows": (1, 1), "lengths": (2, 2), "dtypes": ["float32"], "contiguous": True}
    report = check(lambda x, out: kernel[(2,)](x, out), COPY, framework="torch", **narrow)
    assert report.cases >= 30 and not any("configuration" in it for it in report.untested)


@pytest.mark.parametrize("tile", [2, 3], ids=["in the calls that look for limits", "past them"])
def test_a_grid_that_is_refused_within_the_usual_sizes_fails(tile):
    @triton.jit
    def kernel(x, out, n, TILE: tl.constexpr):
        for step in tl.static_range(TILE):
            at = tl.program_id(1) * TILE + step
            tl.store(out + at, tl.load(x + at, at < n), at < n)

    def copy(x, n, out):
        kernel[(1, triton.cdiv(n, tile))](x, out, n, tile)

    keywords = {"framework": "torch", "contiguous": True, "cases": 5}
    assert failure_of(copy, COPY, **keywords).symptom == "refused_launch"
    check(copy, COPY, **keywords, rows=(1, 100), lengths=(0, 512))


def test_a_pass_states_a_grid_that_grows_and_huge_confirms_it(require_shown):
    (limit,) = (
        it for it in check(gpu_kernels.look_back_scan, **SCAN, cases=60).untested if "CUDA" in it
    )
    assert limit.startswith(
        "about 65536 rows of 256 items, for which CUDA would refuse axis 1 of the grid"
    )
    assert "at gpu_kernels.py:" in limit
    failure = failure_of(gpu_kernels.look_back_scan, **SCAN, cases=60, huge=True)
    assert failure.symptom == "refused_launch" and failure.saved.exists()
    require_shown(failure)


def test_a_limit_is_stated_though_a_constraint_keeps_the_rows_short():
    @triton.jit
    def kernel(x, out):
        tl.store(out + tl.program_id(1), tl.load(x + tl.program_id(1)))

    op = Op({"x": Packed("n")}, Packed("n"), lambda x: x, where=["1 <= n <= 3"])
    keywords = {"framework": "torch", "contiguous": True, "cases": 5}
    report = check(lambda x, n, out: kernel[(1, n)](x, out), op, **keywords)
    assert any(it.startswith("about 65536 rows of one item") for it in report.untested)


def test_a_grid_that_is_bounded_or_clamped_has_no_limit():
    bounded = check(gpu_kernels.look_back_scan, **SCAN, cases=60, huge=True, rows=(1, 4096))

    @triton.jit
    def kernel(x, out, count):
        for item in range(tl.program_id(1), count, tl.num_programs(1)):
            tl.store(out + item, tl.load(x + item))

    def copy(x, out):
        kernel[1, min(len(x), 65535)](x.contiguous(), out, len(x))

    clamped = check(copy, COPY, framework="torch", cases=60, huge=True)
    assert "CUDA" not in str(bounded) + str(clamped)


def test_a_pass_states_offsets_in_32_bits_that_grow():
    def limits(fault):
        kernel = partial(triton_kernels.row_sum, fault=fault)
        report = check(kernel, "row_reduce", framework="torch", inner=[(3,)], cases=60)
        return [it for it in report.untested if "wrap in 32 bits" in it and "row_stride" in it]

    assert limits(None) == [] and "pointers = x + items" in limits("int32 offset")[0]


@triton.jit
def _copy_rows(x, offsets, out, d, INDEX: tl.constexpr):
    row = tl.program_id(0)
    for item in range(tl.load(offsets + row), tl.load(offsets + row + 1)):
        places = item.to(INDEX) * d + tl.arange(0, 16)
        tl.store(out + places, tl.load(x + places))


def copy_rows_twice(x, offsets, index=tl.int32):
    between, out = torch.zeros_like(x), torch.empty_like(x)
    _copy_rows[(len(offsets) - 1,)](x * 1, offsets, between, 16, tl.int64)
    _copy_rows[(len(offsets) - 1,)](between, offsets, out, 16, index)
    return out


def test_huge_confirms_such_offsets_in_a_kernel_that_takes_no_strides(require_shown):
    op = Op({"x": Packed("n", 16)}, Packed("n", 16), lambda x: x)
    keywords = {"framework": "torch", "contiguous": True, "huge": True, "cases": 5}
    assert "wrap" not in str(check(partial(copy_rows_twice, index=tl.int64), op, **keywords))
    assert "wrap" not in str(
        check(copy_rows_twice, op, **keywords, rows=(1, 4096), lengths=(0, 4096))
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    failure = failure_of(copy_rows_twice, op, **keywords)
    assert failure.symptom == "wrapped_offset" and "item.to(INDEX) * d" in failure.detail
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak < 1 << 20  # KiB
    require_shown(failure)


WIDTH, MODE = tl.constexpr(16), tl.constexpr("by halves")


@triton.heuristics({"IS_EVEN": lambda arguments: arguments["count"] % 2 == 0})
@triton.autotune([triton.Config({"BLOCK": block}) for block in (16, 8)], key=["count"])
@triton.jit
def _copy_blocks(x, out, count, IS_EVEN: tl.constexpr, BLOCK: tl.constexpr):
    items = tl.program_id(0) * WIDTH + tl.arange(0, BLOCK)
    if MODE == "by halves":
        tl.store(out + items, tl.load(x + items, items < count), items < count)


def test_a_script_has_a_copy_of_a_tuned_kernel_of_the_tests_own_file(require_shown):
    def copy(x, out):
        _copy_blocks[(triton.cdiv(len(x), 16),)](x.contiguous(), out, len(x))

    failure = failure_of(copy, COPY, framework="torch")
    assert failure.symptom == "unwritten" and "(BLOCK=8) of _copy_blocks" in failure.detail
    require_shown(failure)


def test_a_sum_by_atomics_is_not_repeatable(require_shown):
    failure = failure_of(gpu_kernels.locked_sum, **SUM, repeatable=True)
    assert failure.symptom == "unrepeatable"
    require_shown(failure)


def test_a_log_sum_exp_of_two_may_take_the_logarithm_of_a_rounded_sum():
    @triton.jit
    def kernel(a, b, out):
        item = tl.program_id(0)
        first, second = tl.load(a + item), tl.load(b + item)
        most = tl.maximum(first, second)
        tl.store(out + item, most + tl.log(tl.exp(first - most) + tl.exp(second - most)))

    pair = {"a": Packed("n", within=(-9, -8)), "b": Packed("n", within=(0, 0))}
    op, narrow = Op(pair, Packed("n"), torch.logaddexp), {"dtypes": ["float32"], "contiguous": True}
    check(lambda a, b, out: kernel[(len(a),)](a, b, out), op, framework="torch", cases=20, **narrow)


def test_a_fault_that_the_wrapper_catches_is_still_found():
    def forgiving(values, offsets):
        try:
            return gpu_kernels.locked_sum(values, offsets, "no lock")
        except Exception:  # noqa: BLE001
            return gpu_kernels.locked_sum(values, offsets)

    assert failure_of(forgiving, **SUM).symptom == "race"


def test_what_cannot_be_simulated_gets_no_verdict(monkeypatch):
    @triton.jit
    def kernel(out):
        tl.store(out, tl.extra.cuda.smid())

    with pytest.raises(RuntimeError, match="(?s)no verdict.*assembly.*test_checking.py") as caught:
        check(lambda x, out: kernel[(1,)](out), COPY, framework="torch")
    assert "Time ran out" not in str(caught.value)
    monkeypatch.setattr(triton, "__version__", "3.4.0")
    with pytest.raises(RuntimeError, match="this is 3.4.0"):
        check(gpu_kernels.copy, COPY, framework="torch")
    assert check(lambda x: x * 1, COPY, framework="torch", cases=3).cases == 3


def copy_on_cuda(x, offsets, fault=None):
    assert x.is_cuda and "L4" in torch.cuda.get_device_name()
    out = torch.empty(len(x) + (fault == "longer"), dtype=x.dtype, device="cuda")
    gpu_kernels.copy(x, offsets, out, fault)
    return out[fault == "longer" :]


@pytest.mark.parametrize("worker", [None, "fork", "new interpreter"])
def test_simulate_may_enclose_a_check(worker, monkeypatch, require_shown):
    def start(framework, device, start=Torch.__init__):
        start(framework, device)
        framework.can_fork = worker != "new interpreter"

    monkeypatch.setattr(Torch, "__init__", start)
    keywords = {"framework": "torch", "device": "cuda", "isolate": bool(worker), "cases": 20}
    with simulate("L4"):
        failure = failure_of(partial(copy_on_cuda, fault="no barrier"), COPY, **keywords)
        assert failure.symptom == "race"
        if not worker:
            assert check(copy_on_cuda, COPY, **keywords, out=None).cases == 20
            unwritten = failure_of(partial(copy_on_cuda, fault="longer"), COPY, **keywords)
            assert unwritten.symptom == "unwritten"
    require_shown(failure)


def test_a_wrapper_that_moves_its_tensors_to_a_device_is_left_to_tritons_own_driver():
    def on_a_device(x, out):
        gpu_kernels.copy_items(x.to("meta"), out.to("meta"))

    with pytest.raises(Nonconformance, match="active drivers|cannot be accessed"):
        check(on_a_device, COPY, framework="torch", out=None)


def test_a_kernel_may_import_triton_as_it_runs(run_pytest):
    result = run_pytest("""
        from jagcheck.testing import check

        def late(values, offsets):
            import triton_kernels
            return triton_kernels.row_sum(values, offsets)

        def test_it():
            assert "triton" not in sys.modules
            check(late, "row_reduce", framework="torch", inner=[(3,)], cases=5)
    """)
    assert "1 passed" in result.stdout, result.stdout


def test_a_kernel_that_torch_compile_wrote(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))

    def normalized(x):
        return torch.softmax(2 * x.float(), -1).to(x.dtype)

    op = Op({"x": Packed("n", "d")}, Packed("n", "d"), lambda x: torch.softmax(2 * x, -1))
    narrow = {"dtypes": ["bfloat16"], "only": {"d": [24]}, "lengths": (2, 4097), "contiguous": True}
    compiled = torch.compile(normalized, dynamic=True, options={"cpu_backend": "triton"})
    with simulate():
        report = check(lambda x: compiled(x), op, framework="torch", cases=40, **narrow)
    # Only a kernel that has run in the simulator can show that.
    assert "wrap in 32 bits" in str(report)

"""What `check` does with the simulator, besides finding faults."""

import json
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


def test_a_pass_states_a_grid_that_grows_and_huge_confirms_it(require_shown):
    (limit,) = (
        it for it in check(gpu_kernels.look_back_scan, **SCAN, cases=60).untested if "CUDA" in it
    )
    assert limit.startswith("about 65536 rows, for which CUDA would refuse axis 1 of the grid")
    assert "at gpu_kernels.py:" in limit
    failure = failure_of(gpu_kernels.look_back_scan, **SCAN, cases=60, huge=True)
    assert failure.symptom == "refused_launch" and failure.saved.exists()
    require_shown(failure)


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

    with pytest.raises(RuntimeError, match="(?s)no verdict.*inline assembly.*test_checking.py"):
        check(lambda x, out: kernel[(1,)](out), COPY, framework="torch")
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

"""The rules of a GPU, on a stand-in that enforces them."""

import ctypes
import json
import subprocess
import sys
from pathlib import Path

import pytest

from jagcheck._native import Traps
from jagcheck._workers import process
from jagcheck.testing import Nonconformance, Op, Packed, Paged, Unsupported, bench, check
from jagcheck.testing._frameworks import framework_named

torch = pytest.importorskip("torch")

from stand_in_gpus import ILLEGAL_ADDRESS, Gpus

COPY = Op({"x": Packed("n")}, Packed("n"), lambda x: x)
ON_SECOND = {"framework": "torch", "device": "cpu:1"}
MIB = 1 << 20


@pytest.fixture
def gpus(monkeypatch):
    with Gpus(monkeypatch) as gpus:
        yield gpus


def call_once(framework, work):
    traps = Traps()
    buffer, strides = traps.guarded_copy("x", ("float32", [2], bytes(8)), False)
    form = {"buffer": 0, "dtype": "float32", "shape": [2], "strides": strides, "offset": 0}
    return framework.trapped(lambda tensors: work(tensors[0]), [form], [buffer], traps)


def failure_of(kernel, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(kernel, COPY, **ON_SECOND, cases=20, **keywords)
    return caught.value.report.failure


def test_a_kernel_launches_on_its_own_device(gpus):
    def kernel(x):
        gpus.launch(1)
        return x

    check(kernel, COPY, **ON_SECOND, cases=5)
    bench(kernel, COPY, **ON_SECOND, seconds=0.01, rows=(1, 8))
    assert gpus.current == 0 and not gpus.is_lost


def test_a_pool_on_a_device_is_compared_and_has_no_far_pages(gpus):
    def write(x, cache, slots, shift=0):
        cache.view(-1)[slots] = x
        cache.view(-1)[slots[-1:] + shift] = x[-1:]

    op = Op({"x": Packed("n"), "cache": Packed("n")}, (), lambda x: x, updates=["cache"])
    keywords = {"storage": {"cache": Paged(size=[4])}, "cases": 20, **ON_SECOND}
    assert "far pages" in str(check(write, op, **keywords).untested)
    with pytest.raises(Nonconformance, match="past the last item of row 0"):
        check(lambda x, cache, slots: write(x, cache, slots, 1), op, rows=(1, 1), **keywords)


def test_a_script_selects_the_device(gpus):
    assert "\ntorch.cpu.set_device(1)\n" in Path(failure_of(lambda x: x + 1).script).read_text()


def test_only_requiring_a_device_touches_it():
    framework = framework_named("torch", "cuda:99")
    assert framework.device == "cuda:99" and framework.is_on_device
    assert framework.device_fault() is None and not torch.cuda.is_initialized()
    with pytest.raises(ValueError, match="PyTorch cannot use the device 'cuda:99'"):
        framework.require_device()
    with pytest.raises(ValueError, match="PyTorch cannot use the device 'cuda:99'"):
        bench(lambda x: x, COPY, framework="torch", device="cuda:99")


def test_a_lost_device_is_reported_and_blames_no_later_kernel(gpus):
    framework = framework_named("torch", "cpu:1")
    assert framework.device_fault() is None and not gpus.is_started
    call_once(framework, lambda x: gpus.launch(1))
    assert framework.device_fault() is None
    with pytest.raises(RuntimeError, match=ILLEGAL_ADDRESS):
        call_once(framework, lambda x: gpus.launch(0))
    later = framework_named("torch", "cpu:1")
    later.require_device()
    assert framework.device_fault() == later.device_fault() == f"RuntimeError: {ILLEGAL_ADDRESS}"
    with pytest.raises(Unsupported, match=f"could not be placed: RuntimeError: {ILLEGAL_ADDRESS}"):
        call_once(later, pytest.fail)


def test_a_wait_that_fails_only_once_is_a_fault_too(gpus):
    framework = framework_named("torch", "cpu:1")
    with pytest.raises(RuntimeError):
        call_once(framework, lambda x: gpus.launch(0))
    gpus.is_lost = False
    assert ILLEGAL_ADDRESS in framework.device_fault() and framework.device_fault() is None


@pytest.mark.parametrize(("capacity", "cause"), [(0, "inputs"), (6 * MIB, "traps")])
def test_no_room_for_our_own_copies_is_no_finding(gpus, capacity, cause):
    gpus.capacity = capacity
    with pytest.raises(Unsupported, match=f"its {cause} could not .* CUDA out of memory"):
        call_once(framework_named("torch", "cpu:1"), lambda x: torch.empty(MIB))


def test_dead_tensors_are_freed_and_only_their_margins_copied(gpus):
    def autotuned(x):
        for _ in range(20):
            torch.empty(MIB).zero_()
        return x

    check(autotuned, COPY, **ON_SECOND, cases=3)
    assert gpus.peak < 13 * MIB and 0 < gpus.largest_copy < MIB


def test_the_canaries_of_a_dead_tensor_are_checked_first(gpus):
    def kernel(x):
        scratch = torch.empty(3)
        ctypes.memset(scratch.data_ptr() + scratch.nbytes, 0, 1)
        del scratch
        return x.clone()

    assert failure_of(kernel).detail.startswith("it wrote past the end of a tensor of shape [3]")


FAR = {"huge": True, "dtypes": ["float16"], "rows": (1, 1), "lengths": (3, 3)}


def test_only_the_items_of_a_far_tensor_are_copied(gpus):
    strides = set()
    check(lambda x: strides.add(x.stride(0)) or x, COPY, **ON_SECOND, cases=40, **FAR)
    assert 1 << 30 in strides and 0 < gpus.largest_copy < MIB


@pytest.mark.parametrize(("item", "symptom"), [(1, "input_changed"), (2, "out_of_bounds")])
def test_a_far_item_has_canaries(gpus, item, symptom):
    def kernel(x):
        if x.stride(0) == 1 << 30:
            ctypes.memset(x[item].data_ptr() + 2, 0, 1)
        return x

    with pytest.raises(Nonconformance) as caught:
        check(kernel, COPY, **ON_SECOND, cases=40, **FAR)
    assert caught.value.report.failure.symptom == symptom


SETTINGS = [
    """
torch.backends.cuda.matmul.allow_tf32 = True
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = (False, False)
torch.set_default_dtype(torch.float64)
torch.set_deterministic_debug_mode("warn")
""",
    """
torch.backends.cuda.matmul.fp32_precision = "tf32"
torch.backends.cudnn.conv.fp32_precision = "ieee"
torch.backends.mkldnn.matmul.fp32_precision = "bf16"
""",
]

PASS_ON = """
import json, os, sys, torch
from jagcheck.testing._frameworks import framework_named

framework = framework_named("torch", None)

def in_fork(source):
    read, write = os.pipe()
    if os.fork() == 0:
        exec(source)
        os.write(write, json.dumps([framework.settings(), framework.preamble()]).encode())
        os._exit(0)
    os.close(write)
    return json.loads(os.read(read, 1 << 16))

assert framework.preamble() == []
for source in json.loads(sys.argv[1]):
    settings, preamble = in_fork(source)
    assert settings["cuda.matmul.fp32_precision"] == "tf32"
    assert len(preamble) > len(source.strip().splitlines())
    assert in_fork(f"framework.adopt({settings})")[0] == settings
    assert in_fork("\\n".join(preamble))[0] == settings
"""


def test_settings_reach_another_process_and_a_script():
    command = [sys.executable, "-c", PASS_ON, json.dumps(SETTINGS)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_an_illegal_address_is_shrunk_in_workers_and_spoils_no_later_check(gpus, monkeypatch):
    def start_afresh(*args, answer_requests=process.answer_requests):
        gpus.is_lost = False
        return answer_requests(*args)

    def kernel(x):
        gpus.launch(0 if len(x) > 40 else 1)
        return x

    # The stand-in's workers are forks, where a GPU's are new processes with a context of their own.
    monkeypatch.setattr(process, "answer_requests", start_afresh)
    with pytest.raises(Nonconformance, match=r"of shape \[41\]") as caught:
        check(kernel, COPY, **ON_SECOND, cases=20)
    failure = caught.value.report.failure
    assert failure.symptom == "crash" and ILLEGAL_ADDRESS in failure.detail and gpus.is_lost
    assert check(lambda x: x, COPY, **ON_SECOND, cases=20).cases == 20
    assert list(Path().rglob("*.jsonl")) == [failure.saved]


def test_inputs_that_cannot_be_placed_are_no_verdict(gpus):
    gpus.capacity = 0
    with pytest.raises(RuntimeError, match="its inputs could not be placed"):
        check(lambda x: x, COPY, **ON_SECOND, cases=5)
    assert not Path("jagcheck-failures").exists()

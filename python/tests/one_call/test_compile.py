"""The code that `torch.compile` makes is what gets judged, in every call."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from jagcheck._native import Traps
from jagcheck._workers import forking
from jagcheck.testing import Nonconformance, Op, Packed, check
from jagcheck.testing._frameworks import framework_named
from jagcheck.testing._frameworks.torch_compile import compile_call_of
from jagcheck.testing._launch import NoVerdict

torch = pytest.importorskip("torch")

from torch._dynamo import config
from torch.utils._python_dispatch import TorchDispatchMode

DOUBLE = Op({"x": Packed("n")}, Packed("n"), lambda x: 2 * x)


class Counter:
    """A back end that counts the runs of what it has compiled."""

    def __init__(self):
        self.runs, self.calls, self.files = 0, 0, set()

    def __call__(self, graph, inputs):
        self.files.add(Path(torch._guards.TracingContext.get().traced_code[0].co_filename).name)

        def run(*args):
            self.runs += 1
            return graph(*args)

        return run

    def check(self, compiled, framework="torch", **keywords):
        def kernel(x):
            self.calls += 1
            return compiled(x)

        self.runs = 0
        check(kernel, DOUBLE, framework=framework, cases=14, **keywords)
        assert self.runs == self.calls >= 14


def double(x):
    return x + x


class Double(torch.nn.Module):
    def forward(self, x):
        return x + x


@pytest.fixture(autouse=True)
def low_limits():
    torch._dynamo.reset()
    with config.patch(recompile_limit=2, accumulated_recompile_limit=3):
        yield
        assert (config.recompile_limit, config.accumulated_recompile_limit) == (2, 3)
    torch._dynamo.reset()


def call_once(work):
    with closing(framework_named("torch", None)) as framework:
        return framework.trapped(lambda _: work(), [], [], Traps())


@pytest.mark.parametrize("options", [{}, {"dynamic": False}, {"dynamic": False, "fullgraph": True}])
def test_every_call_is_compiled(options):
    counter = Counter()
    counter.check(torch.compile(double, backend=counter, **options))


def test_a_module_and_its_gradients():
    counter = Counter()
    counter.check(torch.compile(Double(), backend=counter, dynamic=False), gradients=True)


def test_a_function_on_numpys_arrays():
    counter = Counter()
    counter.check(torch.compile(double, backend=counter, dynamic=False), "numpy")


def test_a_function_that_has_hit_its_limit():
    counter = Counter()
    compiled = torch.compile(double, backend=counter, dynamic=False)
    for size in range(5):
        compiled(torch.ones(size))
    assert counter.runs == 2
    counter.check(compiled)


def test_a_stance_that_stops_recompiling_is_lifted_only_for_the_calls():
    counter = Counter()
    compiled = torch.compile(double, backend=counter)
    with torch.compiler.set_stance("eager_on_recompile"):
        counter.check(compiled)
        compiled(torch.ones(2, 2, 2))
    assert counter.runs == counter.calls


def test_the_traps_are_not_compiled_with_the_kernel():
    def in_part_eager(x):
        for _ in range(1):
            torch._dynamo.graph_break()
            x = torch.empty_like(x).copy_(x)
        return double(x)

    counter = Counter()
    counter.check(torch.compile(in_part_eager, backend=counter))
    assert counter.files == {"test_compile.py"}


def test_an_error_that_would_be_suppressed_gives_no_verdict():
    def broken(graph, inputs):
        raise OSError("no compiler")

    compiled = torch.compile(double, backend=broken)
    with config.patch(suppress_errors=True):
        compiled(torch.ones(1))
        with pytest.raises(NoVerdict, match="no compiler"):
            call_once(lambda: compiled(torch.ones(1)))
        assert config.suppress_errors


def test_a_pytorch_that_cannot_compile_under_the_traps_gives_no_verdict(monkeypatch):
    monkeypatch.delattr(TorchDispatchMode, "ignore_compile_internals")
    compiled = torch.compile(double, backend="eager")
    assert call_once(lambda: double(1)) == 2
    with pytest.raises(RuntimeError, match="(?s)no verdict.*use PyTorch 2.9 or later"):
        check(lambda x: compiled(x), DOUBLE, framework="torch")


def test_a_check_does_not_use_up_the_users_limit():
    compiled = torch.compile(double, backend="eager", dynamic=False, fullgraph=True)
    call_once(lambda: [compiled(torch.ones(size)) for size in range(5)])
    assert compiled(torch.ones(9)).sum() == 18


def test_a_kernel_that_loads_the_compiler_itself():
    program = """
import sys, torch
from jagcheck.testing import Op, Packed, check

def kernel(x):
    is_compiled = torch.compile(lambda x: x + torch.compiler.is_compiling(), backend="eager", dynamic=False)
    assert all(is_compiled(torch.zeros(size)).all() for size in range(1, 11))
    return x

assert "torch._dynamo" not in sys.modules
check(kernel, Op({"x": Packed("n")}, Packed("n"), lambda x: x), framework="torch", cases=1, out=None)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("model", [double, Double()])
@pytest.mark.parametrize("backend", ["eager", Counter()])
def test_the_call_that_compiled_a_value_is_known(model, backend):
    keywords = {"backend": backend, "dynamic": False, "fullgraph": True}
    assert compile_call_of(torch.compile(model, **keywords)) == (model, keywords)
    assert compile_call_of(model) is compile_call_of(torch.compiler.disable(model)) is None


@torch.compile(backend="eager", dynamic=False)
def unwritten_if_compiled(x):
    return torch.empty_like(x) if torch.compiler.is_compiling() and len(x) > 2 else x + x


def test_a_script_runs_the_compiled_code(require_shown):
    with pytest.raises(Nonconformance) as caught:
        check(unwritten_if_compiled, DOUBLE, framework="torch", cases=30, contiguous=True)
    assert caught.value.report.failure.symptom == "unwritten"
    require_shown(caught.value.report.failure)


def wrong_if_compiled(x):
    return x if torch.compiler.is_compiling() else x + x


@pytest.mark.parametrize("can_fork", [True, False])
def test_so_do_the_script_and_the_worker_of_what_a_call_has_compiled(
    can_fork, monkeypatch, require_shown
):
    monkeypatch.setattr(forking, "has_started_cuda", lambda: not can_fork)
    compiled = torch.compile(wrong_if_compiled, backend="eager")
    with pytest.raises(Nonconformance, match="wrong value") as caught:
        check(lambda x: compiled(x), DOUBLE, framework="torch", cases=1, timeout=120)
    require_shown(caught.value.report.failure)

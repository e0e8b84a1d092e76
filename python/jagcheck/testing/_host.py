"""The Python side of one check.

The harness, in Rust, generates, judges and shrinks the cases. It calls back into a `Host` to run the
kernel, the reference or a worker, and to write a failure's script. A worker is a fork where the
framework survives one, and otherwise a new interpreter that builds a `Host` of its own.
"""

import faulthandler
import json
import runpy
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .. import _terminal
from .._command_line import JOB_VARIABLE
from .._native import GuardedBuffer, Harness, Traps
from .._workers import shards
from .._workers.process import Channels, Process, Serve, fork, spawn
from .._workers.worker import Worker, WorkerFailure
from ._acceptor import Acceptor, Objection
from ._caller import Caller
from ._frameworks import RawTensor, framework_named
from ._op import Op
from ._origins import Uncopyable
from ._outcome import Outcome
from ._parameters import Names
from ._reference import Reference
from ._request import Kernel, Recipe, name_of, recipe_for
from ._script import script_for
from ._source import Source

# The keywords of `check` that the harness reads as capabilities.
_CAPABILITIES = (
    *("grade", "empty_max", "empty_mean", "nan_in_max", "causal_alignment", "no_key"),
    *("repeatable", "without"),
)
_DEBUGGERS = {"bdb", "pydevd", "_pydevd_bundle"}


class Host:
    """The native module calls its methods. Anything that one raises ends the check."""

    def __init__(self, recipe: Recipe) -> None:
        kernel, judges, framework, request = self.recipe = recipe
        op = json.loads(request)["op"]
        self._caller = Caller(kernel, framework, is_arithmetic=op not in ("pad", "unpad"))
        harness = Harness(request, self, _terminal.descriptor())
        if "reference" in judges:
            self._reference = Reference(judges["reference"], Names.of(op, harness), framework)
        if "accepts" in judges:
            self._acceptor = Acceptor(judges["accepts"], Names.of(op, harness), framework)
        self.harness, self._differentiated = harness, harness.differentiated()
        # The judges run here, so the worker needs no copy of them.
        self._worker = KernelWorker(self.harness.serve, recipe._replace(judges={}))
        self._is_traced = _is_thread_traced()
        # Whether a shard still needs the case with this number.
        self.needs: Callable[[int], bool] = lambda number: True

    def close(self) -> None:
        self._worker.stop()
        self.recipe.framework.close()
        # Both refer to this object, in cycles that the garbage collector cannot see.
        del self.harness, self._worker

    def run_jobs(self, count: int, devices: Sequence[object]) -> shards.RunResult:
        """As `Harness.run`, in several processes. The devices are dealt out to them."""
        names = [framework_named(self.recipe.framework.name, it).device for it in devices]
        jobs = [Job(number, names[number % len(names)]) for number in range(count)]
        workers = [KernelWorker(self.serve_job, self.recipe, job) for job in jobs]
        failures = json.loads(self.recipe.request)["folder"]
        return shards.run_shards(workers, self.harness.merge, failures)

    def serve_job(self, shard: shards.Shard) -> ValueError | None:
        def run(name: str, report: Path, needs: Callable[[int], bool]) -> int | None:
            self.needs = needs
            return self.harness.run_part(name, report)

        try:
            return shards.run_shard(run, shard)
        finally:
            self._worker.stop()

    def call(
        self, launch: str, buffers: Sequence[GuardedBuffer], traps: Traps
    ) -> tuple[Outcome, str]:
        return self._caller.call(launch, buffers, traps)

    def reference(
        self, row: list[RawTensor], values: str, rounding: str
    ) -> list[RawTensor] | str | None:
        plain = json.loads(values)
        return self._reference.call(row, plain, self._differentiated, **json.loads(rounding))

    def accepts(self, row: list[RawTensor], values: str) -> Objection | None:
        return self._acceptor.call(row, json.loads(values))

    def is_debugged(self) -> bool:
        """Whether a call that has taken minutes may only be waiting in a debugger."""
        return self._is_traced or _is_debugger_attached()

    def start_worker(self) -> str | None:
        return self._worker.start()

    def ask_worker(self, request: str, seconds: float | None) -> str | WorkerFailure:
        answer: str | WorkerFailure = self._worker.ask(request, seconds)
        return answer

    def stop_worker(self) -> None:
        self._worker.stop()

    def script(self, reproducer: str, buffers: Sequence[GuardedBuffer]) -> str | Uncopyable:
        """The text of a failure's script, or the reason that there can be none."""
        try:
            return script_for(self.recipe, json.loads(reproducer), buffers)
        except Uncopyable as reason:
            return reason


def devices_of(device: object) -> list[object]:
    if device == []:
        raise ValueError("device is empty; pass None for its default")
    return list(device) if isinstance(device, list) else [device]


@contextmanager
def open_host(kernel: Kernel, op: str | Op, keywords: Mapping[str, Any]) -> Iterator[Host]:
    """A host that is ready to run, from the keywords of `check`."""
    rest = dict(keywords)
    framework = framework_named(rest.pop("framework"), devices_of(rest.pop("device"))[0])
    capabilities = {name: value for name in _CAPABILITIES if (value := rest.pop(name)) is not None}
    out = rest.pop("out")
    rest.setdefault("folder", None if out is None else Path(out, name_of(kernel)))
    if not rest["isolate"] and framework.device_fault():
        # An earlier test has broken the device for this process, but a new one can use it.
        rest["isolate"] = True
    recipe = recipe_for(kernel, op, framework, {**rest, "capabilities": capabilities})
    if not faulthandler.is_enabled():
        # The harness passes a worker's crash on to the handler that was installed before its own.
        faulthandler.enable(_terminal.descriptor())
    with closing(Host(recipe)) as host, warnings.catch_warnings():
        # The cases hold NaN and infinities on purpose.
        warnings.simplefilter("ignore", RuntimeWarning)
        yield host


class Job(NamedTuple):
    """A worker that runs a whole shard of the check."""

    number: int
    device: str | None


class KernelWorker(Worker):
    """A fork answers with `serve`. A new interpreter rebuilds that from the kernel's source."""

    def __init__(self, serve: Serve, recipe: Recipe, job: Job | None = None) -> None:
        self._recipe, self._job = recipe, job
        self._environment = {JOB_VARIABLE: str(job.number)} if job else {}
        self._fork = partial(fork, serve, self._environment)
        super().__init__(self._fork if recipe.framework.can_fork else self._spawn)

    def ask(self, request: object, seconds: float | None) -> Any:
        may_lack_thread = self._start is self._fork and threading.active_count() > 1
        answer = super().ask(request, seconds)
        if isinstance(answer, WorkerFailure) and answer.was_blocked and may_lack_thread:
            # It may have waited for a thread of this process, which a fork lacks.
            self._start = self._spawn
            if self.start() is None:
                return self.ask(request, seconds)
            self._start = self._fork
        return answer

    def _spawn(self, channels: Channels) -> Process:
        kernel, judges, framework, request = self._recipe
        source, file = Source(), channels.folder / "kernel.py"
        try:
            kernel_name = source.name_for(kernel, "kernel")
            judge_names = {role: source.name_for(judge, role) for role, judge in judges.items()}
            file.write_text(source.text(), "utf-8")
        except Uncopyable as reason:
            raise ChildProcessError(reason) from None
        setup = _SpawnSetup(
            source_file=str(file),
            kernel_name=kernel_name,
            judge_names=judge_names,
            framework_name=framework.name,
            device=(self._job or framework).device,
            settings=framework.settings(),
            request=request,
            is_job=self._job is not None,
        )
        return spawn(setup.load, framework.environment() | self._environment, channels)


class _SpawnSetup(NamedTuple):
    """What a new interpreter needs to set the check up again."""

    source_file: str
    kernel_name: str
    judge_names: dict[str, str]
    framework_name: str
    device: str | None
    settings: dict[str, Any]
    request: str
    is_job: bool

    def load(self) -> Serve:
        framework = framework_named(self.framework_name, self.device)
        framework.adopt(self.settings)
        framework.require_device()
        defined = runpy.run_path(self.source_file)
        # The kernel's module may have made settings that the test then changed.
        framework.adopt(self.settings)
        judges = {role: defined[name] for role, name in self.judge_names.items()}
        host = Host(Recipe(defined[self.kernel_name], judges, framework, self.request))
        return host.serve_job if self.is_job else host.harness.serve


def _is_thread_traced() -> bool:
    """Whether something steps through the calling thread, other than to measure coverage."""
    tracer = sys.gettrace()
    owner = getattr(tracer, "__module__", None) or type(tracer).__module__
    return tracer is not None and owner.partition(".")[0] != "coverage"


def _is_debugger_attached() -> bool:
    """Whether a debugger has stopped some thread, or is attached to the whole process."""
    frames = (it for top in sys._current_frames().values() for it, _ in traceback.walk_stack(top))
    packages = {str(frame.f_globals.get("__name__")).partition(".")[0] for frame in frames}
    status = Path("/proc/self/status")
    is_traced = status.exists() and b"\nTracerPid:\t0\n" not in status.read_bytes()
    return is_traced or not packages.isdisjoint(_DEBUGGERS)

"""A stretch of time in which Triton's launches go to the simulator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from .._native import LaunchTrace
from .arguments import Arguments
from .gpus import GPUS
from .kernel import Kernel, Lines
from .problems import CannotSimulate, KernelFault
from .sources import calling_site

under_way: list["Simulation"] = []
"""The innermost is last."""


class Schedule(NamedTuple):
    """What a GPU and an autotuner would leave to chance."""

    order: int = 0
    """Programs run in rising order with 0, and in falling order with 1. Any other seeds a shuffle."""
    configuration: int = 0
    """Which of its configurations each autotuner takes, counting round and round."""
    tuning: bool = False
    """Whether an autotuner first times that one and the next."""
    hollow: bool = False
    """Whether each launch is cut short, and PyTorch computes nothing on huge tensors."""


class Launched(NamedTuple):
    kernel: Kernel
    name: str
    grid: tuple[int, int, int]
    storages: list[Any]
    trace: LaunchTrace


@dataclass
class Simulation:
    gpu: str
    is_cuda: bool
    """Whether PyTorch and Triton say that they have this GPU, and not only the simulator."""
    schedule: Schedule | None
    """With none, programs are shuffled, and an autotuner times every configuration."""
    before_launch: Callable[[], None] = lambda: None
    after_launch: Callable[[Launched], None] = lambda launched: None
    has_margins: bool = False

    problem: KernelFault | CannotSimulate | None = None
    """The first that was raised, which the kernel's wrapper may have caught."""
    was_used: bool = False
    """Whether a kernel was compiled for it, or launched in it."""
    compile_seconds: float = 0
    statements: Lines = field(default_factory=dict)
    """Those of the kernel that is being compiled, and whether the compiler has visited each."""
    configurations: dict[str, bool] = field(default_factory=dict)
    """Each that an autotuner could have taken, and whether it did."""
    tuner_caches: dict[object, dict[Any, Any]] = field(default_factory=dict)

    def launch(
        self, kernel: Kernel, name: str, grid: Any, arguments: Arguments, warps: int
    ) -> None:
        __tracebackhide__ = True
        self.was_used = True
        self.before_launch()
        order, _, _, is_hollow = self.schedule or Schedule(order=2)
        schedule = order, GPUS[self.gpu].resident_programs(warps), is_hollow, self.has_margins
        try:
            ending = kernel.native.launch(grid, arguments.raw, schedule, arguments.storage_at)
        except RuntimeError as error:
            self.fail(CannotSimulate(str(error)))
        if isinstance(ending, LaunchTrace):
            self.after_launch(Launched(kernel, name, grid, arguments.storages, ending))
            return
        symptom, message = ending
        if symptom == "refused_launch":
            message += f"\n  at {calling_site()}"
        self.fail(KernelFault(message, symptom))

    def fail(self, problem: KernelFault | CannotSimulate) -> NoReturn:
        __tracebackhide__ = True
        self.problem = self.problem or problem
        raise problem from None


def pretended_gpu() -> str | None:
    """The one that PyTorch now says it has."""
    return under_way[-1].gpu if under_way and under_way[-1].is_cuda else None

"""What the harness is to know of the launches that one call makes in the simulator."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from .._native import GuardedBuffer
from .._triton import simulation
from .._triton.gpus import USUAL_GPU
from .._triton.kernel import Kernel
from .._triton.problems import KernelFault
from .._triton.simulation import Launched, Schedule, Simulation
from .._triton.sources import calling_site
from ._launch import Form, Launch, input_forms_of, schedule_of

Path = tuple[Kernel, bytes]
"""A kernel, and which of its sites a launch has run."""


def simulation_of(launch: Launch) -> Simulation:
    """It has the GPU of any `simulate` that encloses the check."""
    gpu = simulation.pretended_gpu()
    return Simulation(gpu or USUAL_GPU, bool(gpu), Schedule(**schedule_of(launch)))


class Observer:
    def __init__(self, launch: Launch, buffers: Sequence[GuardedBuffer]) -> None:
        self._launch, self._buffers = launch, buffers
        self._question = launch["question"]
        self.simulation = simulation_of(launch)
        self.simulation.after_launch = self._note
        self.simulation.has_margins = self._question == "reach"
        self._launches: list[Launched] = []
        self._paths: set[Path] = set()
        self._observation: dict[str, Any] = {"grids": {}, "products": {}, "ways": [], "margins": []}

    def new_lines(self, known: set[Path]) -> list[tuple[str, int, bool]]:
        """Those of the paths that are not yet `known`, with whether they were reached."""
        new = self._paths - known
        known |= new
        return [(*line, it) for kernel, sites in new for line, it in kernel.lines(sites).items()]

    def observation(self, results: Sequence[Any]) -> dict[str, Any]:
        """With the fields of the harness's `Observation`."""
        simulation = self.simulation
        return self._observation | {
            "is_simulated": simulation.was_used,
            "compile_seconds": simulation.compile_seconds,
            "configurations": simulation.configurations,
            "causes": self._causes(results) if not simulation.problem else [],
        }

    def _note(self, launched: Launched) -> None:
        for address, place in launched.trace.first_changes():
            self._note_change(address, place)
        if self._question in (None, "reach"):
            self._paths.add((launched.kernel, launched.trace.sites()))
        if self._question == "reach":
            self._observation["ways"] += launched.trace.ways()
            self._observation["margins"] += launched.trace.margins()
        elif self._question == "limits":
            self._note_limits(launched)
        elif isinstance(self._question, dict):
            self._launches.append(launched)

    def _note_change(self, address: int, place: str) -> None:
        for name, form in input_forms_of(self._launch):
            buffer = self._buffers[form["buffer"]]
            offset = address - buffer.address
            if not 0 <= offset < buffer.stop - buffer.start:
                continue
            if _is_in_gap(offset // form["item_bytes"], form):
                message = f"a stray access: it wrote between the elements of {name}\n  in {place}"
                self.simulation.fail(KernelFault(message, "out_of_bounds", "write_to_gap"))
            if name not in self._launch["updated"]:
                self._observation.setdefault("site", place)

    def _note_limits(self, launched: Launched) -> None:
        grids, products = self._observation["grids"], self._observation["products"]
        for axis in (1, 2):
            name = f"axis {axis} of the grid of {launched.name}, at {calling_site()}"
            grids[name] = max(launched.grid[axis], grids.get(name, 0))
        for line, product in launched.trace.products():
            products[line] = max(product, products.get(line, 0))

    def _causes(self, results: Sequence[Any]) -> list[str]:
        if not isinstance(self._question, dict):
            return []
        taken = [name for name, is_taken in self.simulation.configurations.items() if is_taken]
        causes = [f"the autotuner took the configuration {'; '.join(taken)}"] if taken else []
        if not (self._question["cause"] and results):
            return causes
        result, index = self._question["cause"]
        traces = [launched.trace for launched in self._launches]
        if hasattr(results[result], "data_ptr"):
            address = results[result].detach()[tuple(index)].data_ptr()
            writes = (place for trace in reversed(traces) if (place := trace.last_write(address)))
            causes[:0] = [f"it was last stored in {place}" for place in islice(writes, 1)]
        dots = dict.fromkeys(line for trace in traces if (line := trace.lossy_dot()))
        return causes + [f"a tl.dot cut its float32 operands to TF32, at {line}" for line in dots]


def _is_in_gap(element: int, form: Form) -> bool:
    """No two axes of a layout interleave, so the index follows from the strides, largest first."""
    axes = [
        (stride, size)
        for stride, size in zip(form["strides"], form["shape"])
        if stride and size > 1
    ]
    rest = element - form["offset"]
    for stride, size in sorted(axes, reverse=True):
        rest -= stride * min(max(rest // stride, 0), size - 1)
    return rest != 0

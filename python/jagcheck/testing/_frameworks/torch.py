"""Kernels that take PyTorch tensors, as those in Triton do."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from importlib.util import find_spec
from typing import Any

import torch

from ..._native import GuardedBuffer, Traps
from ..._traps.allocations import AllocatingEverywhere
from ..._traps.dynamo import Compilation
from ..._traps.torch import CpuMemory, DeviceMemory, TrappingAllocator, synchronize
from ..._triton import interpreter, simulation
from ..._workers import forking
from ...adapter import Unsupported
from .._launch import Form
from .._simulate import simulate
from . import torch_settings, torch_steps
from .base import (
    Framework,
    KernelCalls,
    RawTensor,
    first_line_of,
    fits,
    placing_inputs,
    running_compiled,
    stored_part,
    without_spare_rows,
)
from .numpy import array_to_raw
from .shaker import Shaker

_INTERPRETER_GAPS = (
    "races and other faults of a GPU, which the simulator finds if TRITON_INTERPRET is unset"
)


class Torch(Framework):
    name = "torch"

    def __init__(self, device: object) -> None:
        # A bare number is a GPU's. PyTorch would look for one to be sure.
        name = f"cuda:{device}" if isinstance(device, int) else device
        try:
            self._device = torch.device("cpu" if name is None else name)
        except (RuntimeError, TypeError) as error:
            raise ValueError(f"PyTorch cannot use the device {device!r}: {error}") from error
        if self._device.type == "cuda" and simulation.pretended_gpu():
            self._device = torch.device("cpu")
        self.device = str(self._device)
        self.is_on_device = self._device.type != "cpu"
        can_simulate = not self.is_on_device and not interpreter.is_on()
        self.has_schedules = can_simulate and ("triton" in sys.modules or bool(find_spec("triton")))
        self.can_fork = not self.is_on_device and not forking.has_started_cuda()
        self._compilation = Compilation(is_under_dispatch_mode=True)
        self._failed_wait: str | None = None
        self._for_good = ExitStack()

    def require_device(self) -> None:
        try:
            found = torch.empty(0, device=self._device).device
        except (AssertionError, ImportError, RuntimeError) as error:
            # A device that a kernel has broken does exist, and a new process can use it.
            if self.device_fault():
                return
            raise ValueError(f"PyTorch cannot use the device {self.device!r}: {error}") from error
        if self._device.index is None:
            self._device, self.device = found, str(found)

    def device_fault(self) -> str | None:
        failed_wait, self._failed_wait = self._failed_wait, None
        # A kernel on CPU tensors may still use a GPU.
        device = self._device if self.is_on_device else torch.device("cuda")
        if failed_wait or not _has_started(device):
            return failed_wait
        try:
            synchronize(device)
        except RuntimeError as error:
            return first_line_of(error)
        return None

    def settings(self) -> dict[str, Any]:
        gpu = simulation.pretended_gpu()
        return torch_settings.current() | ({"simulated_gpu": gpu} if gpu else {})

    def adopt(self, settings: dict[str, Any]) -> None:
        torch_settings.adopt(settings)
        if "simulated_gpu" in settings and not simulation.pretended_gpu():
            self._for_good.enter_context(simulate(settings["simulated_gpu"]))

    def close(self) -> None:
        self._compilation.close()

    def on_device(self) -> AbstractContextManager[object]:
        # Triton launches on the current device, wherever its tensors lie.
        if not self._can_select_device():
            return nullcontext()
        selected: AbstractContextManager[object]
        selected = torch.get_device_module(self._device).device(self._device)
        return selected

    def untested(self) -> list[str]:
        gaps = {
            _INTERPRETER_GAPS: interpreter.is_on() and interpreter.is_loaded(),
            "any configuration of triton.autotune but the first": interpreter.skips_autotune(),
            "reads outside a tensor, since a device has no guard pages": self.is_on_device,
        }
        return [what for what, is_gap in gaps.items() if is_gap]

    def timing_notes(self) -> list[str]:
        if interpreter.is_on() or simulation.under_way:
            return ["Triton ran on the CPU, so its time says nothing of its time on a GPU."]
        return [] if self.is_on_device else [f"PyTorch had {torch.get_num_threads()} threads."]

    def environment(self) -> dict[str, str]:
        return {"TRITON_INTERPRET": "1"} if interpreter.is_on() else {}

    def preamble(self) -> list[str]:
        lines = torch_settings.statements()
        if self._can_select_device():
            lines += [f"torch.{self._device.type}.set_device({self._device.index or 0})"]
        return [
            *(["import torch", *lines] if lines else []),
            *self._compilation.preamble(),
            *(interpreter.SKIP_AUTOTUNE if interpreter.skips_autotune() else []),
        ]

    def tensor(self, buffers: Sequence[GuardedBuffer], form: Form) -> Any:
        return _tensor_in(self._memory(), buffers, form)

    def trapped(
        self, work: KernelCalls, forms: list[Form], buffers: Sequence[GuardedBuffer], traps: Traps
    ) -> list[Any]:
        with ExitStack() as selected:
            with placing_inputs():
                selected.enter_context(self.on_device())
                memory = self._memory()
                tensors = {form["buffer"]: _tensor_in(memory, buffers, form) for form in forms}
                allocator = TrappingAllocator(memory, traps)
            try:
                with running_compiled(self._compilation), AllocatingEverywhere(allocator):
                    results = work(tensors)
            except Exception:
                if not allocator.failure:
                    raise
            finally:
                self.wait_for(None)
                memory.copy_back()
        if allocator.failure:
            raise Unsupported(f"its traps could not be laid: {allocator.failure.splitlines()[0]}")
        return results

    def with_gradients(
        self,
        function: Callable[..., list[Any]],
        inputs: list[Any],
        upstream: list[tuple[int, Any]],
    ) -> list[Any]:
        with torch.enable_grad():
            results = function(*(it.requires_grad_() for it in inputs))
            if not all(at < len(results) and fits(results[at], it) for at, it in upstream):
                return results
            # A result that depends on no input, as that of empty rows may, is outside the graph.
            linked = [(at, it) for at, it in upstream if getattr(results[at], "requires_grad", 0)]
            outputs = [without_spare_rows(results[at], it) for at, it in linked]
            gradients = [None] * len(inputs)
            if linked:
                pulled = [it for _, it in linked]
                gradients = torch.autograd.grad(outputs, inputs, pulled, allow_unused=True)
        return results + [
            torch.zeros_like(x) if it is None else it for x, it in zip(inputs, gradients)
        ]

    def overwrite(self, tensor: Any, source: Any) -> None:
        part = stored_part(tensor.stride())
        tensor.detach()[part].copy_(source.detach()[part])

    def with_shaken_steps(
        self, function: Callable[[list[Any]], list[Any]], inputs: list[Any], shaker: Shaker
    ) -> list[Any]:
        with torch_steps.shaking(shaker, inputs):
            return function(inputs)

    def from_array(self, array: Any) -> Any:
        return torch.from_numpy(array)

    def to_raw(self, result: Any) -> RawTensor | None:
        if not isinstance(result, torch.Tensor):
            return array_to_raw(result)
        if result.is_nested:
            return None
        dense = result.detach().to_dense().cpu()
        name = str(dense.dtype).removeprefix("torch.")
        # NumPy lacks some floats, but has an integer of each size.
        bits = dense.view(getattr(torch, f"int{min(8 * dense.element_size(), 64)}"))
        return name, tuple(dense.shape), bits.numpy().tobytes()

    def wait_for(self, results: Any) -> None:
        try:
            if self.is_on_device:
                synchronize(self._device)
        except RuntimeError as error:
            self._failed_wait = first_line_of(error)
            raise

    def _memory(self) -> CpuMemory:
        return (DeviceMemory if self.is_on_device else CpuMemory)(self._device)

    def _can_select_device(self) -> bool:
        return self.is_on_device and hasattr(getattr(torch, self._device.type, None), "device")


def _has_started(device: Any) -> bool:
    module = getattr(torch, device.type, None)
    if module is None or not getattr(module, "is_initialized", module.is_available)():
        return False
    return bool((device.index or 0) < module.device_count())


def _tensor_in(memory: CpuMemory, buffers: Sequence[GuardedBuffer], form: Form) -> Any:
    buffer, dtype = buffers[form["buffer"]], getattr(torch, form["dtype"])
    return memory.tensor(buffer, dtype, form["offset"], form["shape"], form["strides"])

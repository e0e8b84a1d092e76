"""Kernels that take PyTorch tensors, as those in Triton do."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import torch

from ..._native import GuardedBuffer, Traps
from ..._traps import triton
from ..._traps.allocations import AllocatingEverywhere
from ..._traps.dynamo import Compilation
from ..._traps.torch import CpuMemory, DeviceMemory, TrappingAllocator, synchronize
from ..._workers import forking
from ...adapter import Unsupported
from .._launch import Form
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

_SKIP_AUTOTUNE = [
    "import triton",
    "triton.runtime.Autotuner._bench = lambda *_, **__: [0.0]  # It takes its first configuration.",
]

_TRITON_ALIGNMENT = 16
"""Triton's tensor descriptors require it."""


class Torch(Framework):
    name = "torch"

    def __init__(self, device: object) -> None:
        # A bare number is a GPU's. PyTorch would look for one to be sure.
        name = f"cuda:{device}" if isinstance(device, int) else device
        try:
            self._device = torch.device("cpu" if name is None else name)
        except (RuntimeError, TypeError) as error:
            raise ValueError(f"PyTorch cannot use the device {device!r}: {error}") from error
        self.device = str(self._device)
        self.is_on_device = self._device.type != "cpu"
        self.can_fork = not self.is_on_device and not forking.has_started_cuda()
        self._compilation = Compilation(is_under_dispatch_mode=True)
        self._failed_wait: str | None = None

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
        return torch_settings.current()

    def adopt(self, settings: dict[str, Any]) -> None:
        torch_settings.adopt(settings)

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
            "any configuration of triton.autotune but the first": _is_autotune_skipped(),
            "reads outside a tensor, since a device has no guard pages": self.is_on_device,
        }
        return [what for what, is_gap in gaps.items() if is_gap]

    def timing_notes(self) -> list[str]:
        if triton.is_interpreted():
            return ["Triton is interpreted, so its time says nothing of its time on a GPU."]
        return [] if self.is_on_device else [f"PyTorch had {torch.get_num_threads()} threads."]

    def environment(self) -> dict[str, str]:
        return {"TRITON_INTERPRET": "1"} if triton.is_interpreted() else {}

    def preamble(self) -> list[str]:
        lines = torch_settings.statements()
        if self._can_select_device():
            lines += [f"torch.{self._device.type}.set_device({self._device.index or 0})"]
        return [
            *(["import torch", *lines] if lines else []),
            *self._compilation.preamble(),
            *(_SKIP_AUTOTUNE if _is_autotune_skipped() else []),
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


def _is_autotune_skipped() -> bool:
    return triton.is_interpreted() and triton.has_autotuned_kernels()


def _tensor_in(memory: CpuMemory, buffers: Sequence[GuardedBuffer], form: Form) -> Any:
    buffer, dtype = buffers[form["buffer"]], getattr(torch, form["dtype"])
    if triton.is_watched():
        # Only the interpreter's hooks see a read into the padding, so only they get alignment.
        buffer.align(_TRITON_ALIGNMENT)
    return memory.tensor(buffer, dtype, form["offset"], form["shape"], form["strides"])

"""Kernels that take PyTorch tensors, as those in Triton do."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..._native import Loan, Traps
from ..._traps import triton
from ..._traps.torch import AllocatingEverywhere, Allocator, Memory
from ...adapter import forking
from .._launch import Form
from .base import Framework, Plain, Work, fits, stored_part, without_spare_rows
from .numpy import plain_array

_SKIP_AUTOTUNE = [
    "import triton",
    "triton.runtime.Autotuner._bench = lambda *_, **__: [0.0]  # It takes its first configuration.",
]


class Torch(Framework):
    name = "torch"

    def __init__(self, device: object) -> None:
        try:
            self._device = torch.empty(0, device="cpu" if device is None else device).device
        except (AssertionError, RuntimeError, TypeError) as error:
            raise ValueError(f"PyTorch cannot use the device {device!r}: {error}") from error
        self.device = str(self._device)
        self.is_on_device = self._device.type != "cpu"
        self.can_fork = not self.is_on_device and not forking.has_started_cuda()
        if triton.is_interpreted():
            self.floats = ("float32", "float16")

    def untested(self) -> list[str]:
        gaps = {
            "bfloat16 in Triton's interpreter, which computes it wrongly": triton.is_interpreted(),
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
        return _SKIP_AUTOTUNE if _is_autotune_skipped() else []

    def tensor(self, loans: Sequence[Loan], form: Form) -> Any:
        return _lent(Memory(self._device, self.is_on_device), loans, form)

    def trapped(
        self, work: Work, forms: list[Form], loans: Sequence[Loan], traps: Traps
    ) -> list[Any]:
        memory = Memory(self._device, self.is_on_device)
        tensors = {form["buffer"]: _lent(memory, loans, form) for form in forms}
        with AllocatingEverywhere(Allocator(memory, traps)):
            results = work(tensors)
        self.wait_for(results)
        memory.copy_back()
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

    def from_array(self, array: Any) -> Any:
        return torch.from_numpy(array)

    def plain(self, result: Any) -> Plain | None:
        if not isinstance(result, torch.Tensor):
            return plain_array(result)
        if result.is_nested:
            return None
        dense = result.detach().to_dense().cpu()
        name = str(dense.dtype).removeprefix("torch.")
        # NumPy lacks some floats, but has an integer of each size.
        bits = dense.view(getattr(torch, f"int{min(8 * dense.element_size(), 64)}"))
        return name, tuple(dense.shape), bits.numpy().tobytes()

    def wait_for(self, results: Any) -> None:
        if self.is_on_device:
            torch.get_device_module(self._device).synchronize(self._device)


def _is_autotune_skipped() -> bool:
    return triton.is_interpreted() and triton.has_autotuned_kernels()


def _lent(memory: Memory, loans: Sequence[Loan], form: Form) -> Any:
    loan, dtype = loans[form["buffer"]], getattr(torch, form["dtype"])
    return memory.tensor(loan, dtype, form["offset"], form["shape"], form["strides"])

"""PyTorch tensors in the harness's memory: the inputs of a kernel, and those that it allocates."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from .._native import GuardedBuffer, Traps
from .allocations import ALIGNMENT, Allocator, swap_memory

# Looking for dead copies is amortized. An op earns a look at this many, and an allocation one more
# for each page.
_COPIES_PER_OP = 16
_PAGE_BYTES = 4096


class CpuMemory:
    """Makes tensors over the harness's buffers, with no copy."""

    def __init__(self, device: Any) -> None:
        self.device = device

    def tensor(self, buffer: GuardedBuffer, dtype: Any, *offset_shape_and_strides: Any) -> Any:
        storage = torch.empty(0, device=self.device).untyped_storage()
        swap_memory(storage, self._storage(buffer, buffer.runs))
        tensor = torch.empty(0, dtype=dtype, device=self.device)
        return tensor.set_(storage, *offset_shape_and_strides)

    def allocate(self, traps: Traps, label: str, count: int, item_bytes: int) -> Any:
        """A storage full of poison."""
        return self._storage(traps.allocate(label, count, item_bytes, ALIGNMENT, False), [])

    def can_allocate(self) -> bool:
        return True

    def free_dead(self) -> None:
        """Called before each op. Here the harness frees a buffer that nothing holds."""

    def copy_back(self) -> None:
        """Lets the harness see what the kernel did. Here it already does."""

    def _storage(self, buffer: GuardedBuffer, runs: list[tuple[int, int]]) -> Any:
        """The buffer. Of it and its canaries, only `runs` have contents that matter."""
        return _with_canaries(buffer)[buffer.start : buffer.stop]


class _Copy(NamedTuple):
    on_host: Any
    on_device: Any
    runs: list[tuple[int, int]]
    own_uses: int
    """The count of references to the copy once no tensor lies in it."""

    def copy_back(self) -> None:
        for start, stop in self.runs:
            self.on_host[start:stop].copy_(self.on_device[start:stop])


class DeviceMemory(CpuMemory):
    """Each tensor is a copy of its buffer, with the canaries around it."""

    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self._module = torch.get_device_module(device)
        self._copies: list[_Copy] = []
        self._credit = 0

    def allocate(self, traps: Traps, label: str, count: int, item_bytes: int) -> Any:
        self._credit += count * item_bytes // _PAGE_BYTES
        self.free_dead()
        # Only the canaries of the buffer are ever touched, so the rest of it takes no memory.
        buffer = traps.allocate(label, count, item_bytes, ALIGNMENT, True)
        canaries = [(0, buffer.start), (buffer.stop, len(np.asarray(buffer)))]
        return self._storage(buffer, canaries).fill_(traps.poison)

    def can_allocate(self) -> bool:
        # A stream that is being captured in a graph allows no copy from the host, and no wait.
        return not getattr(self._module, "is_current_stream_capturing", bool)()

    def free_dead(self) -> None:
        self._credit += _COPIES_PER_OP
        if self._credit < len(self._copies) or not self.can_allocate():
            return
        live: list[_Copy] = []
        dead: list[_Copy] = []
        for copy in self._copies:
            (live if _uses_of(copy.on_device) > copy.own_uses else dead).append(copy)
        if dead:
            # Any stream may still be writing to them.
            synchronize(self.device)
        for copy in dead:
            copy.copy_back()
        self._copies, self._credit = live, 0

    def copy_back(self) -> None:
        while self._copies:
            self._copies.pop().copy_back()

    def _storage(self, buffer: GuardedBuffer, runs: list[tuple[int, int]]) -> Any:
        on_host = _with_canaries(buffer)
        copy = torch.empty(len(on_host), dtype=torch.uint8, device=self.device).untyped_storage()
        for start, stop in runs:
            copy[start:stop].copy_(on_host[start:stop])
        self._copies.append(_Copy(on_host, copy, runs, _uses_of(copy)))
        return copy[buffer.start : buffer.stop]


class TrappingAllocator(Allocator):
    """Moves each tensor that a kernel allocates between guards. An empty one gets poison."""

    def __init__(self, memory: CpuMemory, traps: Traps) -> None:
        super().__init__(memory.device, self._storage_for)
        self._memory, self._traps = memory, traps
        self.failure: str | None = None
        """Why some tensor was left without traps. That is never the kernel's exception."""

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        self._memory.free_dead()
        return super().call(function, args, kwargs)

    def _move(self, tensor: Any, name: str, written: int) -> None:
        try:
            if self._memory.can_allocate():
                super()._move(tensor, name, written)
        except (MemoryError, RuntimeError) as error:
            self.failure = f"{type(error).__name__}: {error}"

    def _storage_for(self, tensor: Any, name: str) -> Any:
        label, size = f"a tensor of shape {list(tensor.shape)} from {name}", tensor.element_size()
        return self._memory.allocate(
            self._traps, label, len(tensor.untyped_storage()) // size, size
        )


class AllocatingInPython(TorchFunctionMode):  # type: ignore[misc]
    """Sees only the calls that the kernel's own Python makes, and keeps every bit of them."""

    def __init__(self, allocator: Allocator) -> None:
        super().__init__()
        self._allocator = allocator

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if torch.compiler.is_compiling():
            return function(*args, **kwargs or {})
        return self._allocator.call(function, args, kwargs or {})


def synchronize(device: Any) -> None:
    # MPS has one device, so its `synchronize` takes no argument.
    torch.get_device_module(device).synchronize(*([] if device.type == "mps" else [device]))


def _with_canaries(buffer: GuardedBuffer) -> Any:
    return torch.from_numpy(np.asarray(buffer)).untyped_storage()


def _uses_of(storage: Any) -> int:
    return int(torch._C._storage_Use_Count(storage._cdata))

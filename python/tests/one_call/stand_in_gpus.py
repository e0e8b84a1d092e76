"""Two GPUs for PyTorch, called "cpu:0" and "cpu:1", which keep CUDA's rules in the host's memory.

- A launch goes to the current device, which is the first until another is selected.
- An illegal address is reported only by a later call, and then by every one.
- Memory runs out.
"""

from contextlib import contextmanager

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from jagcheck.testing._frameworks.torch import Torch

ILLEGAL_ADDRESS = "CUDA error: an illegal memory access was encountered"


class Gpus(TorchDispatchMode):
    def __init__(self, monkeypatch):
        super().__init__()
        self.current, self.is_started, self.is_lost = 0, False, False
        self.capacity, self.peak, self.largest_copy = 1 << 40, 0, 0
        self._blocks = []

        def start(framework, device, start=Torch.__init__):
            start(framework, device)
            framework.is_on_device = True

        monkeypatch.setattr(Torch, "__init__", start)
        for name in ("device", "synchronize", "is_initialized", "device_count"):
            monkeypatch.setattr(torch.cpu, name, getattr(self, name), raising=False)

    @contextmanager
    def device(self, device):
        self.is_started = True
        previous, self.current = self.current, device.index or 0
        try:
            yield
        finally:
            self.current = previous

    def synchronize(self, device):
        self.is_started = True
        if self.is_lost:
            raise RuntimeError(f"{ILLEGAL_ADDRESS}\nFor debugging, consider CUDA_LAUNCH_BLOCKING=1")

    def is_initialized(self):
        return self.is_started

    def device_count(self):
        return 2

    def launch(self, index):
        """As Triton does, on tensors of the device with this index."""
        self.is_lost |= index != self.current

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if "device" in (kwargs or {}):
            self.is_started = True
        if function is torch.ops.aten.copy_.default:
            self.synchronize(None)
            self.largest_copy = max(self.largest_copy, args[1].nbytes)
        made = function(*args, **kwargs or {})
        if function is torch.ops.aten.empty.memory_format:
            self._allocate(made.untyped_storage())
        return made

    def _allocate(self, storage):
        self._blocks = [(block, size) for block, size in self._blocks if not block.expired()]
        total = len(storage) + sum(size for _, size in self._blocks)
        if total > self.capacity:
            raise torch.OutOfMemoryError("CUDA out of memory")
        self._blocks.append((StorageWeakRef(storage), len(storage)))
        self.peak = max(self.peak, total)

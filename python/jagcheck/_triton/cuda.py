"""Has PyTorch say that it has a GPU and that every tensor is on it, while all stay on the CPU.

PyTorch's own code is told the truth, or it would reach for the driver. So is ours.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import torch
import torch.utils._device
from torch.overrides import TorchFunctionMode

from .._traps.patching import Patches
from .gpus import Gpu
from .simulation import pretended_gpu

_GPU = torch.device("cuda", 0)

_ANSWERS = {
    torch.Tensor.device.__get__: _GPU,
    torch.Tensor.is_cuda.__get__: True,
    torch.Tensor.is_cpu.__get__: False,
    torch.Tensor.get_device: 0,
    torch.Tensor.is_pinned: True,
    torch.Tensor.record_stream: None,
}


def pretend(gpu: Gpu, patches: Patches) -> None:
    for name, stand_in in _stand_ins(gpu).items():
        for module in (torch.cuda, getattr(torch, "accelerator", None)):
            patches.wrap(module, name, _for_others, stand_in)
    # A class stays itself, since a module that is imported meanwhile may keep it.
    for selector in (
        torch.cuda.device,
        getattr(getattr(torch, "accelerator", None), "device_index", None),
    ):
        for name in ("__init__", "__enter__", "__exit__"):
            patches.wrap(selector, name, lambda _: _nothing)
    for kind in (torch.cuda.Stream, torch.cuda.Event):
        patches.replace(kind, "__new__", staticmethod(_Stream))
    patches.replace(torch, "Generator", _Generator)
    patches.wrap(torch.utils._device.DeviceContext, "__init__", _with_cpu_for_cuda)
    if not any(isinstance(it, _OnCpu) for it in torch.overrides._get_current_function_mode_stack()):
        patches.wrap(torch.autograd, "_engine_run_backward", _pretending)
        patches.enter_context(_OnCpu())


class _OnCpu(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        is_asked = not torch.compiler.is_compiling() and function in _ANSWERS
        if is_asked and args[0].is_cpu and not _is_asked_by_insider():
            return _ANSWERS[function]
        if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if function is torch.Tensor.cpu:
            # A test takes it for a snapshot.
            return args[0].clone()
        if function is torch.Tensor.to:
            args = [args[0], *map(_cpu_for_cuda, args[1:2]), *args[2:]]
        kwargs = dict(kwargs or {})
        if "device" in kwargs:
            kwargs["device"] = _cpu_for_cuda(kwargs["device"])
        kwargs.pop("pin_memory", None)
        return function(*args, **kwargs)


class _Stream(nullcontext[None]):
    """Also an event. Each launch has ended when it returns, so there is never anything to wait for."""

    cuda_stream = 0
    device = _GPU

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()
        self.synchronize = self.record = self.wait = self.wait_event = self.wait_stream = _nothing

    def record_event(self, event: object = None) -> "_Stream":
        return self

    def query(self) -> bool:
        return True


class _AnyGenerator(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(metaclass=_AnyGenerator):
    def __new__(cls, device: object = "cpu") -> Any:
        return torch._C.Generator(_cpu_for_cuda(device))


def _stand_ins(gpu: Gpu) -> dict[str, Any]:
    """For the functions of `torch.cuda` and `torch.accelerator`."""
    memory = gpu.memory_gib << 30
    properties = SimpleNamespace(
        name=gpu.name,
        major=gpu.major,
        minor=gpu.minor,
        total_memory=memory,
        multi_processor_count=gpu.processors,
        max_threads_per_multi_processor=gpu.threads,
        max_threads_per_block=1024,
        regs_per_multiprocessor=1 << 16,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=gpu.shared_bytes_of_a_program,
        shared_memory_per_multiprocessor=gpu.shared_kib << 10,
        L2_cache_size=gpu.cache_mib << 20,
        warp_size=32,
    )
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "current_device_index": 0,
        "current_accelerator": torch.device("cuda"),
        "get_device_name": gpu.name,
        "get_device_capability": (gpu.major, gpu.minor),
        "get_device_properties": properties,
        "mem_get_info": (memory, memory),
        **dict.fromkeys(
            ("init", "set_device", "set_device_index", "set_stream", "synchronize", "empty_cache")
        ),
        **dict.fromkeys(("current_stream", "default_stream"), _Stream()),
        "stream": nullcontext(),
    }
    return {
        **{name: _answering(answer) for name, answer in answers.items()},
        **dict.fromkeys(("manual_seed", "manual_seed_all"), torch.default_generator.manual_seed),
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
    }


def _for_others(real: Callable[..., Any], stand_in: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real, updated=())
    def either(*args: Any, **kwargs: Any) -> Any:
        # A module that was imported meanwhile may have kept this function.
        is_pretended = pretended_gpu() and not _is_asked_by_insider()
        return (stand_in if is_pretended else real)(*args, **kwargs)

    return either


def _is_asked_by_insider() -> bool:
    """Of the function that calls this one. Another mode only passes a question on."""
    frame = sys._getframe(2)
    while frame.f_code.co_name == "__torch_function__" and frame.f_back:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).startswith(("torch.", "jagcheck."))


def _answering(answer: object) -> Callable[..., object]:
    return lambda *args, **kwargs: answer


def _nothing(*args: object, **kwargs: object) -> None:
    pass


def _cpu_for_cuda(device: object) -> object:
    is_named = isinstance(device, str | torch.device) and str(device).startswith("cuda")
    return "cpu" if is_named or isinstance(device, int) else device


def _with_cpu_for_cuda(initialize: Callable[..., None]) -> Callable[..., None]:
    """A default device is filled in after this mode has seen a call."""
    return lambda context, device: initialize(context, _cpu_for_cuda(device))


def _pretending(run_backward: Callable[..., Any]) -> Callable[..., Any]:
    """A mode is off inside the call that it handles, and a backward pass is inside one."""

    def pretending(*args: Any, **kwargs: Any) -> Any:
        with _OnCpu():
            return run_backward(*args, **kwargs)

    return pretending

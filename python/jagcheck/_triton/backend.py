"""The simulator as a back end of Triton: a compiler that stops at the first IR, and a driver."""

import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.backends import Backend, backends
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler.code_generator import CodeGenerator

from .._native import __version__
from .._traps.patching import Patches
from .arguments import Arguments
from .gpus import GPUS
from .kernel import Kernel, noting_statements
from .problems import CannotSimulate, OnDevice
from .simulation import Simulation

_WARP_SIZE = 32


def install(simulation: Simulation, patches: Patches) -> None:
    config, driver = triton.runtime.driver, Driver(simulation, patches)
    driver.keep_compiling_here()
    patches.replace(config, "_active", driver)
    patches.replace(config, "_default", driver)
    # Triton requires that only one back end takes a target. torch.compile looks for these names.
    patches.callback(_set_backends, dict(backends))
    _set_backends({"nvidia": Backend(Compiler, Driver), "cpu": Backend(_CpuCompiler, Driver)})
    patches.wrap(triton.JITFunction, "_do_compile", _watched, simulation)
    patches.wrap(triton.compiler.ASTSource, "hash", _with_file)


class Compiler(CUDABackend):  # type: ignore[misc]
    def __init__(self, target: GPUTarget) -> None:
        # torch.compile makes a target of its own, which has no capability if it is for a CPU.
        super().__init__(GPUTarget(target.backend, _driver().get_current_target().arch, _WARP_SIZE))
        self.binary_ext = "generic"
        _driver().keep_compiling_here()

    def hash(self) -> str:
        return f"jagcheck-{__version__}-simulator-{self.target.backend}-{self.target.arch}"

    @staticmethod
    def parse_attr(specialization: str) -> list[Any]:
        # Alignment changes no result, and each pattern of it would be one more compilation.
        return []

    def parse_options(self, options: dict[str, Any]) -> Any:
        # Only a debug build keeps assertions. It would also forbid every overflow.
        forced = {} if options.get("debug") else {"debug": True, "sanitize_overflow": False}
        return super().parse_options({**options, **forced})

    def add_stages(self, stages: dict[str, Any], options: Any, language: Any) -> None:
        if language.name != "TRITON":
            _driver().simulation.fail(CannotSimulate("the simulator cannot run a kernel in Gluon"))
        stages["ttir"] = lambda module, data: self.make_ttir(
            module, data, options, self.target.arch
        )
        stages[self.binary_ext] = _in_generic_form


class _CpuCompiler(Compiler):
    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return bool(target.backend == "cpu")


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._types, self._metadata = list(source.signature.values()), metadata
        self._kernel: Kernel | None = None

    def __call__(self, x: int, y: int, z: int, stream: int, text: bytes, *rest: Any) -> None:
        __tracebackhide__ = True
        _, description, on_entry, on_exit, *values = rest
        simulation, metadata = _driver().simulation, self._metadata
        try:
            kernel = self._kernel = self._kernel or Kernel(text, metadata.statements)
            # Each question to a tensor would go through the mode that answers for CUDA.
            with _without_modes() if simulation.is_cuda else nullcontext():
                arguments = Arguments(self._types, values, GPUS[simulation.gpu].major >= 9)
        except OnDevice as obstacle:
            simulation.fail(obstacle)
        except RuntimeError as error:
            simulation.fail(CannotSimulate(str(error)))
        if on_entry:
            on_entry(description)
        simulation.launch(kernel, metadata.name, (x, y, z), arguments, metadata.num_warps)
        if on_exit:
            on_exit(description)


class Device(int):
    """Device 0, but with compiled kernels of its own: Triton keeps those by device."""

    target: GPUTarget

    def __eq__(self, other: object) -> bool:
        return self.target == other.target if isinstance(other, Device) else other == 0

    def __hash__(self) -> int:
        return hash(self.target)


class Driver(DriverBase):  # type: ignore[misc]
    launcher_cls = Launcher

    def __init__(self, simulation: Simulation, patches: Patches) -> None:
        self.simulation, self._patches, self._device = simulation, patches, Device()
        # Libraries take the target's name for that of a device in PyTorch.
        name = "cuda" if simulation.is_cuda else "cpu"
        self._device.target = GPUTarget(name, GPUS[simulation.gpu].capability, _WARP_SIZE)

    def keep_compiling_here(self) -> None:
        """torch.compile would hand kernels to processes that lack this back end."""
        config: Any = sys.modules.get("torch._inductor.config")
        if config and config.compile_threads != 1:
            self._patches.callback(setattr, config, "compile_threads", config.compile_threads)
            config.compile_threads = 1

    @property
    def utils(self) -> "Driver":
        return self

    @classmethod
    def is_active(cls) -> bool:
        return True

    def get_current_target(self) -> GPUTarget:
        return self._device.target

    def get_current_device(self) -> int:
        return self._device

    def set_current_device(self, device: object) -> None:
        """There is only one."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0) if self.simulation.is_cuda else torch.device("cpu")

    def get_device_interface(self) -> Any:
        return getattr(sys.modules["torch"], self.get_current_target().backend)

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return divmod(GPUS[self.simulation.gpu].capability, 10)

    def get_device_properties(self, device: object = None) -> dict[str, int]:
        gpu = GPUS[self.simulation.gpu]
        return {
            "max_shared_mem": gpu.shared_bytes_of_a_program,
            "max_num_regs": 1 << 16,
            "multiprocessor_count": gpu.processors,
            "warpSize": _WARP_SIZE,
        }

    def load_binary(self, name: str, text: bytes, *_: object) -> tuple[object, ...]:
        """A module, a function, and the registers, spills and most threads of that."""
        # A module would have to be unloaded later, by whichever driver is active then.
        return None, text, 32, 0, 1024

    def get_benchmarker(self) -> Callable[..., Any]:
        self.simulation.fail(CannotSimulate("the simulator cannot time a kernel"))

    def map_python_to_cpp_type(self, name: str) -> str:
        self.simulation.fail(CannotSimulate("the simulator cannot launch a kernel from C++"))


def _driver() -> Driver:
    driver: Driver = triton.runtime.driver.active
    return driver


def _without_modes() -> Any:
    return sys.modules["torch"]._C.DisableTorchFunction()


def _set_backends(all_of_them: dict[str, Any]) -> None:
    backends.clear()
    backends.update(all_of_them)


def _watched(compile_: Callable[..., Any], simulation: Simulation) -> Callable[..., Any]:
    def watched(*args: Any, **kwargs: Any) -> Any:
        started, simulation.was_used = time.perf_counter(), True
        with Patches() as patches:
            patches.callback(simulation.statements.clear)
            visitor = CodeGenerator, "visit_compound_statement"
            patches.wrap(*visitor, noting_statements, simulation.statements)
            try:
                return compile_(*args, **kwargs)
            finally:
                simulation.compile_seconds += time.perf_counter() - started

    return watched


def _with_file(hash_of: Callable[[Any], str]) -> Callable[[Any], str]:
    """Or else the cache would give a copy of a kernel the lines of the original's file."""
    return lambda source: hash_of(source) + str(source.fn.fn.__code__.co_filename)


def _in_generic_form(module: Any, metadata: dict[str, Any]) -> bytes:
    # Wrappers divide by the shared memory that a kernel takes, which is not modelled.
    metadata.update(name=module.get_entry_func_name(), shared=1, cluster_dims=(1, 1, 1))
    metadata["statements"] = [(*line, it) for line, it in _driver().simulation.statements.items()]
    # Triton has no call for that form, but MLIR prints an invalid module in it. This attribute makes
    # the module invalid, since its name has no dialect.
    module.set_attr("generic", ir.builder(module.context).get_int32_attr(0))
    return str(module).encode()

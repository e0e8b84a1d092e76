"""Kernels that take JAX arrays. Those are copies that cannot change, so no trap applies."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax._src import xla_bridge

from ..._native import GuardedBuffer
from .._launch import Form, array_in
from .base import Framework, RawTensor, first_line_of, fits, without_spare_rows
from .numpy import array_to_raw, dtype_named

_DEFAULT_SETTINGS = {"jax_default_matmul_precision": None, "jax_enable_x64": False}


class Jax(Framework):
    name = "jax"
    has_layouts = False
    can_fork = False

    def __init__(self, device: Any) -> None:
        if isinstance(device, jax.Device):
            index = jax.local_devices(backend=device.platform).index(device)
            device = f"{device.platform}:{index}"
        if device is not None and not re.fullmatch(r"\w+(:\d+)?", str(device)):
            raise ValueError(f'JAX has no device {device!r}; name one as "gpu" or "gpu:1"')
        self.device = None if device is None else str(device)
        self._choose_index_dtypes()

    @cached_property
    def _device(self) -> Any:
        platform, _, index = (self.device or "").partition(":")
        try:
            devices = jax.local_devices(backend=platform or None)
        except RuntimeError as error:
            raise ValueError(f"JAX cannot use the device {self.device!r}: {error}") from error
        if int(index or 0) >= len(devices):
            raise ValueError(f"JAX cannot use the device {self.device!r}: it has only {devices}")
        return devices[int(index or 0)]

    def _choose_index_dtypes(self) -> None:
        self.index_dtypes = Framework.index_dtypes if jax.config.jax_enable_x64 else ("int32",)

    def require(self, dtypes: list[str], has_gradients: bool) -> None:
        for name in dtypes:
            if name.endswith("64") and not jax.config.jax_enable_x64:
                raise ValueError(f"JAX has no {name} until jax_enable_x64 is set")

    def require_device(self) -> None:
        _ = self._device

    def device_fault(self) -> str | None:
        if not xla_bridge.backends_are_initialized():
            return None
        device = self._device
        try:
            np.asarray(jax.device_put(np.zeros(1, np.float32), device))
        except (RuntimeError, ValueError) as error:
            return first_line_of(error)
        return None

    def settings(self) -> dict[str, Any]:
        return {name: getattr(jax.config, name) for name in _DEFAULT_SETTINGS}

    def adopt(self, settings: dict[str, Any]) -> None:
        for name, value in settings.items():
            jax.config.update(name, value)
        self._choose_index_dtypes()

    def on_device(self) -> AbstractContextManager[object]:
        selected: AbstractContextManager[object] = jax.default_device(self._device)
        return selected

    def untested(self) -> list[str]:
        return ["memory, which JAX keeps to itself"]

    def environment(self) -> dict[str, str]:
        # Otherwise each process takes three quarters of a GPU's memory as it starts.
        variables = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        if jax.config.jax_enable_x64:
            variables["JAX_ENABLE_X64"] = "1"
        if getattr(jax.config, "jax_num_cpu_devices", -1) > 0:
            variables["JAX_NUM_CPU_DEVICES"] = str(jax.config.jax_num_cpu_devices)
        return variables

    def preamble(self) -> list[str]:
        changed = [it for it in self.settings().items() if it[1] != _DEFAULT_SETTINGS[it[0]]]
        lines = [f"jax.config.update({name!r}, {value!r})" for name, value in changed]
        if self.device is not None:
            platform, _, index = self.device.partition(":")
            device = f"jax.local_devices(backend={platform!r})[{int(index or 0)}]"
            lines += [f"jax.config.update('jax_default_device', {device})"]
        return ["import jax", *lines] if lines else []

    def tensor(self, buffers: Sequence[GuardedBuffer], form: Form) -> Any:
        array = array_in(buffers, form, dtype_named(form["dtype"]))
        return jax.device_put(np.array(array), self._device)

    def with_gradients(
        self,
        function: Callable[..., list[Any]],
        inputs: list[Any],
        upstream: list[tuple[int, Any]],
    ) -> list[Any]:
        def pulled(*inputs: Any) -> tuple[list[Any], list[Any]]:
            results = function(*inputs)
            if all(at < len(results) and fits(results[at], it) for at, it in upstream):
                return [without_spare_rows(results[at], it) for at, it in upstream], results
            return [], results

        outputs, pull, results = jax.vjp(pulled, *inputs, has_aux=True)
        if not outputs:
            return list(results)
        return [*results, *pull([it.astype(to.dtype) for (_, it), to in zip(upstream, outputs)])]

    def in_float64(self) -> AbstractContextManager[object]:
        enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
        context: AbstractContextManager[object] = enable_x64(True)
        return context

    def from_array(self, array: Any) -> Any:
        return jax.numpy.asarray(array)

    def to_raw(self, result: Any) -> RawTensor | None:
        return array_to_raw(result)

    def wait_for(self, results: Any) -> None:
        jax.block_until_ready(results)

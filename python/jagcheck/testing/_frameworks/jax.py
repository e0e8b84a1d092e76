"""Kernels that take JAX arrays. Those are copies that cannot change, so no trap applies."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax
import numpy as np

from ..._native import Loan
from .._launch import Form, array_in
from .base import Framework, Plain, fits, without_spare_rows
from .numpy import dtype_named, plain_array


class Jax(Framework):
    name = "jax"
    has_layouts = False
    can_fork = False

    def __init__(self, device: Any) -> None:
        is_named = device is None or isinstance(device, str)
        self._device = jax.devices(device)[0] if is_named else device
        self.device = None if device is None else self._device.platform
        if not jax.config.jax_enable_x64:
            self.index_dtypes = ("int32",)

    def require(self, dtypes: list[str], has_gradients: bool) -> None:
        for name in dtypes:
            if name.endswith("64") and not jax.config.jax_enable_x64:
                raise ValueError(f"JAX has no {name} until jax_enable_x64 is set")

    def untested(self) -> list[str]:
        return ["memory, which JAX keeps to itself"]

    def environment(self) -> dict[str, str]:
        return {"JAX_ENABLE_X64": "1"} if jax.config.jax_enable_x64 else {}

    def tensor(self, loans: Sequence[Loan], form: Form) -> Any:
        array = array_in(loans, form, dtype_named(form["dtype"]))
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

    def plain(self, result: Any) -> Plain | None:
        return plain_array(result)

    def wait_for(self, results: Any) -> None:
        jax.block_until_ready(results)

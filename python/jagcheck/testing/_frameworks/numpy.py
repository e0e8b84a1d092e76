"""Kernels that take NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._native import GuardedBuffer, Traps
from ..._traps.dynamo import Compilation
from .._launch import Form, array_in
from .base import Framework, KernelCalls, RawTensor, running_compiled, stored_part
from .numpy_steps import Shaken
from .shaker import Shaker


class NumPy(Framework):
    name = "numpy"
    floats = ("float32", "float16")

    def __init__(self, device: object) -> None:
        if device not in (None, "cpu"):
            raise ValueError(f'NumPy has no device {device!r}; say framework="torch" or "jax"')
        # torch.compile also takes functions on NumPy's arrays.
        self._compilation = Compilation(is_under_dispatch_mode=False)

    def require(self, dtypes: list[str], has_gradients: bool) -> None:
        if has_gradients:
            raise ValueError('NumPy has no gradients; say framework="torch" or "jax"')

    def close(self) -> None:
        self._compilation.close()

    def preamble(self) -> list[str]:
        return self._compilation.preamble()

    def tensor(self, buffers: Sequence[GuardedBuffer], form: Form) -> Any:
        return array_in(buffers, form, dtype_named(form["dtype"]))

    def trapped(
        self, work: KernelCalls, forms: list[Form], buffers: Sequence[GuardedBuffer], traps: Traps
    ) -> list[Any]:
        tensors = {form["buffer"]: self.tensor(buffers, form) for form in forms}
        with running_compiled(self._compilation):
            return traps.around_numpy(lambda: work(tensors))

    def overwrite(self, tensor: Any, source: Any) -> None:
        part = stored_part(tensor.strides)
        tensor[part] = source[part]

    def with_shaken_steps(
        self, function: Callable[[list[Any]], list[Any]], inputs: list[Any], shaker: Shaker
    ) -> list[Any]:
        return function([Shaken.of(it, shaker) for it in inputs])

    def from_array(self, array: Any) -> Any:
        return array

    def to_raw(self, result: Any) -> RawTensor | None:
        return array_to_raw(result)


def dtype_named(name: str) -> Any:
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        return getattr(ml_dtypes, name)
    return np.dtype(name)


def array_to_raw(result: Any) -> RawTensor | None:
    if not hasattr(result, "__array__") and not isinstance(result, int | float):
        return None
    array = np.asarray(result)
    native = array if array.dtype.isnative else array.byteswap()
    return array.dtype.name, array.shape, native.tobytes()

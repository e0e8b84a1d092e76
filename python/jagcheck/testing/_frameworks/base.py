"""What the harness needs of a library of tensors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from ..._native import GuardedBuffer, Traps
from ..._traps.dynamo import Compilation, NotCompiled
from ...adapter import Unsupported
from .._launch import Form, NoVerdict
from .shaker import Shaker

RawTensor = tuple[str, Sequence[int], bytes]
"""A tensor as its dtype's name, its shape and its elements in row-major order."""

KernelCalls = Callable[[dict[int, Any]], list[Any]]
"""From the input tensors, by the number of their buffer, to the results."""


class Framework(ABC):
    name: str
    device: str | None = None
    floats: Sequence[str] = ("float32", "float16", "bfloat16")
    """The dtypes of a check that names none."""
    index_dtypes: Sequence[str] = ("int64", "int32")
    has_layouts = True
    is_on_device = False
    has_schedules = False
    """Whether a kernel may be one that the simulator runs."""
    can_fork = True

    def require(self, dtypes: list[str], has_gradients: bool) -> None:
        """Raises ValueError unless it supports these dtypes, and gradients if they are wanted."""

    def require_device(self) -> None:
        """Raises ValueError unless this process can use the device. No earlier call uses it."""

    def device_fault(self) -> str | None:
        """The error that every call on the device now gives, as after an illegal address."""
        return None

    def settings(self) -> dict[str, Any]:
        """Those of this process's settings that change results, as JSON."""
        return {}

    def adopt(self, settings: dict[str, Any]) -> None:
        """Applies the `settings` of another process."""

    def close(self) -> None:
        """Undoes what the calls of a check have left in the library."""

    def on_device(self) -> AbstractContextManager[object]:
        """A context that makes the device current, for a kernel to launch and allocate on."""
        return nullcontext()

    def untested(self) -> list[str]:
        return []

    def timing_notes(self) -> list[str]:
        return []

    def environment(self) -> dict[str, str]:
        """The variables that another process needs, to run a kernel as this one does."""
        return {}

    def preamble(self) -> list[str]:
        """The lines that set the library up in a failure's script."""
        return []

    @abstractmethod
    def tensor(self, buffers: Sequence[GuardedBuffer], form: Form) -> Any:
        """A tensor over its buffer, or a copy of that on the device."""

    def trapped(
        self, work: KernelCalls, forms: list[Form], buffers: Sequence[GuardedBuffer], traps: Traps
    ) -> list[Any]:
        """Does `work`, with the traps around its inputs and what it allocates.

        Raises Unsupported if the tensors or their traps cannot be put on the device.
        """
        with placing_inputs():
            tensors = {form["buffer"]: self.tensor(buffers, form) for form in forms}
            self.wait_for(tensors)
        with self.on_device():
            results = work(tensors)
        self.wait_for(results)
        return results

    def with_gradients(
        self,
        function: Callable[..., list[Any]],
        inputs: list[Any],
        upstream: list[tuple[int, Any]],
    ) -> list[Any]:
        """The results, and then the gradient of each input unless a result has a wrong shape.

        A result may have spare rows, which its upstream gradient lacks.
        """
        raise NotImplementedError

    def overwrite(self, tensor: Any, source: Any) -> None:
        """Gives an input the contents of another in its layout, as a user's code would."""
        raise NotImplementedError

    def in_float64(self) -> AbstractContextManager[object]:
        """A context that allows float64, for a reference."""
        return nullcontext()

    def with_shaken_steps(
        self, function: Callable[[list[Any]], list[Any]], inputs: list[Any], shaker: Shaker
    ) -> list[Any]:
        """Calls a reference, and has `shaker` take each of its steps that can be seen."""
        return []

    def from_raw(self, raw: RawTensor, in_float32: bool = False) -> Any:
        """An argument for a reference."""
        dtype, shape, data = raw
        own = "float32" if in_float32 and dtype == "float64" else dtype
        return self.from_array(np.frombuffer(data, dtype).reshape(shape).astype(own))

    @abstractmethod
    def from_array(self, array: Any) -> Any:
        """The library's tensor for a NumPy array."""

    @abstractmethod
    def to_raw(self, result: Any) -> RawTensor | None:
        """None if it is no tensor."""

    def wait_for(self, results: Any) -> None:
        """Returns once the device has computed them."""


@contextmanager
def placing_inputs() -> Iterator[None]:
    """The kernel has not been called yet, so no error here is its fault."""
    try:
        yield
    except Exception as error:
        raise Unsupported(f"its inputs could not be placed: {first_line_of(error)}") from error


@contextmanager
def running_compiled(compilation: Compilation) -> Iterator[None]:
    try:
        with compilation.enforced():
            yield
    except NotCompiled as reason:
        raise NoVerdict(str(reason)) from reason


def first_line_of(error: Exception) -> str:
    """CUDA's errors go on for lines, with advice."""
    return f"{type(error).__name__}: {error}".splitlines()[0]


def stored_part(strides: Sequence[int]) -> tuple[Any, ...]:
    """An index that leaves one slice of each broadcast axis."""
    return (*(slice(1 if stride == 0 else None) for stride in strides), ...)


def fits(result: Any, upstream: Any) -> bool:
    """Whether the result has the shape of its upstream gradient, but for any spare rows."""
    shape, wanted = getattr(result, "shape", None), upstream.shape
    if shape is None or len(shape) != len(wanted):
        return False
    return bool(shape[1:] == wanted[1:] and shape[:1] >= wanted[:1])


def without_spare_rows(result: Any, upstream: Any) -> Any:
    return result if result.shape == upstream.shape else result[: len(upstream)]

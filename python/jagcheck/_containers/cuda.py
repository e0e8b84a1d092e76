"""What a call on CUDA tensors needs of their library. This serves any that speaks DLPack."""

import sys
from typing import Any

from jagcheck._containers.protocols import dlpack_capsule

# DLPack's numbers for a GPU's memory and for managed memory, and for the default stream.
CUDA, MANAGED = 2, 13
DEFAULT_STREAM = 1

_COPIERS: dict[type, bool] = {}


def device_of(value: Any) -> tuple[int, int] | None:
    """DLPack's kind and number for the memory of `value`, if that is CUDA's."""
    if not hasattr(value, "__dlpack_device__"):
        return None
    try:
        kind, number = value.__dlpack_device__()
    except (BufferError, RuntimeError, TypeError, ValueError):  # DLPack cannot export it.
        return None
    return (int(kind), int(number)) if kind in (CUDA, MANAGED) else None


class Library:
    """The library of a call's first tensor."""

    # The caller's stream. Without it, a call runs on the default stream and waits for that.
    stream: int | None = None

    def __init__(self, first: Any, device: int | None) -> None:
        """`device` is None for managed memory, whose number in DLPack is no GPU's."""
        self.first, self.device = first, device

    def capsule_of(self, value: Any, is_written: bool) -> object:
        """A DLPack capsule that is ready on the call's stream, or None for what is on no GPU."""
        if device_of(value) is None:
            return None
        return dlpack_capsule(value, stream=self.stream or DEFAULT_STREAM)

    def flatten(self, rows: Any) -> tuple[object, list[object]]:
        raise TypeError("on a GPU, pass flat values and their splits, or a jagged tensor")

    def convert(self, value: Any, dtype: str) -> object:
        if not hasattr(value, "astype"):
            raise TypeError(f"sums of these values have dtype {dtype}, so convert them to it first")
        return value.astype(dtype)

    def empty(self, shape: list[int], dtype: str) -> object:
        """A tensor to write a result to. For None, jagcheck allocates one for `adopt`."""
        return None

    def adopt(self, result: object) -> object:
        if hasattr(self.first, "__array_namespace__"):
            namespace = self.first.__array_namespace__()
        else:
            namespace = sys.modules.get(type(self.first).__module__.partition(".")[0])
        from_dlpack = getattr(namespace, "from_dlpack", None)
        return from_dlpack(result) if from_dlpack else result


def library_of(value: Any) -> Library | None:
    device = device_of(value)
    if device is None or _copies_itself_for_numpy(value):
        return None
    kind, number = device
    return Library(value, None if kind == MANAGED else number)


def _copies_itself_for_numpy(value: Any) -> bool:
    """JAX's and TensorFlow's tensors do, and programs rely on getting NumPy's arrays for them."""
    if type(value) not in _COPIERS:
        try:
            _COPIERS[type(value)] = value.__array__() is not None
        except (AttributeError, RuntimeError, TypeError):
            _COPIERS[type(value)] = False
    return _COPIERS[type(value)]

"""Containers of any library, by the protocols that they speak."""

import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

# DLPack's numbers for CPU memory, and for the same when CUDA or ROCm has pinned it.
HOST_DEVICES = (1, 3, 11)


def unwrap(value: Any) -> object:
    # Arrow comes first, since it alone has nulls.
    if hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__"):
        return value
    converts = any(hasattr(value, f"__array{it}__") for it in ["", "_interface", "_struct"])
    if hasattr(value, "__dlpack__"):
        try:
            return _dlpack(value)
        except Exception:
            if not converts:
                raise
    if converts:
        return np.asanyarray(value)
    # These hold Python's numbers, so bytes can be padded with 256 or -1.
    if isinstance(value, range | bytearray | array.array | Mapping):
        return value
    try:
        buffer = memoryview(value)
    except TypeError:
        is_indexed = hasattr(value, "__len__") and hasattr(value, "__getitem__")
        return list(value) if isinstance(value, Iterable) or is_indexed else value
    return value if isinstance(value, memoryview) and buffer.ndim == 1 else np.asarray(buffer)


def _dlpack(value: Any) -> object:
    if value.__dlpack_device__()[0] not in HOST_DEVICES:
        raise TypeError(f"a {type(value).__name__} is not in CPU memory")
    return dlpack_capsule(value)


def dlpack_capsule(value: Any, **options: object) -> object:
    try:
        return value.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # This is how producers from before version 1 say so.
        return value.__dlpack__(**options)

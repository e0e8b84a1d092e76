"""NumPy dtypes for the number types that NumPy lacks.

`ml_dtypes` has most of them. Without it, a record with one field, named for the type, stands in.
That is enough to move such numbers from tensor to tensor, and to compute with bfloat16.
"""

import contextlib
import functools
import importlib
from typing import Any

import numpy as np

STAND_IN = "stands in for"

DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
FLOAT8 = ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
DLPACK_NAMES = {6: "bool"} | {code: f"float8_{name}" for code, name in enumerate(FLOAT8, 7)}


@functools.cache
def named(name: str, item_bytes: int) -> np.dtype[Any]:
    if name in np.sctypeDict:
        return np.dtype(name)
    with contextlib.suppress(ImportError, AttributeError):
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
        return np.dtype(scalar)
    return np.dtype([(name, f"u{item_bytes}")], align=True, metadata={STAND_IN: name})


@functools.cache
def of_dlpack(code: int, bits: int, lanes: int) -> np.dtype[Any]:
    name = f"{DLPACK_KINDS[code]}{bits}" if code in DLPACK_KINDS else DLPACK_NAMES.get(code)
    if name is None or lanes != 1 or bits % 8 or named(name, bits // 8).itemsize * 8 != bits:
        raise TypeError(f"DLPack's type {code}, with {lanes} × {bits} bits, has no dtype")
    return named(name, bits // 8)


def name_of(dtype: np.dtype[Any]) -> str:
    return str(dtype.metadata.get(STAND_IN, dtype) if dtype.metadata else dtype)


def require_real(dtype: np.dtype[Any]) -> None:
    if STAND_IN in (dtype.metadata or {}):
        raise TypeError(
            f"NumPy has no {name_of(dtype)}, so install ml_dtypes, or keep that dtype"
            ' and pass framework="torch"'
        )

"""Small arrays as code. A pickle of a view would hold all of the array that it looks into."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._objects import is_instance

MAX_CELLS = 1 << 14


def cells_of(array: Any) -> int:
    return math.prod(array.shape)


def array_text(array: Any, named: Callable[[Any], str]) -> str | None:
    """None unless it is a dense array of numbers. `named` gives the name of a module."""
    if is_instance(array, "torch", "Tensor"):
        return _tensor_text(array, named(sys.modules["torch"]))
    is_jax = is_instance(array, "jax", "Array")
    dtype = str(array.dtype)
    if dtype == "bfloat16":
        kind = f"{named(sys.modules['ml_dtypes'])}.bfloat16"
    elif getattr(array.dtype, "kind", None) in tuple("biufc"):
        kind = repr(dtype)
    else:
        return None
    if is_jax:
        if array.weak_type and not array.shape:
            return f"{named(sys.modules['jax'])}.numpy.asarray({_numbers(array.item())})"
        library = f"{named(sys.modules['jax'])}.numpy"
    elif type(array) is np.ndarray or isinstance(array, np.generic):
        library = named(np)
    else:
        return None
    is_transposed = not is_jax and array.ndim > 1 and array.strides[0] < array.strides[-1]
    stored = array.T if is_transposed else array
    text = f"{library}.array({_numbers(stored.tolist())}, {kind}){_reshape(stored)}"
    return text + (".T" if is_transposed else "[()]" if isinstance(array, np.generic) else "")


def _tensor_text(tensor: Any, torch: str) -> str | None:
    library = sys.modules["torch"]
    is_dense = tensor.layout == library.strided and not (tensor.is_quantized or tensor.is_meta)
    if not is_dense or type(tensor) not in (library.Tensor, library.nn.Parameter):
        return None
    is_transposed = tensor.ndim == 2 and tensor.stride(0) < tensor.stride(1)
    stored = tensor.T if is_transposed else tensor
    dtype = str(tensor.dtype).replace("torch", torch)
    text = f"{torch}.tensor({_numbers(stored.tolist())}, dtype={dtype}, device='{tensor.device}')"
    text += _reshape(stored) + (".T" if is_transposed else "")
    if type(tensor) is library.nn.Parameter:
        return f"{torch}.nn.Parameter({text}, {tensor.requires_grad})"
    return text + (".requires_grad_()" if tensor.requires_grad else "")


def _reshape(array: Any) -> str:
    """Nested lists do not tell the axes after an empty one."""
    return "" if cells_of(array) else f".reshape({tuple(array.shape)})"


def _numbers(nested: Any) -> str:
    if isinstance(nested, list):
        return f"[{', '.join(map(_numbers, nested))}]"
    if isinstance(nested, complex):
        return f"complex('{nested}')"
    return str(nested) if math.isfinite(nested) else f"float('{nested}')"

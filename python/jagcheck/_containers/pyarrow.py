"""pyarrow's scalars, which iterating over an array gives. They have no capsules."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from jagcheck._containers.numpy import with_nulls


def reader(kind: type) -> Callable[[Any], object] | None:
    return _scalar if issubclass(kind, pa.Scalar) else None


def _scalar(scalar: Any) -> object:
    if not scalar.is_valid:
        return None
    if isinstance(scalar, pa.ListScalar):
        return scalar.values
    extension = getattr(scalar.type, "extension_name", None)
    if extension == "arrow.fixed_shape_tensor":
        return _tensor(scalar.value.values, scalar.type)
    if extension == "arrow.bool8":
        return scalar.as_py()
    if isinstance(scalar, pa.DictionaryScalar | pa.ExtensionScalar):
        return _scalar(scalar.value)
    # NumPy's scalars keep the width of a number, which Python's would lose.
    is_number = pa.types.is_primitive(scalar.type) and not pa.types.is_boolean(scalar.type)
    return pa.repeat(scalar, 1).to_numpy(zero_copy_only=False)[0] if is_number else scalar.as_py()


def _tensor(items: Any, kind: Any) -> object:
    """The scalar's own `to_numpy` drops nulls, and in pyarrow 27 gets permutations wrong."""
    flat = with_nulls(np.asarray(items.drop_null()), np.asarray(items.is_null()))
    return flat.reshape(kind.shape).transpose(kind.permutation or range(len(kind.shape)))

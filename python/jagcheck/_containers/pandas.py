"""pandas, without going through pyarrow, which takes NaN for a null and widens integers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jagcheck._containers.numpy import with_nulls


def reader(kind: type) -> Callable[[Any], object] | None:
    if kind in (type(pd.NA), type(pd.NaT)):
        return lambda _: None
    if issubclass(kind, pd.Series | pd.Index):
        return _column
    if issubclass(kind, pd.api.extensions.ExtensionArray):
        return _extension_array
    return _frame if issubclass(kind, pd.DataFrame) else None


def _frame(frame: Any) -> object:
    is_nullable = [not isinstance(it, np.dtype | pd.SparseDtype) for it in frame.dtypes]
    if not any(is_nullable) or not (nulls := frame.isna().to_numpy(bool) & is_nullable).any():
        return np.asarray(frame)
    # As one array of numbers, it would have floats for integers and NaN for nulls.
    return np.ma.array(frame.astype(object).to_numpy(), mask=nulls)


def _column(column: Any) -> object:
    if not isinstance(column.dtype, np.dtype):
        return _extension_array(column.array)
    array = column.to_numpy()
    return _with_objects_for_text(array) if array.dtype == object else array


def _with_objects_for_text(rows: Any) -> object:
    """A column's strings have no fixed width, so they can be padded with a longer one."""
    fixed = [
        at for at, row in enumerate(rows) if type(row) is np.ndarray and row.dtype.kind in "SU"
    ]
    rows = rows.copy() if fixed else rows
    for at in fixed:
        rows[at] = rows[at].astype(object)
    return rows


def _extension_array(array: Any) -> object:
    if isinstance(array.dtype, pd.ArrowDtype):
        return array.__arrow_array__()
    nulls = np.asarray(array.isna())
    if isinstance(array.dtype, pd.SparseDtype) or not nulls.any():
        return np.asarray(array)
    return with_nulls(np.asarray(array[~nulls]), nulls)

"""What Polars does not export through Arrow's capsules in a form that others can read."""

from collections.abc import Callable
from typing import Any

import polars as pl


def reader(kind: type) -> Callable[[Any], object] | None:
    return _series if issubclass(kind, pl.Series) else None


def _series(series: Any) -> object:
    return series.to_numpy() if series.dtype == pl.Object else series

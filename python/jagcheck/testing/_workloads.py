"""The standard workloads of each op, as docs/performance.md lists them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Lengths = Callable[[np.random.Generator, int], Any]


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    lengths: Lengths
    inner: tuple[int, ...] = ()
    sizes: dict[str, int] = field(default_factory=dict)
    options: dict[str, object] = field(default_factory=dict)

    def form(self, rows: int) -> dict[str, object]:
        """Its first rows, as the harness reads them."""
        lengths = self.lengths(np.random.default_rng(0), self.rows)[:rows].tolist()
        return {
            "lengths": lengths,
            "inner": self.inner,
            "sizes": self.sizes,
            "options": self.options,
        }


def _uniform(low: int, high: int) -> Lengths:
    return lambda random, rows: random.integers(low, high + 1, rows)


def _poisson(low: int, high: int) -> Lengths:
    return lambda random, rows: np.minimum(low + random.poisson(3, rows), high)


def _lognormal(high: int) -> Lengths:
    return lambda random, rows: np.clip(random.lognormal(5, 0.7, rows).astype(int), 1, high)


_EMBEDDINGS = Workload("embeddings", 512, _uniform(1, 200), (128,), {"width": 200})
_ALONG_ROWS = [
    Workload("events", 1 << 18, _poisson(1, 100)),
    Workload("scores", 2048, _lognormal(900)),
    _EMBEDDINGS,
]
_PRODUCTS = [
    Workload("experts", 16, _uniform(0, 512), sizes={"k": 512, "m": 512}),
    Workload("short", 2048, _uniform(1, 16), sizes={"k": 64, "m": 64}),
]
_CAUSAL: dict[str, object] = {"causal": True}
_ATTENTION = [
    Workload("prompts", 16, _uniform(16, 512), (), {"h": 8, "g": 8, "d": 64, "e": 64}, _CAUSAL),
    Workload("short", 1024, _uniform(1, 32), (), {"h": 4, "g": 4, "d": 32, "e": 32}, _CAUSAL),
]
_PADDING = [
    Workload("tokens", 256, _lognormal(512), sizes={"width": 512}),
    Workload("events", 1 << 20, _poisson(0, 8), sizes={"width": 8}),
    _EMBEDDINGS,
]

OF_OWN_OP = [_EMBEDDINGS, Workload("short", 2048, _uniform(1, 16))]
"""Every size that the op names is 128."""

BY_OP = {
    **dict.fromkeys(["row_reduce", "row_softmax", "row_cumsum"], _ALONG_ROWS),
    **dict.fromkeys(["row_matmul", "row_contract"], _PRODUCTS),
    "attention": _ATTENTION,
    **dict.fromkeys(["pad", "unpad"], _PADDING),
}

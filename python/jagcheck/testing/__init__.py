"""Check a kernel over ragged rows with one call in a test.

    from jagcheck.testing import check

    def test_softmax():
        check(my_softmax, "row_softmax", framework="torch")  # my_softmax(values, offsets)

`Op` describes an op of your own, and `Paged` and `Pooled` a tensor that lies in a pool. `bench` times
a kernel once it conforms. `simulate` runs the Triton kernels of any code with no GPU, as `check` does.
"""

from ..adapter import Unsupported
from ._bench import Timings, bench
from ._check import check
from ._op import Indices, Op, Packed, PerRow, Shared
from ._report import Failure, Nonconformance, Report
from ._simulate import simulate
from ._storage import Paged, Pooled

__all__ = [
    "Failure",
    "Indices",
    "Nonconformance",
    "Op",
    "Packed",
    "Paged",
    "PerRow",
    "Pooled",
    "Report",
    "Shared",
    "Timings",
    "Unsupported",
    "bench",
    "check",
    "simulate",
]

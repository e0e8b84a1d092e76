"""Check a Python function that takes and returns NumPy arrays.

    adapter = Adapter("mine", valid_only=True)

    @adapter.op
    def split_v(value, sizes, axis):
        ...

Run that file with `jagcheck check --command "python -m jagcheck.adapter FILE"`, or call
`adapter.check()` in a test.
"""

from .adapter import Adapter, Unsupported
from .values import DTYPES, Array, Partition, Ragged, Shape

__all__ = ["DTYPES", "Adapter", "Array", "Partition", "Ragged", "Shape", "Unsupported"]

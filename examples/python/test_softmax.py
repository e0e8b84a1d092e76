from itertools import pairwise

import numpy as np

from jagcheck.adapter import Adapter

adapter = Adapter("mine", dtypes=["float16", "float32"], valid_only=True, grade="strict")


@adapter.op
def row_softmax(values, offsets):
    out = np.empty_like(values)
    for start, end in pairwise(offsets):
        row = values[start:end].astype(np.float32)
        weights = np.exp(row - row.max(axis=0, initial=-np.inf))
        out[start:end] = weights / weights.sum(axis=0)
    return out


def test_softmax():
    adapter.check(cases=500)

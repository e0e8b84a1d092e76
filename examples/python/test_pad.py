import numpy as np

from jagcheck.adapter import Adapter

adapter = Adapter("mine", partition_types=["ROW_SPLITS"], max_ragged_rank=1, valid_only=True)


@adapter.op
def ragged_to_dense(values, partitions, shape, default):
    splits = partitions[0].data
    natural = [len(splits) - 1, np.diff(splits).max(initial=0), *values.shape[1:]]
    out = np.full([n if s is None else s for s, n in zip(shape or natural, natural)], default)
    for cells, row in zip(out, np.split(values, splits[1:-1])):
        cells[: len(row)] = row[: len(cells)]
    return out


def test_pad():
    adapter.check(cases=500)

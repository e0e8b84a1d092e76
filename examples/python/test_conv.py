"""An op of one's own, with gradients: a causal convolution that must not cross rows."""

import torch

from jagcheck.testing import Op, Packed, Shared, check


def conv(x, w, offsets, row_ids):
    positions = torch.arange(len(x)) - offsets[row_ids]
    wide, total = x.float(), 0
    for back, tap in enumerate(w.float().flip(0)):
        total += torch.where((positions >= back)[:, None], wide.roll(back, 0), 0) * tap
    return total.to(x.dtype)


def conv_of_one_row(x, w):
    padded = torch.nn.functional.pad(x, (0, 0, 3, 0))
    return sum(padded[tap : tap + len(x)] * w[tap] for tap in range(4))


def test_conv():
    op = Op({"x": Packed("n", "d"), "w": Shared(4, "d")}, Packed("n", "d"), conv_of_one_row)
    check(conv, op, framework="torch", gradients=True, cases=100)

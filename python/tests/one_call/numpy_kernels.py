"""Kernels that need NumPy alone."""

import ctypes
import time
from itertools import pairwise

import numpy as np
from numpy import empty_like


def cumsum(values, offsets):
    out = empty_like(values)
    for start, end in pairwise(offsets):
        out[start:end] = values[start:end].cumsum(0, np.float64)
    return out


def short_cumsum(values, offsets):
    """It leaves the items of a row unwritten, from the 65th on."""
    out = np.empty_like(values)
    for start, end in zip(offsets, np.minimum(offsets[1:], offsets[:-1] + 64)):
        out[start:end] = values[start:end].cumsum(0, np.float64)
    return out


def overrunning_cumsum(values, offsets):
    out = cumsum(values, offsets)
    ctypes.memset(out.ctypes.data + out.nbytes, 0, 4 * (len(values) > 2))
    return out


def crashing_cumsum(values, offsets):
    if np.diff(offsets).max() > 4:
        ctypes.string_at(0)
    return cumsum(values, offsets)


def hanging_cumsum(values, offsets):
    while len(offsets) > 3:
        time.sleep(0.01)
    return cumsum(values, offsets)

"""`dtype` converts any column, by the rules that hold for single items."""

import itertools
import warnings

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest

from jagcheck import to_dense

INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
DTYPES = [
    np.dtype(it) for it in ["?", *INTEGERS, "f2", ml_dtypes.bfloat16, "f4", "f8", "c8", "c16"]
]
WHOLES = [sign * 2**bits + step for bits in [0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64]
          for sign in [1, -1] for step in [-1, 0, 1]]  # fmt: skip
FLOATS = [0.5, -0.0, 0.1, 1e-9, 1e-50, 7e4, 1e39, np.inf, np.nan]


def specimens(dtype):
    if dtype.kind in "biu":
        least, most = (0, 1) if dtype == bool else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.array([it for it in WHOLES if least <= it <= most], dtype)
    return np.array([*map(float, WHOLES), *FLOATS, *[1j] * (dtype.kind == "c")]).astype(dtype)


def fits(given, held, dtype):
    if isinstance(given, int) or dtype.kind in "biu":
        return held == given
    if given.imag and dtype.kind != "c":
        return False
    parts = [(given.real, held.real), (given.imag, held.imag)]
    return all(np.isfinite(a) == np.isfinite(b) for a, b in parts)


def forms(values):
    """Each has an empty row, and then `values`."""
    yield ([values[:0], values],)
    yield (np.repeat(values, 2)[::2], [[0, 0, len(values)]])
    if values.dtype.kind in "biuf":
        yield (
            pa.chunked_array([pa.ListArray.from_arrays([0, n], values) for n in [0, len(values)]]),
        )


@pytest.mark.parametrize(("source", "target"), list(itertools.product(DTYPES, DTYPES)), ids=str)
def test_a_value_is_converted_as_numpy_would_or_its_row_is_named(source, target):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        values = specimens(source)
        held = values.astype(target)
    is_kept = np.array([fits(a.item(), b.item(), target) for a, b in zip(values, held)])
    for arguments in forms(values[is_kept]):
        dense = to_dense(*arguments, dtype=target, default=1)
        assert dense.dtype == target and (dense[0] == 1).all()
        np.testing.assert_array_equal(dense[1].astype("c16"), held[is_kept].astype("c16"))
    for misfit in np.flatnonzero(~is_kept):
        for arguments in forms(np.append(values[is_kept], values[[misfit]])):
            with pytest.raises(ValueError, match=f"row 1 is .*, which {target} cannot hold"):
                to_dense(*arguments, dtype=target)


def test_tokens_become_labels():
    tokens = pa.array([[[9]], [[65535, 2, 3]], None, [[None, 4]]], pa.list_(pa.list_(pa.uint16())))
    options = {"default": -100, "max_width": 2, "pad_side": "left", "null_items": "default"}
    labels = to_dense(tokens[1:], dtype="int64", **options)
    assert (labels.dtype, labels.tolist()) == ("i8", [[[65535, 2]], [[-100] * 2], [[-100, 4]]])


@pytest.mark.parametrize("dtype", [object, ">i4", ml_dtypes.float8_e4m3fn])
def test_dtypes_that_the_kernels_lack(dtype):
    for arguments in forms(np.array([1, 2])):
        dense = to_dense(*arguments, dtype=dtype, default=3)
        assert dense.dtype == dtype and dense.tolist() == [[3, 3], [1, 2]]


def test_limits_as_tokenizers_report_them():
    assert to_dense([[1, 2, 3]], width_multiple=None, max_width=None).shape == (1, 3)
    for no_limit in [int(1e30), 2**63 - 1]:
        assert to_dense([[1, 2, 3]], width_multiple=8, max_width=no_limit).shape == (1, 8)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_tiny_float_rounds_to_zero(dtype):
    row = [-4.7e-52, 0.5]
    for rows in [[row], [np.array(row)], pa.array([row]), [[np.float64(it) for it in row]]]:
        assert to_dense(rows, dtype=dtype).tobytes() == np.array([-0.0, 0.5], dtype).tobytes()

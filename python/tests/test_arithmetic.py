"""That arguments reach the kernels as they were meant. The harness judges the kernels' accuracy."""

from itertools import pairwise

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest

from jagcheck import attention, row_contract, row_cumsum, row_matmul, row_reduce, row_softmax

FLOATS = ["f2", ml_dtypes.bfloat16, "f4", "f8"]
INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
OFFSETS = [0, 3, 3, 4, 9]
ROWS = [slice(*bounds) for bounds in pairwise(OFFSETS)]


def whole(dtype, *shape):
    return np.random.default_rng(shape).integers(0, 4, shape).astype(dtype)


def assert_same(actual, expected, dtype):
    assert actual.dtype == dtype and actual.flags.writeable
    np.testing.assert_array_equal(actual.astype("f8"), np.asarray(expected, "f8"), strict=True)


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, bool])
def test_sums_and_running_sums_have_numpys_dtype(dtype):
    values = whole(dtype, 9, 2, 3)
    rows, dtype = [values[row].astype("f8") for row in ROWS], values.sum().dtype
    assert_same(row_reduce(values, OFFSETS, "sum"), [row.sum(0) for row in rows], dtype)
    assert_same(row_cumsum(values, OFFSETS), np.concatenate([row.cumsum(0) for row in rows]), dtype)


@pytest.mark.parametrize("dtype", ["i1", "i4", "u1", "u4", bool])
@pytest.mark.parametrize("inner", [(), (0,), (3,), (2, 1 << 12), (20_000,)])
def test_narrow_sums_do_not_wrap_wherever_rows_and_blocks_end(dtype, inner):
    block = -(-(1 << 14) // max(1, np.prod(inner, dtype=int)))
    lengths = [0, block - 1, 1, 0, 0, block, 1, 3 * block, 0, 2, abs(block - 3), 0]
    offsets = np.cumsum([0, *lengths])
    values = np.random.default_rng(0).integers(1 << 32, size=(offsets[-1], *inner)).astype(dtype)
    rows = [values[start:end] for start, end in pairwise(offsets)]
    sums, running = np.stack([row.sum(0) for row in rows]), [row.cumsum(0) for row in rows]
    np.testing.assert_array_equal(row_reduce(values, offsets, "sum"), sums, strict=True)
    np.testing.assert_array_equal(row_cumsum(values, offsets), np.concatenate(running), strict=True)


def test_empty_rows_and_wrapping():
    for reduction, expected in [("mean", [2, np.nan]), ("max", [3, -np.inf]), ("min", [1, np.inf])]:
        assert_same(row_reduce([1.0, 3.0], [0, 2, 2], reduction), expected, "f8")
    assert_same(row_reduce(np.ones(300, "u1"), [0, 300, 300], "sum"), [300, 0], "u8")
    assert_same(row_reduce(np.int64([2**62] * 2), [0, 2, 2], "sum"), [-(2**63), 0], "i8")
    assert_same(row_reduce(np.int8([100, 100]), [0, 2, 2], "max"), [100, -128], "i1")
    assert row_reduce(np.zeros((0, 5)), [0], "sum").shape == (0, 5)


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax_and_products(dtype):
    scores = np.array([-900, -np.inf, -900, -np.inf, 7], dtype)
    assert_same(row_softmax(scores, [0, 3, 4, 5]), [0.5, 0, 0.5, 0, 1], dtype)
    a, b, weights = whole("f8", 9, 5), whole("f8", 9, 2), whole("f8", 4, 5, 2)
    products = np.concatenate([a[row] @ matrix for row, matrix in zip(ROWS, weights)])
    assert_same(row_matmul(a.astype(dtype), OFFSETS, weights.astype(dtype)), products, dtype)
    contracted = [a[row].T @ b[row] for row in ROWS]
    assert_same(row_contract(a.astype(dtype), b.astype(dtype), OFFSETS), contracted, dtype)


@pytest.mark.parametrize(
    "options, means",
    [
        ({}, [3, 3]),
        ({"causal": True}, [2, 3]),
        ({"window": 1}, [4, 5]),
        ({"causal": True, "window": 0}, [4, 6]),
    ],
)
def test_which_keys_a_query_sees(options, means):
    q, k, v = np.zeros((3, 2, 1)), np.zeros((4, 1, 1)), np.arange(0.0, 8, 2).reshape(4, 1, 1)
    attended = attention(q, k, v, [0, 1, 3], [0, 0, 4], **options)
    np.testing.assert_allclose(attended, [[[mean]] * 2 for mean in [0, *means]], 1e-15)


def test_the_usual_scale_is_one_over_the_root_of_a_head():
    arguments = whole("f4", 9, 4, 16), whole("f4", 9, 2, 16), whole("f4", 9, 2, 3), OFFSETS, OFFSETS
    assert_same(attention(*arguments), attention(*arguments, scale=0.25), "f4")
    assert not np.array_equal(attention(*arguments), attention(*arguments, scale=1))
    nothing = np.zeros((1, 1, 0))
    assert attention(nothing, nothing, [[[5.0]]], [0, 1], [0, 1]).tolist() == [[[5]]]


def test_any_layout_and_any_integer_offsets():
    values = whole("f4", 9, 6)
    expected = row_cumsum(values[:, ::2].copy(), OFFSETS)
    strided = np.repeat(OFFSETS, 2)[::2]
    for offsets in [np.int32(OFFSETS), np.uint8(OFFSETS), strided, pa.array(OFFSETS)]:
        assert_same(row_cumsum(np.asfortranarray(values)[:, ::2], offsets), expected, "f4")


def test_threads_give_the_same_bits():
    q = np.random.default_rng(0).standard_normal((2000, 4, 32), "f4")
    arguments = q, q, q, [0, 1500, 2000], [0, 1500, 2000]
    assert_same(attention(*arguments, threads=2), attention(*arguments), "f4")


FOUR, MATRIX, HEADS = np.ones(4), np.ones((4, 2)), np.ones((4, 3, 2))


def attend(q=HEADS, k=HEADS, v=HEADS, k_offsets=(0, 4), **options):
    return attention(q, k, v, [0, 4], k_offsets, **options)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: row_softmax(FOUR, [0, 3, 2, 4]), "offsets .*3.* 2"),
        (lambda: row_softmax(FOUR, [0, 5]), "offsets end at 5, but values has size 4"),
        (lambda: row_softmax(FOUR, [1, 4]), "offsets .*1"),
        (lambda: row_softmax(FOUR, []), "offsets "),
        (lambda: row_softmax(FOUR, [[0, 4]]), "offsets has rank 2, expected 1"),
        (lambda: row_reduce([True], [0, 2], "sum"), "offsets end at 2, but values has size 1"),
        (lambda: row_cumsum(np.int8([1]), []), "offsets "),
        (lambda: row_cumsum(1.0, [0]), "values has rank 0, expected at least 1"),
        (lambda: row_reduce(FOUR, [0, 4], "prod"), '"prod" is not a reduction'),
        (lambda: row_reduce(FOUR, [0, 4], "sum", threads=0), "threads is 0"),
        (lambda: row_reduce(np.ones((0, 1 << 40)), [0, 0], "sum"), "past the limit"),
        (lambda: row_matmul(MATRIX, [0, 4], MATRIX), "weights has rank 2, expected 3"),
        (lambda: row_matmul(MATRIX, [0, 4], HEADS), "weights has size 4 on axis 0, expected 1"),
        (lambda: row_contract(MATRIX, MATRIX[:3], [0, 4]), "b has size 3 on axis 0, expected 4"),
        (lambda: attend(k=HEADS[:, :2], v=HEADS[:, :2]), "q has 3 heads, .* the 2 of k"),
        (lambda: attend(k_offsets=[0, 1, 4]), "k_offsets has 3 elements, expected 2"),
        (lambda: attend(scale=np.nan), "scale is NaN, but must be finite"),
        (lambda: attend(window=-1), "window is -1, but must be at least 0"),
    ],
)
def test_bad_values(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: row_softmax([1, 2], [0, 2]), "row_softmax does not support dtype int64"),
        (lambda: row_reduce([1, 2], [0, 2], "mean"), "mean does not support dtype int64"),
        (lambda: row_reduce([True], [0, 1], "max"), "row_reduce does not support dtype bool"),
        (lambda: row_cumsum([None], [0, 1]), "row_cumsum does not support dtype object"),
        (lambda: row_cumsum(FOUR.astype(">f8"), [0, 4]), "does not support dtype >f8"),
        (lambda: row_cumsum(FOUR, [0.0, 4.0]), "offsets have dtype float64, expected integers"),
        (lambda: row_cumsum(pa.array([1.0, None]), [0, 2]), "values must be flat, with no nulls"),
        (lambda: row_cumsum(np.ma.masked_equal(FOUR, 1), [0, 4]), "no nulls and no mask"),
        (lambda: attend(v=HEADS.astype("f4")), "v has dtype float32, expected float64"),
    ],
)
def test_bad_types(call, message):
    with pytest.raises(TypeError, match=message):
        call()

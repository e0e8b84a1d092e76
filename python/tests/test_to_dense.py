import enum
import hashlib
import random

import ml_dtypes
import numpy as np
import plain
import polars as pl
import pyarrow as pa
import pytest

from jagcheck import from_dense, to_dense


def arrow_type(rank, item=None):
    return arrow_type(rank - 1, pa.list_(item or pa.int64())) if rank else item


def every_form(rows, rank):
    splits, items = plain.splits_and_items(rows, rank)
    values = np.array(items, np.int64)
    arrow = pa.array([None, *rows, None], arrow_type(rank))[1:-1]
    yield "lists", (rows,)
    yield "numpy", (values, [np.array(level, np.int32) for level in splits])
    yield "backwards", (np.repeat(values[::-1], 2)[::-2], splits)
    yield "arrow values", (pa.array(values), splits)
    yield "objects", (values.astype(object), splits)
    yield "big-endian", (values.astype(">i8"), splits)
    yield "arrow", (arrow,)
    yield "chunks", (pa.chunked_array([arrow[:1], arrow[1:1], arrow[1:]]),)
    yield "polars", (pl.Series(arrow),)


@pytest.mark.parametrize("seed", range(150))
def test_every_form_pads_as_plain_python_does(seed):
    draw = random.Random(seed)
    rank = draw.randint(1, 3)
    rows = plain.random_rows(draw, rank)
    sides = {side: draw.choice(["left", "right"]) for side in ["pad_side", "cut_side"]}
    request = [draw.choice([None, None, 0, 2, 6]) for _ in range(rank + 1)]
    shape = [
        it if it is not None else own for it, own in zip(request, plain.natural_shape(rows, rank))
    ]
    options = {}
    if request[-1] is None:
        options = {"width_multiple": draw.choice([1, 3]), "max_width": draw.choice([None, 3, 9])}
        shape[-1] = min(shape[-1], options["max_width"] or 99)
        shape[-1] += -shape[-1] % options["width_multiple"]
    expected = np.array(plain.padded(rows, shape, -1, **sides)).reshape(shape)
    for form, arguments in every_form(rows, rank):
        dense, mask, lengths = to_dense(
            *arguments,
            shape=request,
            default=-1,
            return_mask=True,
            return_lengths=True,
            **sides,
            **options,
        )
        assert dense.shape == expected.shape and (dense == expected).all(), form
        np.testing.assert_array_equal(mask, expected != -1, form, strict=True)
        np.testing.assert_array_equal(lengths, mask.sum(-1), form, strict=True)


@pytest.mark.parametrize(
    ("shape", "digest"),
    [
        (None, "a927460a3138601c71183243cd828707a0bb6bb97c873628430e8847e1958ac3"),
        ((None, 32, 64), "24687ea59defc78e12d339d7f026ebcd75017850a1444d3e9cd1534509937790"),
    ],
)
def test_tokens_have_tensorflows_hashes(tokens, shape, digest):
    arrow = pa.array(tokens, arrow_type(2, pa.int32()))
    slices = [arrow[:7], arrow[7:8], arrow[8:50], arrow[50:]]
    results = [
        to_dense(tokens, shape=shape, dtype=np.int32),
        to_dense(arrow, shape=shape, threads=2),
        to_dense(pa.chunked_array(slices), shape=shape),
        to_dense(pl.Series(arrow), shape=shape),
    ]
    results.append(
        np.concatenate([to_dense(it, shape=(None, *results[0].shape[1:])) for it in slices])
    )
    assert [hashlib.sha256(result).hexdigest() for result in results] == [digest] * 5


@pytest.mark.parametrize(
    "dtype",
    [
        "?",
        "i1",
        "u2",
        "i4",
        "u8",
        "f2",
        "f4",
        "f8",
        "c8",
        "c16",
        "U3",
        "S2",
        "M8[s]",
        ml_dtypes.bfloat16,
    ],
)
def test_dtypes_keep_their_bits_and_pad_with_zero(dtype):
    values = np.arange(1, 4).astype(dtype)
    expected = np.zeros((2, 2), dtype)
    expected[0], expected[1, 0] = values[:2], values[2]
    for dense in [to_dense(values, [[0, 2, 3]]), to_dense([values[:2], values[2:]])]:
        assert dense.dtype == values.dtype and dense.tobytes() == expected.tobytes()
    assert from_dense(expected, [[0, 2, 3]]).tobytes() == values.tobytes()


def test_inner_axes_of_any_strides_with_a_tensor_default():
    base = np.arange(5 * 6 * 4, dtype=np.float32).reshape(5, 6, 4)
    unaligned = np.frombuffer(b"x" + base.tobytes(), np.float32, offset=1).reshape(base.shape)
    views = [
        base,
        unaligned,
        np.asfortranarray(base),
        base[::-1, ::2, ::-1],
        base.transpose(0, 2, 1),
    ]
    for values in [*views, np.broadcast_to(base[0], base.shape)]:
        default = -np.arange(values.shape[-1])
        expected = np.empty((2, 3, *values.shape[1:]), np.float32)
        expected[0, :2], expected[0, 2], expected[1] = values[:2], default, values[2:]
        for arguments in [(values, [[0, 2, 5]]), ([values[:2], values[2:]],)]:
            np.testing.assert_array_equal(
                to_dense(*arguments, default=default), expected, strict=True
            )


class Token(enum.IntEnum):
    END = 7


@pytest.mark.parametrize(
    ("rows", "dtype", "expected"),
    [
        ([[True], []], "bool", [[True], [False]]),
        ([[2**62 + 1], None], "int64", [[2**62 + 1], [0]]),
        (([1], (2.5,)), "float64", [[1], [2.5]]),
        ([[1j], [True]], "complex128", [[1j], [1]]),
        ([[np.int16(1)], [np.int8(2)]], "int16", [[1], [2]]),
        ([range(1, 2), range(0)], "int64", [[1], [0]]),
        ([[Token.END], []], "int64", [[7], [0]]),
        ([np.ones(1, "i1"), np.array([]), np.ones(1, "i4")], "int32", [[1], [0], [1]]),
        (np.array([[1], []], object), "int64", [[1], [0]]),
        ([["é"], []], "object", [["é"], [""]]),
        ([[b"\0"], []], "object", [[b"\0"], [b""]]),
        ([[], []], "int64", [[], []]),
        ([], "int64", []),
    ],
)
def test_lists_get_numpys_dtype(rows, dtype, expected):
    dense = to_dense(rows)
    assert (dense.dtype, dense.tolist()) == (dtype, expected)


@pytest.mark.parametrize(
    ("dtype", "default"),
    [
        ("u1", 256), ("u1", -1), ("i1", 128), ("i8", 2**63), ("u8", 2**200), ("i4", 0.5),
        ("i4", np.nan), ("i8", np.inf), ("?", 2), ("f2", -1e9), ("f4", 2**24 + 1),
        ("f8", 1j), ("i4", "1"), ("f4", None), ("U1", "ab"), ("i1", np.int64(300)), ("i1", [300]),
        (">i4", 0.5),
    ],
)  # fmt: skip
def test_a_default_that_the_dtype_cannot_hold_is_refused(dtype, default):
    with pytest.raises((ValueError, TypeError), match="default is .* cannot hold"):
        to_dense(np.zeros(1, dtype), [[0, 0, 1]], default=default)


@pytest.mark.parametrize(
    ("dtype", "default"),
    [
        ("i8", 2**63 - 1),
        ("u8", 2**64 - 1),
        ("i1", -128.0),
        ("f4", 0.1),
        ("f4", -0.0),
        ("f2", -np.inf),
        ("c8", 1 - 2j),
        ("U2", "ab"),
        ("M8[s]", np.datetime64("2020")),
    ],
)
def test_a_default_that_it_can_hold_is_kept(dtype, default):
    dense = to_dense(np.zeros(1, dtype), [[0, 0, 1]], default=default)
    assert dense[0].tobytes() == np.array(default, dtype).tobytes()


def test_out_is_filled_in_place():
    for _, arguments in every_form([[1, 2], [3]], 1):
        out = np.full((2, 2), 9, to_dense(*arguments).dtype)
        assert to_dense(*arguments, out=out) is out and out.tolist() == [[1, 2], [3, 0]]
    assert to_dense([[1]], out=np.empty((1, 1), "i1")).dtype == "i1"


ENDLESS = []
ENDLESS += [ENDLESS, ENDLESS]
VALUES, SPLITS = np.arange(4), [[0, 2, 4]]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((VALUES, [[0, 3, 2, 4]]), {}, ValueError, "row splits decrease at index 2: 3 then 2"),
        ((VALUES, [[0, 5]]), {}, ValueError, "5"),
        ((VALUES, [[0.0, 4.0]]), {}, TypeError, "splits have dtype float64"),
        ((VALUES, [0, 4]), {}, TypeError, "array per level"),
        ((VALUES,), {}, TypeError, "with no splits"),
        ((VALUES, SPLITS), {"shape": (2,)}, ValueError, "has rank 1, expected 2"),
        ((VALUES, SPLITS), {"shape": (2, -2)}, ValueError, "must be at least 0"),
        ((VALUES, SPLITS), {"shape": (2**30, 2**30)}, ValueError, "past the limit"),
        ((VALUES, SPLITS), {"max_width": -(2**70)}, ValueError, "does not fit int64"),
        ((VALUES, SPLITS), {"ragged_rank": 0}, ValueError, "must be at least 1"),
        ((VALUES, SPLITS), {"ragged_rank": 2}, ValueError, "the number of levels of splits"),
        ((VALUES, SPLITS), {"max_width": 9, "width_multiple": 8}, ValueError, "not a multiple"),
        ((VALUES, SPLITS), {"pad_side": "pre"}, ValueError, "left or right"),
        ((VALUES, SPLITS), {"default": [1, 2]}, ValueError, "does not broadcast"),
        ((VALUES, SPLITS), {"dtype": "?"}, ValueError, "row 1 is 2, which bool cannot hold"),
        ((VALUES, SPLITS), {"out": np.empty((2, 2), "i1")}, TypeError, "out has dtype int8"),
        ((VALUES, SPLITS), {"out": np.empty(4, int)}, ValueError, "out has shape"),
        ((VALUES, SPLITS), {"out": np.empty((2, 2), int).T}, ValueError, "contiguous"),
        (
            (VALUES, SPLITS),
            {"out": np.frombuffer(bytes(32), int).reshape(2, 2)},
            ValueError,
            "writable",
        ),
        ((VALUES, SPLITS), {"out": VALUES.reshape(2, 2)}, ValueError, "overlaps"),
        (
            (pa.ListArray.from_arrays([0, 2, 4], VALUES),),
            {"out": VALUES.reshape(2, 2)},
            ValueError,
            "overlaps",
        ),
        (([[[1]], [None, [2, None]]],), {}, ValueError, "row 1 holds a null item"),
        (([[[1]], [2]],), {}, ValueError, "row 1 has 2 where a list belongs"),
        (([[1], [300]],), {"dtype": "u1"}, ValueError, "row 1 is 300, which uint8 cannot hold"),
        (([[0.5], [2**53 + 1]],), {}, ValueError, "float64 cannot hold"),
        (([[1], ["a"]],), {}, TypeError, "mix strings with int"),
        (([["a"]],), {"default": -1}, TypeError, "the values are strings"),
        (([[{}]],), {}, TypeError, "found dict"),
        (([np.ones((1, 2)), np.ones((1, 3))],), {"ragged_rank": 1}, ValueError, "row 1 has size 3"),
        (([[np.ones((1, 3))], np.ones((2, 3))],), {}, ValueError, "row 1 has an array where"),
        ((pa.array([1, None]), [[0, 2]]), {}, TypeError, "no nulls"),
        ((pa.array([[1], [2]]), [[0, 2]]), {}, TypeError, "must be flat"),
        (([1, None], [[0, 1, 2]]), {"dtype": "i4"}, ValueError, "row 1 holds a null item"),
        (([[1, 2], [3, 2**63]],), {}, ValueError, "row 1 is 9223372036854775808, which int64"),
        ((np.ma.array([1], mask=[1]), [[0, 1]]), {}, TypeError, "no mask"),
        ((ENDLESS,), {}, ValueError, "past the limit of 64"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, error, message):
    with pytest.raises(error, match=message):
        to_dense(*arguments, **options)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "float16", ">i4", "uint64", "complex64", "M8[s]"]
)
@pytest.mark.parametrize("default", [0, 1, -1, 0.5, 2**70])
@pytest.mark.parametrize(
    "options", [{}, {"pad_side": "left", "max_width": 1}, {"shape": (3, 5000)}]
)
def test_a_small_call_answers_as_any_other(dtype, default, options):
    def outcome(levels):
        try:
            dense = to_dense(np.arange(3).astype(dtype), levels, default=default, **options)
        except (TypeError, ValueError) as error:
            return repr(error)
        return dense.dtype, dense.shape, dense.tobytes()

    # Only splits in a list take the short cut.
    splits = np.array([0, 2, 3], "int32")
    assert outcome([splits]) == outcome((splits,))

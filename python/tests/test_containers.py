"""The same rows give the same result, whatever holds them."""

import array
import collections
import ctypes
import json
import random
import subprocess
import sys

import awkward as ak
import numpy as np
import pandas as pd
import plain
import polars as pl
import pyarrow as pa
import pytest

from jagcheck import add, from_dense, row_reduce, split, to_dense


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyArrow:
    def __init__(self, array):
        self.__arrow_c_array__ = array.__arrow_c_array__


class Indexed:
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, position):
        return self.items[position]


def masked(row):
    return np.ma.array([it or -999 for it in row], "i2", mask=[it is None for it in row])


def objects(rows):
    column = np.empty(len(rows), object)
    for position, row in enumerate(rows):
        column[position] = row
    return column


def same(actual, expected, dtype=None):
    np.testing.assert_array_equal(actual, np.array(expected, dtype), strict=True)


# Each makes a row of int16, in which None is a null.
TYPED_ROWS = {
    "masked": masked,
    "masked backwards": lambda row: masked(row[::-1])[::-1],
    "pyarrow": lambda row: pa.array([0, *row], pa.int16())[1:],
    "capsules": lambda row: OnlyArrow(pa.array(row, pa.int16())),
    "chunks": lambda row: pa.chunked_array([row[:1], [], row[1:]], pa.int16()),
    "dictionary": lambda row: pa.array(row, pa.int16()).dictionary_encode(),
    "list scalar": lambda row: pa.array([[9], row], pa.list_(pa.int16()))[1],
    "scalars": lambda row: list(pa.array(row, pa.int16())),
    "masked items": lambda row: list(masked(row)),
    "polars": lambda row: pl.Series(row, dtype=pl.Int16),
    "pandas": lambda row: pd.Series(row, range(5, 5 + len(row)), "Int16"),
    "pandas array": lambda row: pd.array(row, "Int16"),
    "pandas arrow": lambda row: pd.Series(row, dtype="int16[pyarrow]"),
    "categories": lambda row: pd.Categorical(row, np.arange(100, dtype="i2")),
    "awkward": lambda row: ak.Array(masked(row)),
}
PYTHON_ROWS = {
    "deque": collections.deque,
    "generator": lambda row: (it for it in row),
    "indexed": Indexed,
    "dict values": lambda row: dict(enumerate(row)).values(),
    "objects": objects,
    "pd.NA": lambda row: [pd.NA if it is None else it for it in row],
}
COLUMNS = {
    "list": list,
    "generator": iter,
    "deque": collections.deque,
    "objects": objects,
    "pandas": lambda rows: pd.Series(objects(rows), index=range(7, 7 + len(rows))),
}


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("row", TYPED_ROWS | PYTHON_ROWS)
def test_a_null_item_stays_one_in_any_row_of_any_column(row, column):
    make, dtype = (TYPED_ROWS | PYTHON_ROWS)[row], "i2" if row in TYPED_ROWS else "i8"

    def values():
        return COLUMNS[column]([make([4]), None, make([1, None, 3, None]), make([])])

    with pytest.raises(ValueError, match="row 2 holds a null item"):
        to_dense(values(), max_width=1)
    options = {"default": -1, "null_items": "default", "cut_side": "left", "max_width": 3}
    dense, lengths = to_dense(values(), return_lengths=True, **options)
    same(dense, [[4, -1, -1], [-1] * 3, [-1, 3, -1], [-1] * 3], dtype)
    assert lengths.tolist() == [1, 0, 3, 0]


@pytest.mark.parametrize("row", TYPED_ROWS)
def test_the_other_operations_refuse_nulls_and_take_the_rest(row):
    calls = [
        (lambda it: split(it, [1, 1])[1], [2]),
        (lambda it: split([it, it], [1, 1], axis=1)[1], [[2], [2]]),
        (lambda it: from_dense([it], [[0, 2]]), [1, 2]),
        (lambda it: add([(it, [[0, 2]])] * 2)[0], [2, 4]),
        (lambda it: row_reduce(it, [0, 2], "max"), [2]),
        (lambda it: to_dense(it, [[0, 1, 2]]), [[1], [2]]),
    ]
    for call, expected in calls:
        same(call(TYPED_ROWS[row]([1, 2])), expected, "i2")
        with pytest.raises(TypeError, match="no nulls and no mask"):
            call(TYPED_ROWS[row]([1, None]))
    with pytest.raises(TypeError, match="splits must be flat, with no nulls"):
        to_dense(np.arange(2), [TYPED_ROWS[row]([0, None, 2])])


@pytest.mark.parametrize("values", [masked([1, None, 3]), pa.array([1, None, 3], pa.int16())])
def test_flat_values_may_have_nulls_if_those_are_the_default(values):
    dense = to_dense(values, [[0, 2, 3]], default=-1, null_items="default", dtype="i4")
    same(dense, [[1, -1], [3, -1]], "i4")


WHOLE_COLUMNS = {
    "awkward": lambda rows, arrow: ak.from_arrow(arrow),
    "awkward rows": lambda rows, arrow: list(ak.from_arrow(arrow)),
    "arrow scalars": lambda rows, arrow: list(arrow),
    "pandas": lambda rows, arrow: pd.Series(objects(rows)),
    "pandas arrow": lambda rows, arrow: pd.Series(arrow, dtype=pd.ArrowDtype(arrow.type)),
    "polars rows": lambda rows, arrow: list(pl.Series(arrow)),
    "iterators": lambda rows, arrow: (row and iter(row) for row in rows),
}


@pytest.mark.parametrize("seed", range(40))
def test_random_rows_with_nulls_pad_as_plain_python_does(seed):
    draw = random.Random(seed)

    def with_nulls(it):
        if draw.random() < 0.15:
            return None
        return [with_nulls(child) for child in it] if isinstance(it, list) else it

    rank, sides = draw.randint(1, 3), draw.choices(["left", "right"], k=2)
    rows = [with_nulls(row) for row in plain.random_rows(draw, rank)]
    rows.append(json.loads("[" * rank + "7" + "]" * rank))
    shape = [draw.choice([size, 2, 5]) for size in plain.natural_shape(rows, rank)]
    for name, make in WHOLE_COLUMNS.items():
        options = {"pad_side": sides[0], "cut_side": sides[1], "null_items": "default"}
        dense = to_dense(make(rows, pa.array(rows)), shape=shape, default=-1, **options)
        assert (dense.dtype, dense.tolist()) == ("i8", plain.padded(rows, shape, -1, *sides)), name


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]", "category"])
def test_a_frame_keeps_its_nulls_and_its_integers(dtype):
    frame = pd.DataFrame({"a": pd.array([2**62 + 1, None], "Int64")}).astype(dtype)
    same(to_dense([frame], default=-1, null_items="default"), [[[2**62 + 1], [-1]]], "i8")


def test_a_null_in_a_stacked_or_an_awkward_array_names_its_row():
    stacked = np.ma.masked_equal(np.arange(12).reshape(3, 2, 2), 9)
    for values in [stacked, ak.Array([[[1]], [], [[], [2, None]]])]:
        with pytest.raises(ValueError, match="row 2 holds a null item"):
            to_dense(values)
    assert to_dense(stacked, default=[-1, -2], null_items="default")[2, 0].tolist() == [8, -2]


@pytest.mark.parametrize(
    ("rows", "dtype", "expected"),
    [
        (pd.Series([[1.0, np.nan], [3.0]]), "f8", [[1, np.nan], [3, 0]]),
        ([pd.Series([np.nan], dtype="f4"), pl.Series([np.nan], dtype=pl.Float32)], "f4", [[np.nan]] * 2),
        (pd.Series([np.array([7, 2]), np.array([])]), "i8", [[7, 2], [0, 0]]),
        ([np.ones((1, 1), "i1"), np.empty((0, 4))], "i1", [[[1]], [[0]]]),
        ([np.array([], "i2"), np.array([])], "i2", [[], []]),
        (pd.Series([[2**62 + 1], np.nan, pd.NA, pd.NaT]), "i8", [[2**62 + 1], [0], [0], [0]]),
        ([[np.nan, [1]], np.nan], "i8", [[[0], [1]], [[0], [0]]]),
        (pd.Series([np.nan, np.nan]), "i8", [[], []]),
        (pa.array([None, None]), "i8", [[], []]),
        (pd.Series([np.array(["a"]), []]), object, [["a"], [""]]),
        (np.array([[1, 2], [3, 4]], "u1"), "u1", [[1, 2], [3, 4]]),
        (np.arange(4).reshape(2, 2).T, "i8", [[0, 2], [1, 3]]),
        (pd.DataFrame({"a": [1, 2], "b": [3, 4]}), "i8", [[1, 3], [2, 4]]),
        ([pd.DataFrame({"a": [1], "b": [3]}), None], "i8", [[[1, 3]], [[0, 0]]]),
        ([pl.DataFrame({"a": [1], "b": [3]}), None], "i8", [[[1, 3]], [[0, 0]]]),
        ([[[1], [2, 3]], np.array([[4, 5]])], "i8", [[[1, 0], [2, 3]], [[4, 5], [0, 0]]]),
        ([OnlyDLPack(np.arange(4, dtype="i1")[::-2]), []], "i1", [[3, 1], [0, 0]]),
        (OnlyDLPack(np.broadcast_to(np.True_, (1, 2))), "?", [[1, 1]]),
        ([(ctypes.c_int16 * 2)(1, 2), memoryview(np.ones(0))], "i2", [[1, 2], [0, 0]]),
        ([memoryview(np.ones((1, 2), "f4"))], "f4", [[[1, 1]]]),
        ([bytearray(b"a"), array.array("H", [2])], "i8", [[97], [2]]),
        ([pa.array([0], pa.timestamp("s")), []], "M8[s]", [[0], [0]]),
        ([pl.Series([1, 2], dtype=pl.Object)], "i8", [[1, 2]]),
        (ak.Array([["a"], []]), object, [["a"], [""]]),
        (ak.Array([[], []]), "i8", [[], []]),
        (ak.Array(np.ones((1, 2), "f4")), "f4", [[1, 1]]),
    ],
)  # fmt: skip
def test_values_and_dtypes_are_kept(rows, dtype, expected):
    same(to_dense(rows), expected, dtype)


STRINGS = [["ab", "é"], ["ab"]]
CATEGORIES = pa.array(STRINGS).cast(pa.list_(pa.dictionary(pa.int8(), pa.string())))


@pytest.mark.parametrize(
    "rows",
    [
        STRINGS,
        [np.array(row) for row in STRINGS],
        pa.array(STRINGS),
        [pa.array(row) for row in STRINGS],
        pa.concat_arrays([CATEGORIES, CATEGORIES])[2:],
        pl.Series(STRINGS, dtype=pl.List(pl.Categorical)),
        pl.Series(STRINGS, dtype=pl.List(pl.Enum(["é", "ab"]))),
        [pd.Categorical(row) for row in STRINGS],
        [pd.Series(row, dtype="string") for row in STRINGS],
    ],
)
def test_strings_and_categories_are_whole_in_any_dtype(rows):
    assert to_dense(rows).tolist() == [["ab", "é"], ["ab", ""]]
    same(to_dense(rows, dtype=str), [["ab", "é"], ["ab", ""]], "U2")
    same(to_dense(rows, dtype=str, default="<pad>"), [["ab", "é"], ["ab", "<pad>"]], "U5")
    assert to_dense(rows, dtype=str, out=np.empty((2, 2), "U3"))[0].tolist() == ["ab", "é"]
    with pytest.raises(ValueError, match="row 0 .*'ab'.* cannot hold"):
        to_dense(rows, dtype="U1")


def test_other_dtypes_with_no_size_take_it_from_the_data():
    same(to_dense([[b"abc"], []], dtype=bytes), [[b"abc"], [b""]], "S3")
    day = np.datetime64("2020-01-02")
    same(to_dense([[day]], dtype="datetime64"), [[day]], "M8[D]")
    for rows in [[["a"], ["b\0"]], [[], [1]]]:
        with pytest.raises(ValueError, match="row 1 has .* which str_ cannot hold"):
            to_dense(rows, dtype=str)


def test_a_column_of_strings_with_none_in_view_is_still_padded_with_strings():
    assert to_dense(pa.array([["a"], []])[1:], dtype=object, shape=(1, 1)).tolist() == [[""]]


def test_nan_among_strings_is_a_null_as_in_pandas():
    rows = pd.Series([["a"], ["b", np.nan]])
    with pytest.raises(ValueError, match="row 1 holds a null item"):
        to_dense(rows)
    assert to_dense(rows, null_items="default", default="?").tolist() == [["a", "?"], ["b", "?"]]


def test_pandas_and_awkward_need_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import awkward as ak, numpy as np, pandas as pd, jagcheck
column = pd.Series([np.ones((2, 3), "f4"), np.nan, np.ones((1, 3), "f4")])
print(jagcheck.to_dense(column).sum(-1).tolist(), jagcheck.to_dense(ak.Array([[1], []])).tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "[[3.0, 3.0], [0.0, 0.0], [3.0, 0.0]] [[1], [0]]\n"


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        ("ab", TypeError, "must hold rows"),
        ({"a": [1]}, TypeError, "must hold rows"),
        (pd.Series([1.0, np.nan]), TypeError, "must hold rows"),
        ([{"a": 1}], ValueError, "row 0 has {'a': 1} where a list belongs"),
        ([pl.DataFrame({"a": [1, None]})], TypeError, "table or a struct must have no nulls"),
        ([pa.array([None], pa.timestamp("s"))], ValueError, "row 0 holds a null item"),
        ([np.ma.array([(1, 2)], "i4,i4", mask=[(0, 1)])], TypeError, "records cannot be masked"),
        (np.broadcast_to(0, (2**40, 1)), ValueError, "past the limit"),
    ],
)
def test_what_cannot_be_read_is_named(rows, error, message):
    with pytest.raises(error, match=message):
        to_dense(rows)

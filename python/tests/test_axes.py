"""Which axes are ragged: `ragged_rank`, arrays that differ on later axes, and Arrow's tensors."""

import itertools
import json
import random

import awkward as ak
import numpy as np
import plain
import polars as pl
import pyarrow as pa
import pytest

from jagcheck import split, to_dense

STEPS = [[[1, 2], [3, 4], [5, 6]], [], [[7, 8]]]


@pytest.mark.parametrize(
    "make",
    [
        list,
        pa.array,
        pl.Series,
        ak.Array,
        lambda rows: pa.chunked_array([rows[:1], rows[1:]]),
        lambda rows: pa.array(rows, pa.list_(pa.list_(pa.int64(), 2))),
        lambda rows: [[np.array(step) for step in row] for row in rows],
        lambda rows: [np.array(row) for row in rows],
    ],
)
def test_ragged_rank_says_which_axis_the_width_is_about(make):
    options = {"max_width": 2, "pad_side": "left", "cut_side": "left", "return_mask": True}
    dense, mask = to_dense(make(STEPS), ragged_rank=1, default=[-1, -2], **options)
    assert dense.tolist() == [[[3, 4], [5, 6]], [[-1, -2]] * 2, [[-1, -2], [7, 8]]]
    assert mask.tolist() == [[True, True], [False, False], [False, True]]
    dense, mask = to_dense(make(STEPS), ragged_rank=2, **options | {"max_width": 1})
    assert dense[..., 0].tolist() == [[2, 4, 6], [0, 0, 0], [8, 0, 0]] and mask.shape == (3, 3, 1)
    with pytest.raises(ValueError, match="ragged_rank is 3, but the rows have only 2 axes"):
        to_dense(make(STEPS), ragged_rank=3)


@pytest.mark.parametrize("make", [list, pa.array])
def test_inner_axes_must_be_even_and_a_missing_vector_is_a_null_item(make):
    with pytest.raises(ValueError, match="row 1 has size 1 on axis 2, but an earlier one has 2"):
        to_dense(make([[[1, 2]], [[3]]]), ragged_rank=1)
    rows = make([[[1, 2]], [None, [3, None]]])
    with pytest.raises(ValueError, match="row 1 holds a null item"):
        to_dense(rows, ragged_rank=1)
    dense = to_dense(rows, ragged_rank=1, default=[8, 9], null_items="default")
    assert dense.tolist() == [[[1, 2], [8, 9]], [[8, 9], [3, 9]]]


def test_rows_with_no_items_take_their_axes_from_the_keywords():
    assert to_dense([[], []], ragged_rank=2).shape == (2, 0, 0)
    dense, mask = to_dense([[]], ragged_rank=1, shape=(None, 3, 4), return_mask=True)
    assert (dense.shape, mask.shape) == ((1, 3, 4), (1, 3))


@pytest.mark.parametrize("seed", range(60))
def test_arrays_of_any_sizes_and_strides_pad_as_their_lists_do(seed):
    draw = random.Random(seed)
    rank, numbers = draw.randint(2, 3), np.random.default_rng(seed)
    shapes = [draw.choices([1, 2, 3], k=rank) for _ in range(draw.randint(1, 4))]
    views = [np.array, np.asfortranarray, np.flip, lambda it: np.repeat(it, 2, -2)[..., ::2, :]]
    images = [draw.choice(views)(numbers.integers(1, 99, shape)) for shape in shapes]
    lists, sides = [it.tolist() for it in images], draw.choices(["left", "right"], k=2)
    natural = plain.natural_shape(lists, rank)
    assert to_dense(images).tolist() == plain.padded(lists, natural, 0)
    shape = [draw.choice([size, 2, 4]) for size in natural]
    assert to_dense(images, shape=shape, dtype="f2").tolist() == plain.padded(lists, shape, 0)
    options = {"pad_side": sides[0], "cut_side": sides[1], "return_mask": True}
    dense, mask = to_dense(images, shape=shape, ragged_rank=rank, **options)
    assert dense.tolist() == plain.padded(lists, shape, 0, *sides) and (mask == (dense > 0)).all()


def test_the_ragged_axes_go_as_far_as_sizes_differ():
    def mask_shape(*shapes):
        return to_dense([np.ones(it) for it in shapes], return_mask=True)[1].shape

    assert mask_shape((2, 4, 3), (5, 4, 3)) == (2, 5)
    assert mask_shape((2, 4, 3), (2, 6, 3)) == (2, 2, 6)
    assert mask_shape((3, 4, 2), (3, 4, 5)) == (2, 3, 4, 5)


def test_a_stacked_batch_is_the_list_of_its_rows():
    batch = np.arange(24).reshape(2, 3, 4)
    options = {"max_width": 2, "cut_side": "left", "return_mask": True, "return_lengths": True}
    for actual, expected in zip(to_dense(batch, **options), to_dense([*batch], **options)):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_fixed_shape_tensors_are_inner_axes(order):
    kind = pa.fixed_shape_tensor(pa.int32(), (2, 3, 4), permutation=order)
    storage = pa.FixedSizeListArray.from_arrays(np.arange(96, dtype="i4"), 24)
    tensors = pa.ExtensionArray.from_storage(kind, storage)
    expected = np.arange(96, dtype="i4").reshape(4, 2, 3, 4).transpose(0, *np.add(order, 1))
    lists = pa.ListArray.from_arrays([0, 1, 3, 4], tensors)[1:]
    for rows in [lists, [tensors[1:3], tensors[3:]], list(lists)]:
        dense, lengths = to_dense(rows, default=-1, return_lengths=True)
        np.testing.assert_array_equal(dense[[0, 0, 1], [0, 1, 0]], expected[1:], strict=True)
        assert (dense[1, 1] == -1).all() and lengths.tolist() == [2, 1]
    for whole in [to_dense(tensors), to_dense(list(tensors)), split(tensors, [4])[0]]:
        np.testing.assert_array_equal(whole, expected, strict=True)


class Extension:
    """An array with the metadata of an extension type, whatever its storage is."""

    def __init__(self, storage, name, metadata):
        metadata = {"ARROW:extension:name": name, "ARROW:extension:metadata": json.dumps(metadata)}
        self.field, self.storage = pa.field("", storage.type, metadata=metadata), storage

    def __arrow_c_array__(self, requested_schema=None):
        return self.field.__arrow_c_schema__(), self.storage.__arrow_c_array__()[1]


def variable_tensors(rows, **metadata):
    kind = pa.struct({"data": pa.list_(pa.int8()), "shape": pa.list_(pa.int32(), 2)})
    return Extension(pa.array([None, *rows], kind)[1:], "arrow.variable_shape_tensor", metadata)


def test_variable_shape_tensors_are_ragged_on_every_axis():
    rows = [([1, 2], [1, 2]), None, ([3, 4, 5, 6], [2, 2])]
    expected = np.array([[[1, 2], [0, 0]], [[0, 0], [0, 0]], [[3, 4], [5, 6]]], "i1")
    np.testing.assert_array_equal(to_dense(variable_tensors(rows)), expected, strict=True)
    permuted = to_dense(variable_tensors(rows, permutation=[1, 0]))
    assert permuted.tolist() == expected.transpose(0, 2, 1).tolist()


def test_the_other_canonical_extension_types():
    def padded(kind, items):
        storage = pa.array(items, kind.storage_type)
        return to_dense(pa.ListArray.from_arrays([0, 0, 2], kind.wrap_array(storage)))

    flags = padded(pa.bool8(), [0, -3])
    assert (flags.dtype, flags.tolist()) == (bool, [[False, False], [False, True]])
    assert padded(pa.json_(), ["{}", "1"])[1].tolist() == ["{}", "1"]
    assert padded(pa.uuid(), [b"a" * 16] * 2)[1].tolist() == [b"a" * 16] * 2


FOURS = pa.array([[1, 2, 3, 4]], pa.list_(pa.int8(), 4))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (Extension(FOURS, "arrow.fixed_shape_tensor", {}), "has no shape"),
        (Extension(FOURS, "arrow.fixed_shape_tensor", {"shape": [-2, -2]}), "no valid shape"),
        (Extension(FOURS, "arrow.fixed_shape_tensor", {"shape": [2, 3]}), "cannot have 4 items"),
        (Extension(FOURS, "arrow.fixed_shape_tensor", {"shape": [4], "permutation": [1]}), "permu"),
        (Extension(FOURS, "arrow.bool8", {}), "arrow.bool8 cannot be stored as"),
        (variable_tensors([([1], [2, 2])]), "cannot have 1 items"),
        (variable_tensors([([], [2**31 - 1, 0])]), "cannot have 0 items"),
    ],
)
def test_an_extension_type_that_disagrees_with_its_storage_is_refused(column, message):
    with pytest.raises(ValueError, match=message):
        to_dense(column)


def test_a_key_outside_its_dictionary_is_refused():
    tags = pa.DictionaryArray.from_arrays([0, 5], ["a"], safe=False)
    with pytest.raises(ValueError, match="out of bounds"):
        to_dense(pa.ListArray.from_arrays([0, 2], tags))

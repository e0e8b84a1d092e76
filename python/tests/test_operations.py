import collections
import copy
import doctest
import pickle

import ml_dtypes
import numpy as np
import pytest

import jagcheck
from jagcheck import TensorPool, add, from_dense, shapes, split, to_dense


def test_the_examples_hold():
    results = [doctest.testmod(jagcheck), doctest.testmod(shapes)]
    assert all(result.attempted > 0 and result.failed == 0 for result in results)


@pytest.mark.parametrize("dtype", ["f4", object])
@pytest.mark.parametrize("pad_side", ["left", "right"])
def test_the_inverse_has_zeros_where_rows_were_cut(dtype, pad_side):
    values, splits = np.arange(1, 5).astype(dtype), [[0, 3, 4]]
    for cut_side, expected in [("left", [0, 2, 3, 4]), ("right", [1, 2, 0, 4])]:
        sides = {"pad_side": pad_side, "cut_side": cut_side}
        dense = np.asfortranarray(to_dense(values, splits, max_width=2, default=9, **sides))
        assert from_dense(dense, splits, **sides).tolist() == expected
    with pytest.raises(ValueError, match="dense has rank 1, expected at least 2"):
        from_dense(values, splits)


@pytest.mark.parametrize(
    ("shape", "splits", "message"),
    [
        ((2, 2), [[0, 3, 4]], "size 2 on axis 1, but the splits have a row of 3"),
        ((2, 2), [[0, 1, 2, 3]], "dense has 2 rows, but the splits have 3"),
        ((3, 2), [[0, 1, 2]], "dense has 3 rows, but the splits have 2"),
        ((1, 1, 9), [[0, 2], [0, 1, 2]], "size 1 on axis 1, but the splits have a row of 2"),
        ((1, 2, 1, 5), [[0, 2], [0, 2, 3]], "size 1 on axis 2, but the splits have a row of 2"),
    ],
)
def test_the_inverse_invents_nothing_unless_it_is_told_of_a_cut(shape, splits, message):
    with pytest.raises(ValueError, match=f"{message}.* give cut_side"):
        from_dense(np.ones(shape), splits)
    assert len(from_dense(np.ones(shape), splits, cut_side="right")) == splits[-1][-1]


@pytest.mark.parametrize("dtype", ["i2", "U2", object])
@pytest.mark.parametrize("axis", [0, 1, -1, -3])
def test_split_is_numpys(dtype, axis):
    value = np.arange(120).astype(dtype).reshape(4, 5, 6)[:, ::-1]
    for piece, expected in zip(
        split(value, [1, -1, 0], axis), np.split(value, [1, 9], axis), strict=True
    ):
        np.testing.assert_array_equal(piece, expected, strict=True)
    with pytest.raises(ValueError, match="axis 3 is out of range for rank 3"):
        split(value, [-1], 3)


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "c16", ml_dtypes.bfloat16])
def test_add_sums_in_rounds(dtype):
    a, b, c, d, e = terms = np.random.default_rng(0).uniform(0, 99, (70, 5)).astype(dtype).T
    values, [splits] = add([(term, [[0, 9, 70]]) for term in terms])
    assert values.tobytes() == (((a + b) + e) + (c + d)).tobytes() and splits.tolist() == [0, 9, 70]


def test_add_refuses_unlike_inputs():
    one = np.ones(2)
    with pytest.raises(ValueError, match="splits of input 1 differ from those of input 0"):
        add([(one, [[0, 1, 2]]), (one, [[0, 2, 2]])])
    with pytest.raises(TypeError, match="input 1 has dtype float32, expected float64"):
        add([(one, [[0, 2]]), (one.astype("f4"), [[0, 2]])])
    with pytest.raises(TypeError, match="does not support dtype bool"):
        add([(one > 0, [[0, 2]])])


def test_shapes():
    assert shapes.join((2, "n", 3), [2, "n", 4]) == (2, "n", None)
    assert shapes.broadcast((1, None), (5, 2, 3)) == (5, 2, 3)
    assert shapes.concat((1,), None) is None
    assert shapes.refines((2,), (None,)) and not shapes.refines((None,), (2,))
    assert shapes.compatible((2,), (-1,)) and not shapes.compatible((2,), (3,))
    assert shapes.split_shapes((4, 6), [1, 3], None) == [(None, None)] * 2
    assert shapes.split_shapes((4, 6), None, num_split=1) == [(None, 6)]
    assert shapes.dense_shape((None, 3), 2, shape=(8, None, None, None)) == (8, None, None, 3)
    with pytest.raises(ValueError, match="has size 3 on axis 0, expected 2"):
        shapes.merge((2,), (3,))


Pair = collections.namedtuple("Pair", "image label")


def sample(number):
    return {"z": [], "pair": Pair(np.full(number + 1, number), [float(number)])}


def test_a_pool_returns_whole_samples():
    samples = [sample(number) for number in range(200)]
    runs = [[*map(TensorPool(4, seed=seed).query, samples)] for seed in [1, 1, 2, None]]
    numbers = [[int(it["pair"].label[0]) for it in run] for run in runs]
    assert numbers[0] == numbers[1] != numbers[2] != numbers[3] and numbers[0][:4] == [0, 1, 2, 3]
    assert 70 < sum(number < step for step, number in enumerate(numbers[0])) < 130
    for step, (number, returned) in enumerate(zip(numbers[0], runs[0])):
        assert list(returned) == ["z", "pair"] and (returned is samples[step]) == (number == step)
        assert returned["pair"].image.tolist() == [number] * (number + 1)


def test_an_old_sample_has_the_values_that_it_had():
    pool, buffer = TensorPool(1, 1.0), np.zeros(2)
    for number in range(5):
        buffer[:] = number
        assert pool.query([buffer[:1]])[0].tolist() == [max(number - 1, 0)]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))]
)
@pytest.mark.parametrize("size", [0, 3])
@pytest.mark.parametrize("queries", [0, 2, 3, 4, 5, 6, 7, 30])
def test_a_copy_of_a_pool_goes_on_with_the_same_draws(clone, size, queries):
    def labels(pool, numbers):
        return [pool.query(sample(number))["pair"].label for number in numbers]

    pool = TensorPool(size, 0.7)
    labels(pool, range(queries))
    twin = clone(clone(pool))
    assert labels(twin, range(50, 99)) == labels(pool, range(50, 99))


# `TensorPool(3, seed=1)` after queries with `{"x": (n,)}` for n from 0 to 5, in format 1.
STORED_POOL = (
    b"cjagcheck\nTensorPool\np0\n(tRp1\n(dp2\nVversion\np3\nI1\nsVpool_size\np4\nI"
    b"3\nsVprobability\np5\nF0.5\nsVseed\np6\n(lp7\n(lp8\nI1\naI0\naa(lp9\nI1\naI1\na"
    b"asVdraws\np10\nI3\nsVsamples\np11\n(lp12\n(dp13\nVx\np14\n(I3\ntp15\nsa(dp16\n"
    b"g14\n(I2\ntp17\nsa(dp18\ng14\n(I5\ntp19\nsasb."
)


def test_a_stored_pool_opens_and_a_later_format_is_named():
    pool, fresh = pickle.loads(STORED_POOL), TensorPool(3, seed=1)
    expected = [fresh.query({"x": (number,)}) for number in range(40)]
    assert [pool.query({"x": (number,)}) for number in range(6, 40)] == expected[6:]
    state = pool.__reduce__()[2]
    for change, message in [({"version": 2}, "format 2"), ({"pool_size": 2}, "cannot hold 3")]:
        with pytest.raises(ValueError, match=message):
            pool.__setstate__(state | change)


def test_a_pool_refuses_another_structure_and_goes_on():
    pool, endless = TensorPool(1, 1.0, seed=((1, 2), (3, 4))), []
    endless.append(endless)
    pool.query([np.ones(1)])
    refusals = [
        ((np.ones(1),), ValueError, "a tuple of 1 where earlier samples have a list of 1"),
        ([np.ones(1, int)], TypeError, "leaf 0 has dtype int64, expected float64"),
        ({1: 1}, TypeError, "keys must be strings"),
        ([None], TypeError, "NoneType is not a tensor"),
        (endless, ValueError, "deeper than the limit"),
    ]
    for bad, error, message in refusals:
        with pytest.raises(error, match=message):
            pool.query(bad)
    assert pool.query([np.zeros(3)])[0].tolist() == [1]
    with pytest.raises(ValueError, match="outside"):
        TensorPool(probability=2)

"""The memory of freed results is used again, and never shows through."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

import jagcheck
from jagcheck import set_cache_limit, to_dense

ROWS, WIDTH = 512, 64
SPLITS = np.arange(ROWS + 1) // 2
VALUES = np.arange(1.0, ROWS // 2 + 1)


@pytest.fixture(autouse=True)
def empty_cache():
    limit = set_cache_limit(0)
    set_cache_limit(limit)
    yield
    set_cache_limit(limit)


def filled(default=-7.0, width=WIDTH):
    return to_dense(VALUES, [SPLITS], shape=(ROWS, width), default=default)


def address(array):
    return array.ctypes.data


def resident_bytes():
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_a_freed_result_is_used_again_and_a_live_one_is_not():
    first = filled()
    place, view = address(first), first[1:]
    del first
    other = filled(3.0)
    assert address(other) != place and view[-1, -1] == -7
    del view
    assert address(filled()) == place and place % 64 == 0


def test_a_block_serves_results_of_nearly_its_size():
    place = address(filled())
    assert address(filled(width=WIDTH + 1)) != place
    assert address(filled(width=WIDTH // 2)) != place
    places = {address(filled()), address(filled(width=WIDTH - 8))}
    assert len(places) == 1


WIDE = np.ones((ROWS, WIDTH))
LISTS = [VALUES[start:end].tolist() for start, end in pairwise(SPLITS)]
NO_ITEMS = np.zeros(ROWS + 1, int)


@pytest.mark.parametrize(
    "call",
    [
        lambda: filled(0),
        lambda: to_dense(VALUES.astype("int8") % 7, [SPLITS], shape=(ROWS, WIDTH), dtype=float),
        lambda: to_dense(LISTS, shape=(ROWS, WIDTH)),
        lambda: to_dense(pa.array(LISTS), shape=(ROWS, WIDTH)),
        lambda: to_dense(pa.array([[1, None]]), shape=(ROWS, WIDTH), null_items="default"),
        lambda: to_dense(pa.array([[1]]), shape=(ROWS, WIDTH), dtype=float),
        lambda: jagcheck.from_dense(np.ones((1, 1)), [[0, ROWS * WIDTH]], cut_side="right"),
        lambda: jagcheck.from_dense(np.ones((0, 1)), [[0, ROWS * WIDTH]], cut_side="right"),
        lambda: jagcheck.split(WIDE, [WIDTH], 1)[0],
        lambda: jagcheck.add([(WIDE, [])] * 3)[0],
        lambda: jagcheck.row_reduce(WIDE[:0], NO_ITEMS, "sum"),
        lambda: jagcheck.row_reduce(WIDE[:0].astype(bool), NO_ITEMS, "sum"),
        lambda: jagcheck.row_matmul(WIDE[:, :0], [0, ROWS], np.ones((1, 0, WIDTH))),
        lambda: jagcheck.row_contract(WIDE[:0, :1], WIDE[:0], NO_ITEMS),
        lambda: jagcheck.attention(WIDE[:, None], *[WIDE[:0, None]] * 2, [0, ROWS], [0, 0]),
    ],
)
def test_nothing_of_an_earlier_result_shows(call):
    expected = call()
    place = address(filled())
    actual = call()
    assert address(actual) == place
    assert actual.tobytes() == expected.tobytes() and -7 not in actual


def test_a_result_owns_its_data_and_can_be_resized():
    dense = filled()
    expected = dense.copy()
    assert dense.flags.owndata and dense.base is None
    dense.resize((2 * ROWS, WIDTH), refcheck=False)
    assert (dense[:ROWS] == expected).all() and not dense[ROWS:].any()
    dense.resize((1, WIDTH), refcheck=False)
    assert (dense == expected[:1]).all()


def test_other_arrays_keep_numpys_allocator():
    place = address(filled())
    assert address(np.empty((ROWS, WIDTH))) != place


@pytest.mark.skipif(
    not os.path.exists("/proc/self/statm"), reason="it reads Linux's count of pages"
)
def test_the_limit_bounds_what_is_kept_and_a_child_keeps_none():
    def kept_of_three():
        before = resident_bytes()
        results = [filled(width=10_000) for _ in range(3)]
        size = results[0].nbytes
        del results
        return round((resident_bytes() - before) / size)

    assert set_cache_limit(0) == 128 << 20
    assert kept_of_three() == 0
    set_cache_limit(90 << 20)
    assert kept_of_three() == 2
    in_parent = resident_bytes()
    if (child := os.fork()) == 0:
        os._exit(0 if resident_bytes() < in_parent - (70 << 20) and filled()[0, 0] == -7 else 1)
    assert os.waitpid(child, 0)[1] == 0
    with pytest.raises(ValueError, match="at least 0"):
        set_cache_limit(-1)


def test_threads_never_share_a_block():
    def is_undisturbed(default):
        return all((filled(default)[:, 1:] == default).all() for _ in range(200))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_undisturbed, range(4)))

"""Tensors in pages and pools, and updates in place."""

import re
import resource
import subprocess

import numpy as np
import pytest

from jagcheck.testing import Nonconformance, Op, Packed, Paged, PerRow, Pooled, Shared, check

ITEMS = Packed("n", "d")
GATHER = Op({"x": ITEMS}, ITEMS, lambda x: x, exact=True)
WRITE = Op({"k": ITEMS, "cache": ITEMS}, (), lambda k, cache: k, updates=["cache"], exact=True)
STEP = Op(
    {"x": PerRow("d"), "state": PerRow("d")}, (), lambda x, state: state + x, updates=["state"]
)
PAGES = Paged(size=[4, 16])


def failure_of(*args, **keywords):
    with pytest.raises(Nonconformance) as caught:
        check(*args, **keywords)
    return caught.value.report


def flat(pool):
    return pool.reshape(-1, *pool.shape[2:])


def gather(x, slots):
    return flat(x)[slots]


def write(k, cache, slots):
    flat(cache)[slots[slots >= 0]] = k[slots >= 0]


def test_each_form_of_the_indices_leads_to_the_items_and_each_trap_is_laid():
    seen = set()

    def watching(x, lengths, page_table, page_ids, page_offsets, slots, page_size):
        counts = -(-lengths // page_size)
        is_used = np.arange(page_table.shape[1]) < counts[:, None]
        assert x.shape[1] == page_size and x.flags.c_contiguous
        assert (page_table[is_used] == page_ids).all() and (np.diff(page_offsets) == counts).all()
        places = np.concatenate([np.arange(length) for length in lengths])
        pages = page_table[np.repeat(np.arange(len(lengths)), lengths), places // page_size]
        assert (pages * page_size + places % page_size == slots).all()
        assert np.isnan(x[page_table[~is_used]]).all()
        for row in np.flatnonzero(lengths % page_size):
            assert np.isnan(x[page_table[row, counts[row] - 1], lengths[row] % page_size :]).all()
        traps = {
            f"{slots.dtype} in pages of {page_size}": True,
            "tight": page_table.shape[1] == counts.max(),
            "wide": page_table.shape[1] > max(counts.max(), 1),
            "page 0": 0 in page_ids,
            "shuffled": (np.diff(page_ids) < 0).any(),
            "shared": len(set(page_ids)) < len(page_ids),
            "far": x.size > 1 << 31,
        }
        seen.update(name for name, is_laid in traps.items() if is_laid)
        return gather(x, slots)

    report = check(watching, GATHER, storage={"x": PAGES}, cases=60)
    assert report.cases == 60 and len(seen) == 4 + 6, seen


def test_a_built_in_op_has_its_gradient_in_the_pool():
    pytest.importorskip("torch")

    def total(values, slots, row_ids, rows, scale=1):
        items = flat(values)[slots].float()
        items = items * scale + (items * (1 - scale)).detach()
        return items.new_zeros(rows, *items.shape[1:]).index_add(0, row_ids, items).to(values.dtype)

    keywords = {"storage": {"values": PAGES}, "framework": "torch", "gradients": True, "cases": 30}
    assert "far pages" in str(check(total, "row_reduce", **keywords))
    wrong = failure_of(
        lambda values, slots, row_ids, rows: total(values, slots, row_ids, rows, 2),
        "row_reduce",
        **keywords,
    )
    assert wrong.failure.symptom == "wrong_gradient"


@pytest.mark.parametrize("skip", [-1, 0, 5])
def test_padding_is_not_judged_and_has_no_slot(skip):
    def step(x, state, row_slots):
        is_real = row_slots != skip
        state[row_slots[is_real]] += x[is_real]

    def product(values, weights, row_slots, row_ids):
        slots = row_slots[row_ids]
        own = weights[np.where(slots == skip, 0, slots)].astype(np.float32)
        products = np.einsum("nk,nkm->nm", values.astype(np.float32), own)
        return np.where((slots == skip)[:, None], np.nan, products).astype(values.dtype)

    pool = Pooled(skip=skip)
    assert check(step, STEP, storage={"state": pool}, cases=60).classes["padding-rows"] > 3
    assert check(product, "row_matmul", storage={"weights": pool}, cases=30).classes["padding-rows"]
    unreferenced = Op(STEP.arguments, (), updates=["state"])
    assert check(step, unreferenced, storage={"state": pool}, cases=30).classes["padding-rows"]


def unskipped(k, cache, slots):
    flat(cache)[slots] = k


def in_32_bits(k, cache, slots, d):
    cache.reshape(-1)[(slots[slots >= 0] * d)[:, None] + np.arange(d)] = k[slots >= 0]


def adding_to_the_next(k, cache, slots):
    flat(cache)[np.minimum(slots[slots >= 0] + 1, len(flat(cache)) - 1)] += 1
    write(k, cache, slots)


@pytest.mark.parametrize(
    ("kernel", "symptom", "words"),
    [
        (
            unskipped,
            "input_changed",
            ["belongs to no row", "rows [0] are padding, with the slot -1"],
        ),
        (in_32_bits, "wrong_value", ["in the new cache", "int32 [[402653184]]", '"far-pages"']),
        (adding_to_the_next, "input_changed", ["at index [0, 1, 0], past the last item of row 0"]),
    ],
)
def test_a_wrong_write_is_shrunk_to_one_item(kernel, symptom, words, require_shown, saved_lengths):
    keywords = {"storage": {"cache": Paged(size=[4, 16], skip=-1)}}
    report = failure_of(kernel, WRITE, **keywords)
    assert report.failure.symptom == symptom and saved_lengths(report.failure) == [[1]], str(report)
    assert [it for it in words if it not in str(report)] == [], str(report)
    require_shown(report.failure)
    assert failure_of(kernel, WRITE, **keywords).cases == 1


def test_keys_that_are_narrower_than_their_values_are_far_too_but_scales_are_not():
    sizes = []

    def noting(k, v, scales, slots):
        sizes.append((k.size, v.size, scales.size))
        return gather(k, slots)

    op = Op(
        {"k": Packed("n", 64), "v": Packed("n", 192), "scales": Packed("n", 2)},
        Packed("n", 64),
        lambda k: k,
    )
    check(noting, op, storage=dict.fromkeys(op.arguments, PAGES), cases=20)
    assert [size > 1 << 31 for size in max(sizes)] == [True, True, False]


@pytest.mark.parametrize("way", ["copy", "mask"])
def test_a_wrapper_that_works_on_a_whole_pool_gets_no_far_pages(way):
    def writing(k, cache, slots):
        if way == "mask":
            np.ones(flat(cache).shape, bool)
            return write(k, cache, slots)
        wide = cache.astype(np.float64)
        write(k, wide, slots)
        cache[...] = wide

    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    report = check(writing, WRITE, storage={"cache": PAGES}, cases=60)
    assert "far pages" in str(report.untested) and "copies a whole pool" in str(report.untested)
    assert report.cases > 54 and resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < before + (
        1 << 19
    )


def test_a_class_that_is_left_out_costs_no_case():
    def needing_numbers(x, slots):
        return gather(x, slots) + 0 * flat(x)[-1:]

    report = failure_of(needing_numbers, GATHER, storage={"x": PAGES}, out=None)
    assert 'say without=["nan-in-pool"]' in str(report)
    without = ["nan-in-pool", "nan"]
    assert (
        check(needing_numbers, GATHER, storage={"x": PAGES}, without=without, cases=40).cases == 40
    )


def test_new_values_come_in_the_order_of_updates_and_only_their_own_cells_may_change(require_shown):
    def both(a, b):
        a[...], b[...] = a + 1, 2 * b
        return a[:, 0].copy()

    op = Op(
        {"a": ITEMS, "b": ITEMS},
        Packed("n"),
        lambda a, b: (a[:, 0] + 1, 2 * b, a + 1),
        updates=["b", "a"],
    )
    classes = check(both, op, cases=40).classes
    assert classes["stepped"] and classes["reused-tensors"]

    def in_a_gap(a, b):
        if a.strides[-1] == 2 * a.itemsize and a.shape[-1] > 1 and len(a):
            np.lib.stride_tricks.as_strided(a, (2,), (a.itemsize,))[1] = 0
        return both(a, b)

    failure = failure_of(in_a_gap, op).failure
    assert failure.symptom == "input_changed" and "stepped" in failure.classes
    require_shown(failure)


def test_a_worker_updates_as_the_test_does(either_worker):
    report = check(
        write, WRITE, storage={"cache": Paged(size=[4], skip=-1)}, isolate=True, cases=25
    )
    assert report.classes["far-pages"] and report.classes["padding-rows"]


def test_the_command_replays_the_rows_of_a_built_in_op():
    report = failure_of(
        lambda values, slots: gather(values, slots), "row_cumsum", storage={"values": PAGES}
    )
    replay = subprocess.run(
        ["jagcheck", "replay", report.failure.saved], capture_output=True, text=True, check=True
    )
    assert "pools" in replay.stdout


def stored(kernel=write, op=WRITE, **storage):
    return check(kernel, op, storage=storage)


MISTAKES = {
    'storage has "kache", but the op\'s arguments are': lambda: stored(kache=PAGES),
    "cache is packed, and only an argument with an entry for each row is pooled": lambda: stored(
        cache=Pooled()
    ),
    "state has an entry for each row, and only a packed argument is paged": lambda: stored(
        op=STEP, state=PAGES
    ),
    "w is shared by all rows": lambda: stored(op=Op({"k": ITEMS, "w": Shared(2)}, ITEMS), w=PAGES),
    "has the page sizes [0]; list some from 1": lambda: stored(cache=Paged(size=[0])),
    "size must be a list, as [16]": lambda: stored(cache=Paged(size=16)),
    "cache must be Paged(size=[…]) or Pooled()": lambda: stored(cache=Paged),
    "whose skip fits int32": lambda: stored(cache=Paged(size=[4], skip=1 << 40)),
    "add the parameter page_table or slots or page_ids": lambda: stored(
        lambda k, cache: 0, cache=PAGES
    ),
    "and the indices of any tensor that is in storage": stored,
    "the op updates cache, but the kernel has no parameter": lambda: stored(lambda k: 0),
    'updates has "kache"': lambda: stored(op=Op(WRITE.arguments, (), updates=["kache"])),
    "updates must be a list, as ['cache']": lambda: Op(WRITE.arguments, (), updates="cache"),
    "returns is empty, and nothing is updated": lambda: stored(op=Op(WRITE.arguments, ())),
    "is updated and shared": lambda: stored(op=Op({"k": ITEMS, "w": Shared(2)}, (), updates=["w"])),
    "gave 1 results, but must give 2: the 1 in returns, and then the new value of cache": lambda: (
        stored(op=Op(WRITE.arguments, ITEMS, lambda k, cache: k, updates=["cache"]), cache=PAGES)
    ),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_says_what_to_change(words):
    with pytest.raises((TypeError, ValueError), match=re.escape(words)):
        MISTAKES[words]()

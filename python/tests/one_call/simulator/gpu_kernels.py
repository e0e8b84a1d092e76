"""Kernels that use what only a GPU has. Each is right, unless it is given the name of a fault."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

PARTS = tl.constexpr(3)
BLOCK = tl.constexpr(16)


@triton.jit
def _sum_of_part(x, offsets, row, part):
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    total = 0.0
    for first in range(start + part * BLOCK, end, PARTS * BLOCK):
        items = first + tl.arange(0, BLOCK)
        total += tl.sum(tl.load(x + items, items < end, 0.0).to(tl.float32))
    return total


@triton.jit
def _locked_sum(x, offsets, out, locks, FAULT: tl.constexpr):
    row, part = tl.program_id(0), tl.program_id(1)
    total = _sum_of_part(x, offsets, row, part)
    lock = locks + row * PARTS + (part if FAULT == "a lock for each part" else 0)
    if FAULT != "no lock":
        while tl.atomic_cas(lock, 0, 1, "relaxed" if FAULT == "relaxed lock" else "acquire") == 1:
            pass
    total += tl.load(out + row)
    if FAULT == "early unlock":
        tl.atomic_xchg(lock, 0)
    tl.store(out + row, total)
    tl.debug_barrier()
    if FAULT == "plain unlock":
        tl.store(lock, 0)
    elif FAULT != "no unlock" and FAULT != "early unlock":
        tl.atomic_xchg(lock, 0, scope="cta" if FAULT == "unlock in one program" else "gpu")


def locked_sum(values, offsets, fault=None):
    """Split-K, with a lock."""
    rows = len(offsets) - 1
    out, locks = torch.zeros(rows), torch.zeros(rows, PARTS.value, dtype=torch.int32)
    _locked_sum[rows, PARTS.value](values.contiguous(), offsets, out, locks, fault)
    return out.to(values.dtype)


@triton.jit
def _counted_sum(x, offsets, out, partials, counts, FAULT: tl.constexpr):
    row, part = tl.program_id(0), tl.program_id(1)
    partials += 0 if FAULT == "shared scratch" else row * PARTS
    if FAULT == "counted early":
        arrived = tl.atomic_add(counts + row, 1)
    tl.store(partials + part, _sum_of_part(x, offsets, row, part))
    if FAULT == "plain count":
        arrived = tl.load(counts + row)
        tl.store(counts + row, arrived + 1)
    elif FAULT == "no count":
        arrived = part
    elif FAULT != "counted early":
        arrived = tl.atomic_add(counts + row, 1, sem="relaxed" if FAULT == "relaxed" else "acq_rel")
    if arrived == PARTS - 1:
        parts = tl.arange(0, 4)
        tl.store(out + row, tl.sum(tl.load(partials + parts, parts < PARTS)))


def counted_sum(values, offsets, out, fault=None):
    """The last program to arrive adds up the parts."""
    partials, counts = torch.empty(len(out), PARTS.value), torch.zeros(len(out), dtype=torch.int32)
    _counted_sum[len(out), PARTS.value](values.contiguous(), offsets, out, partials, counts, fault)


@triton.jit
def _atomic_sum(x, offsets, out, FAULT: tl.constexpr, TILE: tl.constexpr):
    row, tile = tl.program_id(0), tl.program_id(1)
    start, end = tl.load(offsets + row), tl.load(offsets + row + 1)
    items = start + tile * (16 if FAULT == "step of one configuration" else TILE)
    items += tl.arange(0, TILE)
    is_item = items < (items + 1 if FAULT == "unmasked configuration" and TILE == 64 else end)
    total = tl.sum(tl.load(x + items, is_item, 0.0).to(tl.float32))
    if FAULT == "zeroed by the first" and tile == 0:
        tl.store(out + row, 0.0)
    if FAULT == "plain add":
        tl.store(out + row, tl.load(out + row) + total)
    else:
        tl.atomic_add(out + row, total, sem="relaxed")


TILES = [triton.Config({"TILE": tile}, warps) for tile in (16, 32, 64) for warps in (2, 4)]
_resetting_sum = triton.autotune(TILES, key=[], reset_to_zero=["out"])(_atomic_sum)
_forgetful_sum = triton.autotune(TILES, key=[])(_atomic_sum)


def atomic_sum(values, offsets, max_length, fault=None):
    rows = len(offsets) - 1
    out = torch.empty(rows) if fault == "zeroed by the tuner" else torch.zeros(rows)
    kernel = _forgetful_sum if fault == "no reset" else _resetting_sum
    grid = lambda meta: (rows, triton.cdiv(max(max_length, 1), meta["TILE"]))
    kernel[grid](values.contiguous(), offsets, out, fault)
    return out.to(values.dtype)


@triton.jit
def _persistent_sum(x, offsets, out, queue, rows, FAULT: tl.constexpr):
    row = tl.atomic_add(queue, 1)
    while row < rows:
        total = 0.0
        for part in tl.static_range(PARTS):
            total += _sum_of_part(x, offsets, row, part)
        tl.store(out + row, total)
        if FAULT == "plain queue":
            row = tl.load(queue)
            tl.store(queue, row + 1)
        elif FAULT != "same row again":
            row = tl.atomic_add(queue, 1)
    # A barrier across the grid, which needs every program to be resident.
    tl.atomic_add(queue + 1, 1)
    while tl.atomic_add(queue + 1, 0) < tl.num_programs(0):
        pass


def persistent_sum(values, offsets, out, fault=None):
    programs, queue = 5000 if fault == "too many to meet" else 7, torch.zeros(2, dtype=torch.int32)
    _persistent_sum[(programs,)](values.contiguous(), offsets, out, queue, len(out), fault)


@triton.jit
def _look_back(x, offsets, out, totals, flags, FAULT: tl.constexpr):
    tile, row = tl.program_id(0), tl.program_id(1)
    own = row * tl.num_programs(0) + tile
    items = tl.load(offsets + row) + tile * BLOCK + tl.arange(0, BLOCK)
    is_item = items < tl.load(offsets + row + 1)
    values = tl.load(x + items, is_item, 0.0).to(tl.float32)
    before = 0.0
    if tile > 0:
        if FAULT == "plain wait":
            while tl.load(flags + own - 1) == 0:
                pass
        elif FAULT != "no wait":
            while tl.load(flags + own - (0 if FAULT == "own flag" else 1), volatile=True) == 0:
                pass
        before = tl.load(totals + own - 1)
    if FAULT == "early flag":
        tl.atomic_xchg(flags + own, 1)
    tl.store(totals + own, before + tl.sum(values))
    tl.atomic_xchg(flags + own, 1, sem="relaxed" if FAULT == "relaxed flag" else "release")
    tl.store(out + items, before + tl.cumsum(values), is_item)


def look_back_scan(values, offsets, max_length, out, fault=None):
    grid = triton.cdiv(max_length, BLOCK.value), len(offsets) - 1
    totals, flags = torch.empty(grid), torch.zeros(grid, dtype=torch.int32)
    _look_back[grid](values.contiguous(), offsets, out, totals, flags, fault)


@triton.jit
def _copy(x, offsets, out, scratch, stride, FAULT: tl.constexpr):
    row, lanes = tl.program_id(0), tl.arange(0, BLOCK)
    start, end = tl.load(offsets + row).to(tl.int64), tl.load(offsets + row + 1)
    length = (end - start).to(tl.int32)
    if FAULT == "assumed rows":
        tl.assume(length > 0)
    if FAULT == "asserted length":
        tl.device_assert(length <= 64, "the row fits")
    if FAULT == "aligned start":
        start = tl.multiple_of(start, 4)
    first = 0
    while first != length if FAULT == "missed end" else first < length:
        places = first + lanes
        is_item = places < length
        # Lanes past the end wrap round, and so break the hint, but are not stored.
        wrapped = tl.max_contiguous(tl.multiple_of(places % length, BLOCK), BLOCK)
        if FAULT == "reversed hint":
            wrapped = length - 1 - tl.max_contiguous((length - 1 - places) % length, BLOCK)
        if FAULT == "constant hint":
            wrapped = places % 2 + 2 * tl.max_constancy(places // 2, 4)
            wrapped = tl.minimum(wrapped, length - 1)
        if FAULT == "narrow offset":
            far = (start + wrapped) * stride
            values = tl.load(x + far.to(tl.int32) * 65536 - far * 65535)
        else:
            values = tl.load(x + (start + wrapped) * stride)
        # Each program reverses its tile twice, through memory.
        tl.store(scratch + row * BLOCK + lanes, tl.flip(tl.where(is_item, values, 0), 0))
        if FAULT != "no barrier":
            tl.debug_barrier()
        values = tl.load(scratch + row * BLOCK + BLOCK - 1 - lanes)
        tl.debug_barrier()
        # It divides by 0 in the lanes that are masked.
        places = places // is_item.to(tl.int32)
        if FAULT == "mask of bits":
            is_item &= ((1 << (length - first)) - 1) >> lanes & 1 == 1
        tl.store(out + start + places, values, is_item)
        first += BLOCK
    if FAULT == "stored quotient":
        tl.store(scratch + row * BLOCK, (end // length).to(tl.float32))
    if FAULT == "quotient as index":
        tl.store(scratch + row * BLOCK + (start % length) % BLOCK, 0.0)
    if FAULT == "branch on quotient" and 64 // length > 64:
        tl.store(scratch + row * BLOCK, 0.0)
    if FAULT == "write to a gap" and stride == 2 and length > 1:
        tl.store(x + start * stride + 1, 0.0)
    if FAULT == "item before":
        tl.store(scratch + row * BLOCK, tl.load(x + (start - 1) * stride))
    if FAULT == "next tensor":
        distance = (offsets.to(tl.int64) - x.to(tl.int64)) // (x.dtype.element_ty.itemsize)
        tl.store(scratch + row * BLOCK, tl.load(x + distance))
    if FAULT == "misaligned" and length > 3:
        bytes_ = (x + start * stride).to(tl.pointer_type(tl.int8))
        tl.store(scratch + row * BLOCK, tl.load((bytes_ + 1).to(x.dtype), stride == 1))


_unspecialized_copy = triton.jit(_copy.fn, do_not_specialize=["stride"])


def copy(x, offsets, out, fault=None):
    scratch = x.new_empty(len(offsets) - 1, BLOCK.value)
    _unspecialized_copy[(len(scratch),)](x, offsets, out, scratch, x.stride(0), fault)


@triton.jit
def _copy_items(x, out, count, AXIS: tl.constexpr, FAULT: tl.constexpr):
    item = tl.program_id(AXIS)
    if FAULT == "count of 1":
        count = count.to(tl.int64)
    tl.store(out + item, tl.load(x + item), item < count)


def copy_items(x, out, fault=None):
    axis = int(fault == "items on axis 1")
    _copy_items[(1,) * axis + (len(x),)](x.contiguous(), out, len(x), axis, fault)


@triton.jit
def _described_matmul(x, offsets, weights, out, total, m, PRECISION: tl.constexpr):
    row = tl.program_id(0)
    start, end = tl.load(offsets + row).to(tl.int32), tl.load(offsets + row + 1).to(tl.int32)
    own = tl.make_tensor_descriptor(out + start * m, [end - start, m], [m, 1], [BLOCK, BLOCK])
    rows = tl.make_tensor_descriptor(x, [total, m], [m, 1], [BLOCK, BLOCK])
    right = weights.load([row, 0, 0]).reshape(BLOCK, BLOCK)
    for first in range(0, end - start, BLOCK):
        left = rows.load([start + first, 0])
        own.store([first, 0], tl.dot(left, right, input_precision=PRECISION).to(own.dtype))


def described_matmul(values, offsets, weights, out, fault=None):
    """Through descriptors from the host and from the device. Each matrix is square."""
    tile, precision = [1, BLOCK.value, BLOCK.value], "tf32" if fault == "tf32" else "ieee"
    described = TensorDescriptor.from_tensor(weights.contiguous(), tile)
    tensors = values.contiguous(), offsets, described, out
    _described_matmul[(len(weights),)](*tensors, *out.shape, precision)

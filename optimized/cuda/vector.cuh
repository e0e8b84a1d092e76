// Sixteen bytes, the most that a thread can move at once.
#pragma once

#include "common.cuh"

using Vector = uint4;
constexpr u32 VECTOR_BYTES = 16;

// The four bytes that start `bits` into the little-endian pair.
DEVICE u32 funnel(u32 low, u32 high, u32 bits) { return u32((u64(high) << 32 | low) >> (bits & 31)); }

// The first `count` bytes of `head`, then the remaining ones of `tail`.
DEVICE Vector blend(u32 count, Vector head, Vector tail) {
    auto word = [=](int position, u32 from_head, u32 from_tail) {
        u32 mask = __funnelshift_lc(~0u, 0u, greater(int(8 * count) - 32 * position, 0));
        return (from_head & mask) | (from_tail & ~mask);
    };
    return {word(0, head.x, tail.x), word(1, head.y, tail.y), word(2, head.z, tail.z), word(3, head.w, tail.w)};
}

// The bytes of `source` from `start`, one at a time, with zeros for those outside it.
template <class Size> DEVICE Vector load_edge(Region source, Size start) {
    Vector v = {};
#pragma unroll 1
    for (Size at = start; at != start + VECTOR_BYTES; at++) {
        u32 byte = at < source.bytes ? load<u8>(source.address, at) : 0;
        v = {funnel(v.x, v.y, 8), funnel(v.y, v.z, 8), funnel(v.z, v.w, 8), funnel(v.w, byte, 8)};
    }
    return v;
}

// The bytes from any `start`, even one that has wrapped to just below 0. A vector load must be
// aligned, so this makes two and shifts.
template <class Size> DEVICE Vector load_unaligned(Region source, Size start) {
    u32 skew = (source.address + start) % VECTOR_BYTES;
    Size pairs_end = source.bytes - lesser<u64>(source.bytes, 2 * VECTOR_BYTES - 1);
    if (start - skew >= pairs_end) return load_edge(source, start);
    u64 aligned = source.address + (start - skew);
    Vector a = load<Vector>(aligned);
    if (skew == 0) return a;
    Vector b = load<Vector>(aligned, 1);
    // Indexing the words by `skew` would move them from registers to memory.
    if (skew & 8) a = {a.z, a.w, b.x, b.y}, b = {b.z, b.w, 0, 0};
    if (skew & 4) a = {a.y, a.z, a.w, b.x}, b.x = b.y;
    u32 bits = 8 * skew;
    return {funnel(a.x, a.y, bits), funnel(a.y, a.z, bits), funnel(a.z, a.w, bits), funnel(a.w, b.x, bits)};
}

// Stores bytes [first, end) of `v` in the aligned vector at `address`.
DEVICE void store_part(u64 address, Vector v, u32 first, u32 end) {
    if (end - first == VECTOR_BYTES) return store(address, 0, v);
#pragma unroll 1
    for (u32 at = 0; at < end; at++) {
        if (at >= first) store(address, at, u8(v.x));
        v = {funnel(v.x, v.y, 8), funnel(v.y, v.z, 8), funnel(v.z, v.w, 8), v.w >> 8};
    }
}

// What every copying kernel comes down to: a thread assembles one aligned vector of the output.
//
// It knows nothing of dtypes, and a long row costs no thread more than a short one.
#pragma once

#include "vector.cuh"

// From some byte of the output on: `kept` bytes of the source from `start`, then padding, until
// `length` bytes are done. The length is at least 1 and at least `kept`.
struct Run {
    u64 start, kept, length;
};

// The part from byte `column` of a row of `row_bytes`, which begins with `kept` bytes from `start`.
DEVICE Run rest_of_row(u64 start, u64 kept, u64 row_bytes, u64 column) {
    return {start + column, kept > column ? kept - column : 0, row_bytes - column};
}

// The number of aligned vectors that hold a byte of `out`, which is not empty.
DEVICE u64 vector_count(Region out) {
    return (out.address % VECTOR_BYTES + out.bytes + VECTOR_BYTES - 1) / VECTOR_BYTES;
}

// Writes what `out` has of one of those vectors. `run_at` is asked about ascending offsets.
template <class RunAt>
DEVICE void gather(Region source, Region out, u64 vector, Vector padding, RunAt run_at) {
    u32 skew = out.address % VECTOR_BYTES;
    u64 offset = vector * VECTOR_BYTES - skew;
    u32 first = vector == 0 ? skew : 0;
    u32 end = lesser<u64>(VECTOR_BYTES, out.bytes - offset);
    Vector result = padding;
    for (u32 done = first; done < end;) {
        Run run = run_at(offset + done);
        if (run.kept > 0) {
            Vector bytes = load_unaligned(source, source.address + run.start - done);
            if (run.kept < VECTOR_BYTES - done) bytes = blend(done + u32(run.kept), bytes, padding);
            result = done > 0 ? blend(done, result, bytes) : bytes;
        }
        done += lesser<u64>(run.length, VECTOR_BYTES);
    }
    store_part(out.address + offset, result, first, end);
}

// The padding, as it falls on the aligned vectors of one output.
struct Fill {
    // If every vector has the same padding, that.
    u64 low, high;
    // If not, one period and a little more.
    Region tile;
    Divisor period;

    DEVICE Vector at(u64 vector) const {
        if (tile.bytes == 0) return {u32(low), u32(low >> 32), u32(high), u32(high >> 32)};
        return load_unaligned(tile, tile.address + period.divide(vector * VECTOR_BYTES).remainder);
    }
};

struct FillArgs {
    Region out;
    Fill fill;
};

KERNEL(fill, FillArgs) {
    for_each_item(vector_count(args.out), [&](u64 vector) {
        gather({}, args.out, vector, args.fill.at(vector), [](u64) { return Run{0, 0, VECTOR_BYTES}; });
    });
}

// What every copying kernel comes down to: a thread assembles one aligned vector of the output.
//
// It knows nothing of dtypes, and a long row costs no thread more than a short one.
#pragma once

#include "vector.cuh"

// From some byte of the output on: `kept` bytes of the source from `start`, then padding, until
// `length` bytes are done. The length is at least 1 and at least `kept`.
template <class Size> struct Run {
    Size start, kept, length;
};

// The part from byte `column` of a row of `row_bytes`, which begins with `kept` bytes from `start`.
template <class Size> DEVICE Run<Size> rest_of_row(Size start, Size kept, Size row_bytes, Size column) {
    return {start + column, greater(kept, column) - column, row_bytes - column};
}

// The same, where the kept bytes come after a `gap` of padding.
template <class Size> DEVICE Run<Size> rest_of_row(Size gap, Size start, Size kept, Size row_bytes, Size column) {
    if (column < gap) return {0, 0, gap - column};
    return rest_of_row(start, kept, row_bytes - gap, column - gap);
}

// The number of aligned vectors that hold a byte of `out`, which is not empty.
template <class Size> DEVICE Size vector_count(Region out) {
    return (out.address % VECTOR_BYTES + out.bytes + VECTOR_BYTES - 1) / VECTOR_BYTES;
}

// Writes what `out` has of one of those vectors. `run_at` is asked about ascending offsets.
template <class Size, class Read, class RunAt>
DEVICE void assemble(Read read, Region out, Size vector, Vector padding, RunAt run_at) {
    u32 skew = out.address % VECTOR_BYTES;
    Size offset = vector * VECTOR_BYTES - skew;
    u32 first = vector == 0 ? skew : 0;
    u32 end = lesser<Size>(VECTOR_BYTES, Size(out.bytes) - offset);
    Vector result = padding;
    u32 done = first;
    do {
        Run<Size> run = run_at(offset + done);
        if (run.kept > 0) {
            Vector bytes = read(run.start - done);
            if (run.kept < VECTOR_BYTES - done) bytes = blend(done + u32(run.kept), bytes, padding);
            result = done > 0 ? blend(done, result, bytes) : bytes;
        }
        done += lesser<Size>(run.length, VECTOR_BYTES);
    } while (done < end);
    store_part(out.address - skew + u64(vector) * VECTOR_BYTES, result, first, end);
}

template <class Size, class RunAt>
DEVICE void gather(Region source, Region out, Size vector, Vector padding, RunAt run_at) {
    assemble([&](Size start) { return load_unaligned(source, start); }, out, vector, padding, run_at);
}

// The padding, as it falls on the aligned vectors of one output.
struct Fill {
    // If every vector has the same padding, that.
    u64 low, high;
    // If not, one period and a little more.
    Region tile;
    Divisor period;

    template <class Size> DEVICE Vector at(Size vector) const {
        if (tile.bytes == 0) return {u32(low), u32(low >> 32), u32(high), u32(high >> 32)};
        return load_unaligned(tile, period.divide(vector * VECTOR_BYTES).remainder);
    }
};

struct FillArgs {
    Region out;
    Fill fill;
};

KERNEL(fill, FillArgs) {
    for_each_item(vector_count<u64>(args.out), [&](u64 vector) {
        gather({}, args.out, vector, args.fill.at(vector), [](u64) { return Run<u64>{0, 0, VECTOR_BYTES}; });
    });
}

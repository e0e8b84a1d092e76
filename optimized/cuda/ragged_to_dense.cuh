// Padding and its inverse. The dense tensor is seen as a matrix whose rows are its last ragged axis.
#pragma once

#include "gather.cuh"
#include "partition.cuh"

template <class Size> struct Span {
    Size start, end;
};

// The items that each dense row stands for, before any cut. Spans ascend, the empty ones too.
struct Spans {
    // A pair for each dense row; or, where dense rows are ragged rows, just their splits.
    Indices bounds;
    u64 are_pairs;

    template <class Size> DEVICE Size start(Size row) const { return bound(row << u32(are_pairs)); }
    template <class Size> DEVICE Span<Size> at(Size row) const { return {start(row), bound((row << u32(are_pairs)) + 1)}; }

    // The last one goes on for ever.
    template <class Size> DEVICE Size bound(Size position) const {
        position = lesser<Size>(position, lesser<u64>(bounds.count - 1, Size(-1)));
        if (sizeof(Size) == 8) return bounds.at(position);
        // It is known to fit, so the low half will do.
        return load<u32>(bounds.address + u64(position) * (bounds.is_int64 ? 8u : 4u));
    }
};

struct DescendArgs {
    // With no bounds, there is one span of all the level's rows.
    Spans above;
    Divisor rows_per_span;
    Level level;
    u64 dense_rows, out;
};

// The spans one level down. A launch for each level serves any ragged rank.
KERNEL(descend, DescendArgs) {
    for_each_item(args.dense_rows, [&](u64 dense_row) {
        auto [parent, child] = args.rows_per_span.divide(dense_row);
        Span<u64> rows = args.above.bounds.count > 0 ? args.above.at(parent) : Span<u64>{0, args.level.rows};
        u64 row = rows.start + child;
        store(args.out, 2 * dense_row, args.level.split(lesser(row, rows.end)));
        store(args.out, 2 * dense_row + 1, args.level.split(lesser(row + 1, rows.end)));
    });
}

// How a row's values lie in its dense row, in bytes. Only one of `gap` and `skipped` is not 0.
template <class Size> struct Fit {
    // The padding before the kept values, and the values cut off before them.
    Size gap, skipped, kept;
};

struct Matrix {
    Spans spans;
    Divisor row_bytes;
    u64 rows, width, cell_bytes, pads_left, cuts_left;

    // Where the values of `row` start among all the values.
    template <class Size> DEVICE Size start_byte(Size row) const { return spans.start(row) * Size(cell_bytes); }

    template <bool USES_LEFT, class Size> DEVICE Fit<Size> fit(Size row) const {
        Span<Size> span = spans.at(row);
        Size length = span.end - span.start, kept = lesser<Size>(length, width), cell = cell_bytes;
        Size gap = USES_LEFT && pads_left ? Size(width) - kept : 0;
        Size skipped = USES_LEFT && cuts_left ? length - kept : 0;
        return {gap * cell, skipped * cell, kept * cell};
    }
};

struct PadArgs {
    Region values, out;
    Matrix matrix;
    Fill fill;
};

// These kernels are near the limit of the arithmetic units, so only those who use the left pay for it.
template <bool USES_LEFT, class Size> DEVICE void pad_rows(const PadArgs& args) {
    const Matrix& matrix = args.matrix;
    for_each_item(vector_count<Size>(args.out), [&](Size vector) {
        gather(args.values, args.out, vector, args.fill.at(vector), [&](Size offset) {
            auto [row, column] = matrix.row_bytes.divide(offset);
            auto [gap, skipped, kept] = matrix.fit<USES_LEFT>(row);
            return rest_of_row<Size>(gap, matrix.start_byte(row) + skipped, kept, matrix.row_bytes.value, column);
        });
    });
}

SIZED_KERNEL(pad, PadArgs) { pad_rows<false, Size>(args); }
SIZED_KERNEL(pad_left, PadArgs) { pad_rows<true, Size>(args); }

struct MaskArgs {
    Matrix matrix;
    Region out;
};

// No buffer bounds the splits, so these two have no 32-bit form. A kernel named `mask` crashes ptxas.
KERNEL(padding_mask, MaskArgs) {
    auto ones = [](u64) { return Vector{0x01010101, 0x01010101, 0x01010101, 0x01010101}; };
    for_each_item(vector_count<u64>(args.out), [&](u64 vector) {
        assemble(ones, args.out, vector, {}, [&](u64 offset) {
            auto [row, column] = args.matrix.row_bytes.divide(offset);
            Fit<u64> fit = args.matrix.fit<true>(row);
            return rest_of_row<u64>(fit.gap, 0, fit.kept, args.matrix.width, column);
        });
    });
}

KERNEL(lengths, MaskArgs) {
    for_each_item(args.matrix.rows, [&](u64 row) { store(args.out.address, row, args.matrix.fit<false>(row).kept); });
}

// Values do not say which row they are in. A landmark this often keeps the search for it short.
constexpr u32 LANDMARK_BYTES = 256;

struct UnpadArgs {
    Region dense, out;
    Matrix matrix;
    u64 landmarks;
};

// For each landmark in the output, the first dense row that starts after it.
SIZED_KERNEL(place_landmarks, UnpadArgs) {
    for_each_item<Size>((args.out.bytes + LANDMARK_BYTES - 1) / LANDMARK_BYTES, [&](Size landmark) {
        auto is_past = [&](Size row) { return args.matrix.start_byte(row) > landmark * LANDMARK_BYTES; };
        store(args.landmarks, landmark, bisect<Size>(1, args.matrix.rows, is_past));
    });
}

// A row's run reaches to the start of the next, and is zeros wherever cells were cut.
template <bool USES_LEFT, class Size> DEVICE void unpad_rows(const UnpadArgs& args) {
    const Matrix& matrix = args.matrix;
    Size rows = matrix.rows;
    for_each_item(vector_count<Size>(args.out), [&](Size vector) {
        Size next = 0;
        gather(args.dense, args.out, vector, {}, [&](Size offset) {
            // Only a row that is cut on the left has a second run.
            Size first = next > 0 ? next + !USES_LEFT : load<Size>(args.landmarks, offset / LANDMARK_BYTES);
            next = gallop(first, rows, [&](Size row) { return matrix.start_byte(row) > offset; });
            Size row = next - 1, start = matrix.start_byte(row);
            Size end = next < rows ? matrix.start_byte(next) : Size(args.out.bytes);
            auto [gap, skipped, kept] = matrix.fit<USES_LEFT>(row);
            return rest_of_row(skipped, row * Size(matrix.row_bytes.value) + gap, kept, end - start, offset - start);
        });
    });
}

SIZED_KERNEL(unpad, UnpadArgs) { unpad_rows<false, Size>(args); }
SIZED_KERNEL(unpad_left, UnpadArgs) { unpad_rows<true, Size>(args); }

// Short rows of whole words, padded and cut on the right. A thread takes an aligned vector of the
// dense matrix, which knows its row, and so searches for nothing. There are under 2^31 bytes.
KERNEL(unpad_short, UnpadArgs) {
    const Matrix& matrix = args.matrix;
    for_each_item<u32>(args.dense.bytes / VECTOR_BYTES, [&](u32 vector) {
        auto [row, column] = matrix.row_bytes.divide(vector * VECTOR_BYTES);
        Span<u32> span = matrix.spans.at(row);
        u32 cell = matrix.cell_bytes, at = span.start * cell + column, end = span.end * cell;
        if (at >= end) return;
        Vector words = load<Vector>(args.dense.address, vector);
        u64 to = args.out.address + at;
        store(to, 0, words.x);
        if (at + 4 < end) store(to, 1, words.y);
        if (at + 8 < end) store(to, 2, words.z);
        if (at + 12 < end) store(to, 3, words.w);
        if (column + VECTOR_BYTES < u32(matrix.row_bytes.value)) return;
#pragma unroll 1
        for (u32 cut = at + VECTOR_BYTES; cut < end; cut += 4) store(args.out.address + cut, 0, 0u);
    });
}

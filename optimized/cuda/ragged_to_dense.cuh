// Padding and its inverse. The dense tensor is seen as a matrix whose rows are its last ragged axis.
#pragma once

#include "gather.cuh"
#include "partition.cuh"

struct Span {
    u64 start, end;
};

// The items that each dense row stands for, before any cut. Spans ascend, the empty ones too.
struct Spans {
    // A pair for each dense row; or, where dense rows are ragged rows, just their splits.
    Indices bounds;
    u64 are_pairs;

    DEVICE u64 start(u64 row) const {
        return bounds.at(are_pairs ? 2 * row : lesser(row, bounds.count - 1));
    }

    DEVICE Span at(u64 row) const {
        return {start(row), u64(bounds.at(are_pairs ? 2 * row + 1 : lesser(row + 1, bounds.count - 1)))};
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
        Span rows = args.above.bounds.count > 0 ? args.above.at(parent) : Span{0, args.level.rows};
        u64 row = rows.start + child;
        store(args.out, 2 * dense_row, args.level.split(lesser(row, rows.end)));
        store(args.out, 2 * dense_row + 1, args.level.split(lesser(row + 1, rows.end)));
    });
}

struct Matrix {
    Spans spans;
    Divisor row_bytes;
    u64 rows, width, cell_bytes;

    DEVICE u64 kept_bytes(Span span) const { return lesser(span.end - span.start, width) * cell_bytes; }

    // Whether the values of `row` start after byte `offset` of all the values.
    DEVICE bool starts_after(u64 row, u64 offset) const { return spans.start(row) * cell_bytes > offset; }
};

struct PadArgs {
    Region values, out;
    Matrix matrix;
    Fill fill;
};

KERNEL(pad, PadArgs) {
    const Matrix& matrix = args.matrix;
    for_each_item(vector_count(args.out), [&](u64 vector) {
        gather(args.values, args.out, vector, args.fill.at(vector), [&](u64 offset) {
            auto [row, column] = matrix.row_bytes.divide(offset);
            Span span = matrix.spans.at(row);
            return rest_of_row(span.start * matrix.cell_bytes, matrix.kept_bytes(span), matrix.row_bytes.value, column);
        });
    });
}

// Values do not say which row they are in. A landmark this often keeps the search for it short.
constexpr u64 LANDMARK_BYTES = 256;

struct UnpadArgs {
    Region dense, out;
    Matrix matrix;
    u64 landmarks;
};

// For each landmark in the output, the first dense row that starts after it.
KERNEL(place_landmarks, UnpadArgs) {
    for_each_item((args.out.bytes + LANDMARK_BYTES - 1) / LANDMARK_BYTES, [&](u64 landmark) {
        auto is_past = [&](u64 row) { return args.matrix.starts_after(row, landmark * LANDMARK_BYTES); };
        store(args.landmarks, landmark, bisect(1, args.matrix.rows, is_past));
    });
}

// A row's run reaches to the start of the next, and is zeros wherever cells were cut.
KERNEL(unpad, UnpadArgs) {
    const Matrix& matrix = args.matrix;
    for_each_item(vector_count(args.out), [&](u64 vector) {
        u64 next = 0;
        gather(args.dense, args.out, vector, {}, [&](u64 offset) {
            u64 first = next > 0 ? next + 1 : load<u64>(args.landmarks, offset / LANDMARK_BYTES);
            next = gallop(first, matrix.rows, [&](u64 row) { return matrix.starts_after(row, offset); });
            Span span = matrix.spans.at(next - 1);
            u64 start = span.start * matrix.cell_bytes;
            u64 end = next < matrix.rows ? matrix.spans.start(next) * matrix.cell_bytes : args.out.bytes;
            return rest_of_row((next - 1) * matrix.row_bytes.value, matrix.kept_bytes(span), end - start, offset - start);
        });
    });
}

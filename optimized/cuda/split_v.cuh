// Dealing the columns of a matrix of bytes out to narrower ones.
#pragma once

#include "gather.cuh"

constexpr int MAX_PIECES = 8;

struct Piece {
    Region out;
    Divisor row_bytes;
    u64 column, vectors_per_band;
};

struct SplitArgs {
    Region matrix;
    u64 stride, piece_count;
    Piece pieces[MAX_PIECES];
};

// Neighbouring blocks write the same band of rows for each piece, so narrow pieces share the
// cached input and it crosses the memory bus once.
SIZED_KERNEL(split, SplitArgs) {
    const Piece piece = args.pieces[blockIdx.x % u32(args.piece_count)];
    Size first = blockIdx.x / u32(args.piece_count) * piece.vectors_per_band;
    Size end = lesser<Size>(first + piece.vectors_per_band, vector_count<Size>(piece.out));
    Size length = piece.row_bytes.value;
    for_each_between(first, end, [&](Size vector) {
        gather(args.matrix, piece.out, vector, {}, [&](Size offset) {
            auto [row, column] = piece.row_bytes.divide(offset);
            return rest_of_row<Size>(row * args.stride + piece.column, length, length, column);
        });
    });
}

// Reductions, softmax and running sums over rows.
//
// A block takes one tile, and seams carry partial results between tiles. No float is added by an
// atomic, and the order of every sum follows from the offsets alone, so each run gives the same bits.
#pragma once

#include "arithmetic/scan.cuh"
#include "arithmetic/seams.cuh"

// Writes each row that lies within the tile, and leaves the parts of the others at its seams.
template <class Op> DEVICE void reduce(const RowsArgs& args) {
    using Number = typename Op::Number;
    TileScan<Number> scan(args);
    const Tile& tile = scan.tile;
    scan.template accumulate<Op>(Op::identity());
    __syncthreads();
    if (!scan.has_column) return;

    if (scan.strip == 0 && tile.index < args.tiling.seams) {
        seam_cell<Number>(args, args.tails, tile.index, scan.column) = tile.tail > 0 ? scan.at(tile.items - 1) : Op::identity();
    }
#pragma unroll 1
    for (u32 row = scan.strip; row < tile.rows; row += scan.strips) {
        u64 start = args.tiling.offsets.at(tile.first_row + row), end = args.tiling.offsets.at(tile.first_row + row + 1);
        Number total = end > greater(start, tile.first_item) ? scan.at(end - tile.first_item - 1) : Op::identity();
        if (start < tile.first_item) seam_cell<Number>(args, args.heads, tile.index - 1, scan.column) = total;
        else store_reduced(args, tile.first_row + row, scan.column, total, end - start);
    }
}

template <class Number> DEVICE void cumsum(const RowsArgs& args) {
    TileScan<Number> scan(args);
    const Tile& tile = scan.tile;
    bool has_carry = scan.has_column && tile.is_continued;
    scan.template accumulate<Sum<Number>>(has_carry ? seam_cell<Number>(args, args.joined, tile.index - 1, scan.column) : 0);
    __syncthreads();
    scan.store_tile();
}

template <class Number> DEVICE void softmax(const RowsArgs& args) {
    using Whole = typename ExpSum<Number>::State;
    TileScan<Number> scan(args);
    const Tile& tile = scan.tile;
    Whole head = {}, tail = {};
    if (scan.has_column && tile.head > 0) head = seam_cell<Whole>(args, args.joined, tile.index - 1, scan.column);
    if (scan.has_column && tile.tail > 0) tail = seam_cell<Whole>(args, args.joined, tile.index, scan.column);
    u32 row_end = scan.end_of_open_row();

    scan.template apply_totals<Max<Number>>(row_end, head.max, tail.max, [](Number x, Number max) { return exp_of(x - max); });
    scan.template apply_totals<Sum<Number>>(row_end, head.sum, tail.sum, [](Number x, Number sum) { return x / sum; });
    __syncthreads();
    scan.put_back();
    __syncthreads();
    scan.store_tile();
}

// A kernel is compiled for each type of accumulator, and reads any dtype that widens to it.
#define REDUCING_KERNELS(name, Op)                                           \
    KERNEL(reduce_##name, RowsArgs) { reduce<Op>(args); }                    \
    KERNEL(group_##name, GroupArgs) { group_tails<Op>(args); }               \
    KERNEL(finish_##name, RowsArgs) { finish_split_rows<Op>(args); }

#define NUMBER_KERNELS(type, Number)                                                 \
    REDUCING_KERNELS(sum_##type, Sum<Number>)                                        \
    REDUCING_KERNELS(max_##type, Max<Number>)                                        \
    KERNEL(edges_sum_##type, RowsArgs) { fold_edges<Sum<Number>, false>(args); }     \
    KERNEL(join_sum_##type, RowsArgs) { join_tails<Sum<Number>>(args); }             \
    KERNEL(cumsum_##type, RowsArgs) { cumsum<Number>(args); }

#define FLOAT_KERNELS(type, Number)                                                  \
    NUMBER_KERNELS(type, Number)                                                     \
    KERNEL(edges_exp_##type, RowsArgs) { fold_edges<ExpSum<Number>, true>(args); }   \
    KERNEL(group_exp_##type, GroupArgs) { group_tails<ExpSum<Number>>(args); }       \
    KERNEL(join_exp_##type, RowsArgs) { join_split_rows<ExpSum<Number>>(args); }     \
    BOUNDED_KERNEL(softmax_##type, RowsArgs, sizeof(Number) == 4 ? 4 : 2) { softmax<Number>(args); }

NUMBER_KERNELS(u32, u32)
NUMBER_KERNELS(u64, u64)
FLOAT_KERNELS(f32, float)
FLOAT_KERNELS(f64, double)

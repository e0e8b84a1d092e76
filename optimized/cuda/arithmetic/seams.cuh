// Joining the parts of the rows that lie in more than one tile.
//
// A row from tile `first` to tile `last` is the tails of tiles `first` to `last - 1`, and the head of
// `last`. No block waits for another: each step is a launch, and reads what earlier ones wrote.
#pragma once

#include "operands.cuh"
#include "warp.cuh"

// Combines `count` items of one band, with the lanes of a warp, and leaves the results at `seam`.
template <class Op> DEVICE void fold_items(const RowsArgs& args, u64 first_item, u32 count, u64 results, u64 seam) {
    using State = typename Op::State;
    constexpr u32 BATCH = 32 / sizeof(typename Op::Number);
    const Tiling& tiling = args.tiling;
    Division<u32> place = tiling.width.divide(own_lane());
    u32 width = tiling.width.value, stride = tiling.width.divide(WARP_THREADS).quotient;
    u64 column = tiling.own_band().first_column + place.remainder;
    bool has_column = column < tiling.columns.value;

    State total = Op::identity();
    if (has_column && place.quotient < stride) args.format.with_lane<typename Op::Number>([&](auto lane) {
        ColumnWalk<decltype(lane)> values(tiling, args.values, first_item + place.quotient, column, stride);
#pragma unroll 1
        for (u32 item = place.quotient; item < count; item += BATCH * stride) {
            // The loads of a batch overlap.
            typename decltype(lane)::Bits bits[BATCH];
#pragma unroll
            for (u32 step = 0; step < BATCH; step++) bits[step] = values.read_if(item + step * stride < count);
            // An early term of a softmax is then rescaled once for each batch, not for each item.
            State batch = Op::of(args.format.widen(lane, bits[0]));
#pragma unroll
            for (u32 step = 1; step < BATCH; step++) {
                if (item + step * stride < count) batch = Op::combine(batch, Op::of(args.format.widen(lane, bits[step])));
            }
            total = Op::combine(total, batch);
        }
    });
    if (count > 0) total = scan_warp<Op>(total, width);
    if (has_column && own_lane() >= WARP_THREADS - width) seam_cell<State>(args, results, seam, column) = total;
}

// Reads the items on either side of a seam that splits a row. A block is one warp.
template <class Op, bool NEEDS_HEADS> DEVICE void fold_edges(const RowsArgs& args) {
    u64 seam = args.tiling.own_band().tile;
    Tile before = args.tiling.tile(seam), after = args.tiling.tile(seam + 1);
#pragma unroll 1
    for (u32 is_head = 0; is_head <= NEEDS_HEADS; is_head++) {
        u64 first_item = is_head ? after.first_item : after.first_item - before.tail;
        fold_items<Op>(args, first_item, is_head ? after.head : before.tail, is_head ? args.heads : args.tails, seam);
    }
}

struct GroupArgs {
    u64 below, out, groups, group_size;
    Divisor columns;
};

// One level of the tree over the tails. A group that spans two rows is never read.
template <class Op> DEVICE void group_tails(const GroupArgs& args) {
    using State = typename Op::State;
    for_each_item(args.groups * args.columns.value, [&](u64 cell) {
        auto [group, column] = args.columns.divide(cell);
        State total = Op::identity();
#pragma unroll 1
        for (u64 member = group * args.group_size; member < (group + 1) * args.group_size; member++) {
            total = Op::combine(total, reinterpret_cast<const State*>(args.below)[member * args.columns.value + column]);
        }
        reinterpret_cast<State*>(args.out)[cell] = total;
    });
}

// Combines the tails of tiles [first, end), by whole groups where it can.
template <class Op> DEVICE typename Op::State fold_tails(const RowsArgs& args, u64 first, u64 end, u64 column) {
    typename Op::State total = Op::identity();
    u64 level_start = 0, level_size = args.tiling.seams;
    auto take = [&](u64 from, u64 to) {
#pragma unroll 1
        for (u64 at = level_start + from; at < level_start + to; at++) {
            total = Op::combine(total, seam_cell<typename Op::State>(args, args.tails, at, column));
        }
    };
#pragma unroll 1
    for (u64 level = 0; level < args.levels; level++) {
        u64 first_group = args.group.divide(first + args.group.value - 1).quotient, end_group = args.group.divide(end).quotient;
        if (first_group >= end_group) break;
        take(first, first_group * args.group.value);
        take(end_group * args.group.value, end);
        first = first_group, end = end_group;
        level_start += level_size, level_size = args.group.divide(level_size).quotient;
    }
    take(first, end);
    return total;
}

// The result of all of the row at `cut`. It has the same bits at each of the row's seams.
template <class Op> DEVICE typename Op::State fold_row(const RowsArgs& args, Cut cut, u64 column) {
    u64 last = args.tiling.last_tile(cut);
    typename Op::State head = seam_cell<typename Op::State>(args, args.heads, last - 1, column);
    return Op::combine(fold_tails<Op>(args, args.tiling.first_tile(cut), last, column), head);
}

// Calls `work` for each column of each seam that splits a row.
template <class Work> DEVICE void for_each_split(const Tiling& tiling, Work work) {
    for_each_item(tiling.seams * tiling.columns.value, [&](u64 cell) {
        auto [seam, column] = tiling.columns.divide(cell);
        Cut cut = tiling.cut(seam + 1);
        if (cut.splits_row()) work(seam, cut, column);
    });
}

// For a running sum: what the row has come to at the seam.
template <class Op> DEVICE void join_tails(const RowsArgs& args) {
    for_each_split(args.tiling, [&](u64 seam, Cut cut, u64 column) {
        seam_cell<typename Op::State>(args, args.joined, seam, column) = fold_tails<Op>(args, args.tiling.first_tile(cut), seam + 1, column);
    });
}

// For a softmax: what the row comes to in all.
template <class Op> DEVICE void join_split_rows(const RowsArgs& args) {
    for_each_split(args.tiling, [&](u64 seam, Cut cut, u64 column) {
        seam_cell<typename Op::State>(args, args.joined, seam, column) = fold_row<Op>(args, cut, column);
    });
}

// For a reduction: the row's answer, at its last seam.
template <class Op> DEVICE void finish_split_rows(const RowsArgs& args) {
    for_each_split(args.tiling, [&](u64 seam, Cut cut, u64 column) {
        if (args.tiling.last_tile(cut) != seam + 1) return;
        store_reduced(args, cut.row, column, fold_row<Op>(args, cut, column), cut.row_end - cut.row_start);
    });
}

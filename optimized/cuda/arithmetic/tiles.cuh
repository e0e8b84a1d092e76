// Cutting the values into tiles of equal work, whatever the lengths of the rows.
//
// The items and the ends of rows are counted in one sequence of slots, and each tile takes as many
// slots. So neither a giant row nor a million empty ones fall to one block.
//
//     rows    [a b c] [] [d e f g h i] [j]
//     slots   a b c | | d e f g h i | j |
//     tiles   0 0 0 0 1 1 1 1 2 2 2 2 3 3        The seam between tiles 1 and 2 splits a row.
//
// Wide items are also cut into bands of columns, and a block takes one band of one tile.
#pragma once

#include "../partition.cuh"

// Where a tile starts, and the items of the first row that has not ended by then.
struct Cut {
    u64 item, row, row_start, row_end;

    DEVICE bool splits_row() const { return row_start < item; }
};

struct Tile {
    u64 index, first_item, first_row;
    // The rows are those that end here.
    u32 items, rows;
    // Whether the first item's row began in an earlier tile.
    bool is_continued;
    // The first items, if their row began earlier and ends here; and the last, if their row ends later.
    u32 head, tail;
};

struct Band {
    u64 tile, first_column;
};

struct Tiling {
    Indices offsets;
    // One fewer than there are tiles. Seam `n` follows tile `n`.
    u64 seams;
    // A `Cut` for each tile, and one for the end.
    u64 cuts;
    // The slots of a tile; the numbers in an item; and the bands, each of `width` columns or fewer.
    Divisor height, columns, bands, width;

    DEVICE Cut cut(u64 tile) const {
        return {load<u64>(cuts, 4 * tile), load<u64>(cuts, 4 * tile + 1), load<u64>(cuts, 4 * tile + 2), load<u64>(cuts, 4 * tile + 3)};
    }

    DEVICE Tile tile(u64 index) const {
        Cut start = cut(index), end = cut(index + 1);
        u32 items = end.item - start.item, rows = end.row - start.row;
        bool is_continued = start.splits_row() && start.item < start.row_end;
        u32 head = is_continued && rows > 0 ? start.row_end - start.item : 0;
        u32 tail = end.item - greater(end.row_start, start.item);
        return {index, start.item, start.row, items, rows, is_continued, head, tail};
    }

    // The tiles in which the row at `cut` begins and ends.
    DEVICE u64 first_tile(Cut cut) const { return height.divide(cut.row_start + cut.row).quotient; }
    DEVICE u64 last_tile(Cut cut) const { return height.divide(cut.row_end + cut.row).quotient; }

    // Neighbouring blocks take neighbouring bands, which may share lines of the cache.
    DEVICE Band own_band() const {
        auto [tile, band] = bands.divide(blockIdx.x);
        return {tile, band * width.value};
    }
};

KERNEL(cut_tiles, Tiling) {
    u64 rows = args.offsets.count - 1, slots = args.offsets.at(rows) + rows;
    for_each_item(args.seams + 2, [&](u64 tile) {
        u64 slot = lesser(tile * args.height.value, slots);
        u64 row = bisect<u64>(0, rows, [&](u64 row) { return args.offsets.at(row + 1) + row >= slot; });
        u64 row_start = args.offsets.at(row), row_end = args.offsets.at(lesser(row + 1, rows));
        reinterpret_cast<Cut*>(args.cuts)[tile] = {slot - row, row, row_start, row_end};
    });
}

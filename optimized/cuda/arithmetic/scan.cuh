// Scanning the rows of one tile, with the threads of a block.
//
// Global memory is read and written in its own order, so that a warp's accesses coalesce. Shared
// memory then deals each thread a strip: consecutive items of one column, which it scans alone.
// Only one partial result for each strip has to pass between threads.
#pragma once

#include "operands.cuh"
#include "warp.cuh"

// Every thread of the block must make each call, except to `at`.
template <class Number> class TileScan {
    // It is odd, so that neighbouring strips start in different banks of shared memory.
    static constexpr u32 STRIP_ITEMS = sizeof(Number) == 4 ? 15 : 7;

    struct Shared {
        Number cells[BLOCK_THREADS * STRIP_ITEMS];
        // For each strip, a bit for each item that is the last of its row.
        u32 ends[BLOCK_THREADS];
        // For each warp and column, a `Segmented` state.
        Number warp_totals[BLOCK_THREADS / WARP_THREADS][WARP_THREADS];
        u32 warp_has_end[BLOCK_THREADS / WARP_THREADS][WARP_THREADS];
    };

    const RowsArgs& args;
    Shared& shared = shared_memory<Shared>();
    u32 width, column_in_band;
    // This thread's strip starts at the tile's item `first`. Numbers past the tile's last item are
    // scanned like the rest, which is quicker than testing each, and no result depends on them.
    bool has_strip;
    u32 first, ends;
    Number numbers[STRIP_ITEMS];

public:
    Tile tile;
    u32 strip, strips;
    u64 column;
    // False for the threads that are left over, which only take part in barriers and shuffles.
    bool has_column;

    // Loads the tile.
    DEVICE explicit TileScan(const RowsArgs& args) : args(args), width(args.tiling.width.value) {
        const Tiling& tiling = args.tiling;
        Band band = tiling.own_band();
        Division<u32> place = tiling.width.divide(threadIdx.x);
        tile = tiling.tile(band.tile);
        strip = place.quotient, strips = tiling.width.divide(blockDim.x).quotient;
        column_in_band = place.remainder, column = band.first_column + column_in_band;
        has_column = strip < strips && column < tiling.columns.value;
        first = strip * STRIP_ITEMS, has_strip = has_column && first < tile.items;

        shared.ends[threadIdx.x] = 0;
        __syncthreads();
        if (has_column) load_cells();
        mark_ends();
        __syncthreads();
        ends = shared.ends[strip];
        for_each_own([&](u32 step, Number& cell) { numbers[step] = cell; });
    }

    // The cell of shared memory for an item of the tile, in this thread's column.
    DEVICE Number& at(u32 item) const { return shared.cells[item * width + column_in_band]; }

    // Sets the strip's cells to the running results of their rows, the first of which starts from
    // `carry`. Other threads may read them after a barrier.
    template <class Op> DEVICE void accumulate(Number carry) {
        Number running = Op::identity();
        auto advance = [&](u32 step) {
            Number result = Op::combine(running, numbers[step]);
            running = ends >> step & 1 ? Op::identity() : result;
            return result;
        };
        for_each_own([&](u32 step, Number&) { advance(step); });
        running = before_strip<Op>(carry, {running, ends != 0});
        for_each_own([&](u32 step, Number& cell) { cell = advance(step); });
    }

    // The end of the row that has the strip's last item, or of the tile if that comes first.
    DEVICE u32 end_of_open_row() const {
        if (!has_strip) return 0;
        u32 row = bisect<u32>(0, tile.rows, [&](u32 row) { return end_of_row(row) >= first + STRIP_ITEMS; });
        return row < tile.rows ? end_of_row(row) : tile.items;
    }

    // Replaces each number with `apply(number, the total of its row)`. The totals of the rows at the
    // tile's head and tail must be given, and so must the `end_of_open_row`.
    template <class Op, class Apply> DEVICE void apply_totals(u32 row_end, Number head, Number tail, Apply apply) {
        accumulate<Op>(Op::identity());
        if (tile.head > 0 && owns(tile.head - 1)) at(tile.head - 1) = head;
        if (tile.tail > 0 && owns(tile.items - 1)) at(tile.items - 1) = tail;
        __syncthreads();
        if (!has_strip) return;
        Number total = at(row_end - 1);
#pragma unroll
        for (u32 step = STRIP_ITEMS; step-- > 0;) {
            if (ends >> step & 1) total = at(first + step);
            numbers[step] = apply(numbers[step], total);
        }
    }

    // Sets the strip's cells to its numbers.
    DEVICE void put_back() {
        for_each_own([&](u32 step, Number& cell) { cell = numbers[step]; });
    }

    // Writes the cells to the result.
    DEVICE void store_tile() const {
        if (!has_column) return;
        args.format.with_lane<Number>([&](auto lane) {
            ColumnWalk<decltype(lane)> out(args.tiling, args.out, tile.first_item + strip, column, strips);
#pragma unroll 1
            for (u32 item = strip; item < tile.items; item += strips) out.write(args.format.narrow(lane, at(item)));
        });
    }

private:
    // Unrolled, so that `numbers` can stay in registers.
    template <class Work> DEVICE void for_each_own(Work work) const {
        if (!has_strip) return;
        Number* cells = &at(first);
#pragma unroll
        for (u32 step = 0; step < STRIP_ITEMS; step++) work(step, cells[step * width]);
    }

    DEVICE bool owns(u32 item) const { return has_strip && item >= first && item < first + STRIP_ITEMS; }

    DEVICE u32 end_of_row(u32 row) const { return args.tiling.offsets.at(tile.first_row + row + 1) - tile.first_item; }

    // All the loads are issued before any is used, so that their latencies overlap.
    DEVICE void load_cells() {
        args.format.with_lane<Number>([&](auto lane) {
            ColumnWalk<decltype(lane)> values(args.tiling, args.values, tile.first_item + strip, column, strips);
            typename decltype(lane)::Bits bits[STRIP_ITEMS];
#pragma unroll
            for (u32 step = 0; step < STRIP_ITEMS; step++) bits[step] = values.read_if(strip + step * strips < tile.items);
            Number* cells = &at(strip);
#pragma unroll
            for (u32 step = 0; step < STRIP_ITEMS; step++) cells[step * strips * width] = args.format.widen(lane, bits[step]);
        });
    }

    DEVICE void mark_ends() {
        for (u32 row = threadIdx.x; row < tile.rows; row += blockDim.x) {
            u32 end = end_of_row(row);
            if (end > 0) atomicOr(&shared.ends[(end - 1) / STRIP_ITEMS], 1u << (end - 1) % STRIP_ITEMS);
        }
    }

    // The result so far of the row in which this strip starts, from that of each strip alone.
    template <class Op> DEVICE Number before_strip(Number carry, typename Segmented<Op>::State own) {
        using Rows = Segmented<Op>;
        u32 warp = threadIdx.x / WARP_THREADS;
        typename Rows::State through_own = scan_warp<Rows>(own, width), below = shuffle_up(through_own, width);
        if (own_lane() >= WARP_THREADS - width) {
            shared.warp_totals[warp][column_in_band] = through_own.since_end;
            shared.warp_has_end[warp][column_in_band] = through_own.has_end;
        }
        __syncthreads();
        typename Rows::State before = {carry, false};
#pragma unroll 1
        for (u32 earlier = 0; earlier < warp; earlier++) {
            before = Rows::combine(before, {shared.warp_totals[earlier][column_in_band], shared.warp_has_end[earlier][column_in_band]});
        }
        return (own_lane() >= width ? Rows::combine(before, below) : before).since_end;
    }
};

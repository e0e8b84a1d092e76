// The arguments of the kernels over rows, and reading and writing their numbers in any dtype.
#pragma once

#include "operators.cuh"
#include "tiles.cuh"

// How the values, and the result, hold a number.
struct Format {
    // `PLAIN` is as the accumulator does. Integers are all read as unsigned.
    enum Kind : u64 { PLAIN, BYTE, SHORT, FLOAT16, BFLOAT16 } kind;
    // Bits to flip on the way in and out. They turn a minimum, or a signed maximum, into `Max`.
    u64 flipped;

    // Calls `work` with the type of lane. A loop belongs inside it, so that the choice is made once.
    template <class Number, class Work> DEVICE void with_lane(Work work) const {
        if constexpr (IS_FLOAT<Number> && sizeof(Number) == 8) work(Float64{});
        else if constexpr (sizeof(Number) == 8) work(Wrapping<u64>{});
        else if constexpr (IS_FLOAT<Number>) kind == PLAIN ? work(Float32{}) : kind == FLOAT16 ? work(Float16{}) : work(BFloat16{});
        else kind == PLAIN ? work(Wrapping<u32>{}) : kind == BYTE ? work(Wrapping<u8>{}) : work(Wrapping<u16>{});
    }

    template <class Lane> DEVICE auto widen(Lane, typename Lane::Bits bits) const {
        return Lane::widen(bits ^ typename Lane::Bits(flipped));
    }

    template <class Lane, class Number> DEVICE typename Lane::Bits narrow(Lane, Number number) const {
        return Lane::narrow(number) ^ typename Lane::Bits(flipped);
    }
};

struct RowsArgs {
    Tiling tiling;
    Format format;
    u64 values, out, is_mean;
    // Each has a partial result for each seam and column: of the tail of the tile before it, of the
    // head of the tile after it, and what `seams.cuh` makes of those.
    u64 tails, heads, joined;
    // Above the tails lie this many levels, each with the results of whole groups of the one below.
    u64 levels;
    Divisor group;
};

template <class State> DEVICE State& seam_cell(const RowsArgs& args, u64 address, u64 seam, u64 column) {
    return reinterpret_cast<State*>(address)[seam * args.tiling.columns.value + column];
}

// A thread's walk down one column of the values or the result, `stride` items at a step.
template <class Lane> class ColumnWalk {
    using Bits = typename Lane::Bits;
    u64 address, step_bytes;

public:
    DEVICE ColumnWalk(const Tiling& tiling, u64 tensor, u64 item, u64 column, u32 stride)
        : address(tensor + (item * tiling.columns.value + column) * sizeof(Bits)),
          step_bytes(stride * tiling.columns.value * sizeof(Bits)) {}

    // Reads nothing unless it is wanted. Either way, it moves on.
    DEVICE Bits read_if(bool is_wanted) {
        Bits bits = is_wanted ? load<Bits>(address) : 0;
        address += step_bytes;
        return bits;
    }

    DEVICE void write(Bits bits) {
        store(address, 0, bits);
        address += step_bytes;
    }
};

// Writes the reduction of a row of `length` items.
template <class Number> DEVICE void store_reduced(const RowsArgs& args, u64 row, u64 column, Number total, u64 length) {
    if constexpr (IS_FLOAT<Number>) {
        if (args.is_mean) total /= Number(length);
    }
    args.format.with_lane<Number>([&](auto lane) {
        store(args.out, row * args.tiling.columns.value + column, args.format.narrow(lane, total));
    });
}

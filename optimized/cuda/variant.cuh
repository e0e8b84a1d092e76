// Adding ragged tensors: comparing their splits, and summing their values in the specified order.
#pragma once

#include "lanes.cuh"
#include "partition.cuh"
#include "vector.cuh"

struct CompareArgs {
    // Equally many.
    Indices a, b;
    // A zero. It becomes the number of indices from the first that differs to the end.
    u64 report;
};

KERNEL(compare, CompareArgs) {
    u64 remaining = 0;
    for_each_item(args.a.count, [&](u64 position) {
        if (args.a.at(position) != args.b.at(position)) remaining = greater(remaining, args.a.count - position);
    });
    raise_to(args.report, remaining);
}

template <class Lane> DEVICE typename Lane::Bits plus(typename Lane::Bits a, typename Lane::Bits b) {
    return Lane::narrow(sum_of(Lane::widen(a), Lane::widen(b)));
}

template <class Lane> DEVICE Vector plus(Vector a, Vector b) {
    constexpr u32 LANES = VECTOR_BYTES / sizeof(typename Lane::Bits);
    typename Lane::Bits sums[LANES], terms[LANES];
    memcpy(sums, &a, VECTOR_BYTES);
    memcpy(terms, &b, VECTOR_BYTES);
#pragma unroll
    for (u32 lane = 0; lane < LANES; lane++) sums[lane] = plus<Lane>(sums[lane], terms[lane]);
    memcpy(&a, sums, VECTOR_BYTES);
    return a;
}

constexpr int MAX_TERMS = 8;

struct AddArgs {
    u64 terms[MAX_TERMS];
    u64 term_count;
    Region out;
    // How many vectors to add whole: none unless every buffer is aligned. Single lanes follow.
    u64 vectors;
};

// Item `index` of the sum. After each round, every partial sum but the first is a balanced tree,
// so the first takes in its neighbour and then the odd one out, among trees that double in size.
template <class Lane, class Item> DEVICE void sum_item(const AddArgs& args, u64 index) {
    auto one = [&](u32 at) { return load<Item>(args.terms[at], index); };
    auto two = [&](u32 at) { return plus<Lane>(one(2 * at), one(2 * at + 1)); };
    auto four = [&](u32 at) { return plus<Lane>(two(2 * at), two(2 * at + 1)); };
    Item sum = one(0);
    auto round = [&](u32 count, auto tree) {
        if (count < 2) return;
        sum = plus<Lane>(sum, tree(1));
        if (count % 2 == 1) sum = plus<Lane>(sum, tree(count - 1));
    };
    round(args.term_count, one);
    round(args.term_count / 2, two);
    if (args.term_count == MAX_TERMS) sum = plus<Lane>(sum, four(1));
    store(args.out.address, index, sum);
}

template <class Lane> DEVICE void add(const AddArgs& args) {
    using Bits = typename Lane::Bits;
    u64 whole_lanes = args.vectors * (VECTOR_BYTES / sizeof(Bits));
    for_each_item(args.vectors + args.out.bytes / sizeof(Bits) - whole_lanes, [&](u64 item) {
        if (item < args.vectors) sum_item<Lane, Vector>(args, item);
        else sum_item<Lane, Bits>(args, whole_lanes + item - args.vectors);
    });
}

KERNEL(add_i8, AddArgs) { add<Wrapping<u8>>(args); }
KERNEL(add_i16, AddArgs) { add<Wrapping<u16>>(args); }
KERNEL(add_i32, AddArgs) { add<Wrapping<u32>>(args); }
KERNEL(add_i64, AddArgs) { add<Wrapping<u64>>(args); }
KERNEL(add_f16, AddArgs) { add<Float16>(args); }
KERNEL(add_bf16, AddArgs) { add<BFloat16>(args); }
KERNEL(add_f32, AddArgs) { add<Float32>(args); }
KERNEL(add_f64, AddArgs) { add<Float64>(args); }

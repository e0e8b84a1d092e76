// Validating row partitions, and reading any type of them as row splits.
#pragma once

#include "common.cuh"

struct Indices {
    u64 address, count, is_int64;

    DEVICE i64 at(u64 position) const {
        return is_int64 ? load<i64>(address, position) : load<int>(address, position);
    }
};

struct SurveyArgs {
    Indices indices;
    u64 are_row_ids;
    // Four zeros. They become: whether an index is negative or below the one before; the largest
    // step, or the longest run of row ids; the first index; and the last.
    u64 report;
};

struct Findings {
    u64 is_disordered, longest;
};

// A thread has all its loads under way before it looks at any. Past the end, it repeats the last.
template <class Index> DEVICE Findings survey_steps(const Indices& indices) {
    constexpr u32 SHARE = BLOCK_ITEMS / BLOCK_THREADS;
    Index befores[SHARE], afters[SHARE];
#pragma unroll
    for (u32 turn = 0; turn < SHARE; turn++) {
        u64 position = lesser(u64(blockIdx.x) * BLOCK_ITEMS + turn * BLOCK_THREADS + threadIdx.x, indices.count - 1);
        afters[turn] = load<Index>(indices.address, position);
        befores[turn] = position > 0 ? load<Index>(indices.address, position - 1) : 0;
    }
    Findings found = {};
#pragma unroll
    for (u32 turn = 0; turn < SHARE; turn++) {
        found.is_disordered |= afters[turn] < befores[turn];
        found.longest = greater(found.longest, u64(afters[turn]) - u64(befores[turn]));
    }
    return found;
}

DEVICE Findings survey_row_ids(const Indices& ids) {
    Findings found = {};
    for_each_item(ids.count, [&](u64 position) {
        i64 id = ids.at(position), before = position > 0 ? ids.at(position - 1) : 0;
        found.is_disordered |= id < before;
        if (position > 0 && id == before) return;
        u64 end = gallop(position + 1, ids.count, [&](u64 at) { return ids.at(at) != id; });
        found.longest = greater(found.longest, end - position);
    });
    return found;
}

KERNEL(survey, SurveyArgs) {
    const Indices& indices = args.indices;
    Findings found = args.are_row_ids ? survey_row_ids(indices)
                     : indices.is_int64 ? survey_steps<i64>(indices)
                                        : survey_steps<int>(indices);
    raise_to(args.report, found.is_disordered);
    raise_to(args.report + sizeof(u64), found.longest);
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        store(args.report, 2, indices.at(0));
        store(args.report, 3, indices.at(indices.count - 1));
    }
}

// Running totals need no barrier if they are made from the running totals of groups of lengths.
constexpr u64 GROUP = 16;

DEVICE u64 sum_between(const Indices& lengths, u64 first, u64 end) {
    u64 sum = 0;
    for (u64 position = first; position < end; position++) sum += lengths.at(position);
    return sum;
}

struct SumGroupsArgs {
    Indices lengths;
    u64 out;
};

// The sum of each whole group.
KERNEL(sum_groups, SumGroupsArgs) {
    for_each_item(args.lengths.count / GROUP, [&](u64 group) {
        store(args.out, group, sum_between(args.lengths, group * GROUP, (group + 1) * GROUP));
    });
}

struct TotalsArgs {
    Indices lengths;
    // The totals of the groups' sums; not read if there is no whole group.
    u64 group_totals;
    u64 out;
};

// The sum of the lengths before each position, the one past the end included.
KERNEL(totals, TotalsArgs) {
    for_each_item(args.lengths.count + 1, [&](u64 position) {
        u64 group = position / GROUP;
        u64 before = group > 0 ? load<u64>(args.group_totals, group) : 0;
        store(args.out, position, before + sum_between(args.lengths, group * GROUP, position));
    });
}

enum Encoding : u64 { STARTS, LIMITS, ROW_IDS };

// A validated level. Row splits, and the totals of row lengths, are read as row starts.
struct Level {
    Indices indices;
    Encoding encoding;
    u64 rows, items;

    // The first item of `row`, or the number of items if `row` is the number of rows.
    DEVICE u64 split(u64 row) const {
        if (row == rows) return items;
        if (encoding == STARTS) return indices.at(row);
        if (encoding == LIMITS) return row > 0 ? indices.at(row - 1) : 0;
        return bisect<u64>(0, items, [&](u64 item) { return u64(indices.at(item)) >= row; });
    }
};

struct SplitsArgs {
    Level level;
    u64 out;
};

KERNEL(row_splits, SplitsArgs) {
    for_each_item(args.level.rows + 1, [&](u64 row) { store(args.out, row, args.level.split(row)); });
}

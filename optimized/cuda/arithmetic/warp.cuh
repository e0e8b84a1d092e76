// Passing partial results among the lanes of a warp. Whole warps must call these.
#pragma once

#include "../common.cuh"

DEVICE u32 own_lane() { return threadIdx.x % WARP_THREADS; }

// The `value` of the lane that is `distance` lower. Lanes with none that far below must not use it.
template <class T> DEVICE T shuffle_up(T value, u32 distance) {
    if constexpr (sizeof(T) == sizeof(u32)) {
        u32 word;
        memcpy(&word, &value, sizeof(T));
        word = __shfl_up_sync(~0u, word, distance);
        memcpy(&value, &word, sizeof(T));
    } else {
        u64 words[sizeof(T) / sizeof(u64)];
        memcpy(words, &value, sizeof(T));
#pragma unroll
        for (u64& word : words) word = __shfl_up_sync(~0u, word, distance);
        memcpy(&value, words, sizeof(T));
    }
    return value;
}

// Combines `own` with that of every `stride`th lane below. The last `stride` lanes get the totals.
template <class Op> DEVICE typename Op::State scan_warp(typename Op::State own, u32 stride) {
#pragma unroll 1
    for (u32 distance = stride; distance < WARP_THREADS; distance *= 2) {
        typename Op::State below = shuffle_up(own, distance);
        if (own_lane() >= distance) own = Op::combine(below, own);
    }
    return own;
}

// Runs one block of threads on the processor, each thread on a fiber.
//
// The order is as unkind as a GPU's may be. One warp runs all the way to a barrier before the next
// starts, and one lane all the way to a shuffle. Each time, they take their turns in a new order.
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "fiber.h"

static thread_local struct {
    u32 x;
} threadIdx, blockIdx, blockDim;

static void stop_for_fault(const char* fault) {
    fprintf(stderr, "emulated GPU: %s\n", fault);
    __builtin_trap();
}

// The same sequence on every thread of the host, so a run can be repeated.
static u64 next_seed() {
    static thread_local u64 state;
    return (state = state * 6364136223846793005 + 1442695040888963407) >> 16;
}

// Gives each number below `count` once.
class ShuffledOrder {
    u32 count, mask, state, increment;

public:
    ShuffledOrder() = default;

    explicit ShuffledOrder(u32 count) : count(count), mask(~0u >> __builtin_clz((count - 1) | 1)) {
        u64 seed = next_seed();
        state = seed >> 24, increment = seed | 1;
    }

    // Modulo a power of two, such a generator has a full period if its increment is odd.
    u32 next() {
        do state = (state * 1664525 + increment) & mask;
        while (state >= count);
        return state;
    }
};

// Where a thread waits: at the barrier on this line of source, or at one of these.
enum Stop : int { AT_SHUFFLE = -1, AT_END = 0 };

class EmulatedBlock {
    // Enough for a signal handler too. The odd part spreads the stacks over the sets of the cache.
    static constexpr size_t STACK_BYTES = (64 << 10) + 5 * 64;

    Fiber scheduler, threads[BLOCK_THREADS];
    char* stacks;
    void (*run_thread)(const void* args);
    const void* args;

    // A round takes each lane of one warp to its next stop.
    ShuffledOrder lanes;
    u32 first_thread, turns_taken, round;
    bool is_first_round;
    Stop stop;
    // What the lanes offer to a shuffle, in this round and the one before.
    u64 offers[2][WARP_THREADS];

public:
    // It differs for each block that this thread of the host runs.
    u64 serial;

    static EmulatedBlock& current() {
        static thread_local EmulatedBlock block;
        return block;
    }

    void run(void (*kernel)(const void*), const void* kernel_args) {
        run_thread = kernel, args = kernel_args, serial++;
        if (!stacks) stacks = allocate_stacks();
        for (bool is_first = true; run_warps(is_first) != AT_END; is_first = false) {}
    }

    ALWAYS_INLINE void wait(Stop at) {
        Fiber* own = &threads[threadIdx.x];
        switch_fiber(own, end_turn(at));
    }

    // The `value` of the thread in lane `source` of this warp.
    ALWAYS_INLINE u64 exchange(u64 value, u32 source) {
        offers[round % 2][threadIdx.x % WARP_THREADS] = value;
        wait(AT_SHUFFLE);
        return offers[(round - 1) % 2][source];
    }

private:
    static void run_to_end() {
        EmulatedBlock& block = current();
        block.run_thread(block.args);
        // Most kernels never wait. Then all the lanes of a warp can use one fiber, with no switch.
        while (block.is_first_round && block.turns_taken + 1 < WARP_THREADS) {
            block.note(AT_END);
            threadIdx.x = block.first_thread + block.lanes.next();
            block.run_thread(block.args);
        }
        block.wait(AT_END);
    }

    // A thread-local destructor would need the C++ library, which is not linked.
    static char* allocate_stacks() {
        static pthread_key_t freed_at_exit;
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, [] { pthread_key_create(&freed_at_exit, free); });
        void* memory = malloc(BLOCK_THREADS * STACK_BYTES);
        if (!memory) stop_for_fault("no memory for the threads' stacks");
        pthread_setspecific(freed_at_exit, memory);
        return static_cast<char*>(memory);
    }

    // Takes every warp to the next barrier, or to the end.
    Stop run_warps(bool is_first) {
        u32 count = blockDim.x / WARP_THREADS;
        ShuffledOrder warps(count);
        Stop common = run_warp(warps.next(), is_first);
        while (--count > 0) {
            if (run_warp(warps.next(), is_first) != common) stop_for_fault("the warps of a block do not reach the same barrier");
        }
        return common;
    }

    Stop run_warp(u32 warp, bool is_first) {
        first_thread = warp * WARP_THREADS, is_first_round = is_first;
        do {
            lanes = ShuffledOrder(WARP_THREADS), turns_taken = 0, round++;
            switch_fiber(&scheduler, next_lane());
            is_first_round = false;
        } while (stop == AT_SHUFFLE);
        return stop;
    }

    Fiber* next_lane() {
        u32 thread = threadIdx.x = first_thread + lanes.next();
        if (is_first_round) threads[thread].start(stacks + thread * STACK_BYTES, STACK_BYTES, run_to_end);
        return &threads[thread];
    }

    void note(Stop at) {
        if (turns_taken++ > 0 && at != stop) stop_for_fault("the lanes of a warp do not reach the same barrier or shuffle");
        stop = at;
    }

    __attribute__((noinline)) Fiber* end_turn(Stop at) {
        note(at);
        return turns_taken < WARP_THREADS ? next_lane() : &scheduler;
    }
};

// How work is dealt out to threads, and how they reach memory.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

constexpr u32 WARP_THREADS = 32;
constexpr u32 BLOCK_THREADS = 256;
constexpr u32 BLOCK_ITEMS = 1024;

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define DEVICE __device__ __forceinline__
#define BOUNDED_KERNEL(name, Args, blocks) \
    extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, blocks) name(const __grid_constant__ Args args)

// The block's one `T`. It starts with no value.
template <class T> DEVICE T& shared_memory() {
    __shared__ T memory;
    return memory;
}
#else
#include "host/shim.h"
#endif

// Most kernels are held to the 64 registers that let four blocks share a multiprocessor.
#define KERNEL(name, Args) BOUNDED_KERNEL(name, Args, 4)

// A GPU's arithmetic is 32 bits wide, and at 64 a copying kernel is bound by it, not by memory. So
// each comes in two forms, and `Size` is u32 only in the one for buffers of under 2^31 bytes.
#define SIZED_KERNEL(name, Args)                                  \
    template <class Size> DEVICE void name(const Args& args);     \
    KERNEL(name##_32, Args) { name<u32>(args); }                  \
    KERNEL(name##_64, Args) { name<u64>(args); }                  \
    template <class Size> DEVICE void name(const Args& args)

template <class T> DEVICE T lesser(T a, T b) { return a < b ? a : b; }
template <class T> DEVICE T greater(T a, T b) { return a < b ? b : a; }

// Neighbouring threads take neighbouring items, so that a warp's accesses coalesce.
template <class Size, class Work> DEVICE void for_each_between(Size first, Size end, Work work) {
#pragma unroll 1
    for (Size item = first + threadIdx.x; item < end; item += BLOCK_THREADS) work(item);
}

// Does this thread's share of `count` items, in a grid with a block for every BLOCK_ITEMS.
// A block may lack the warps that would have no item.
template <class Size, class Work> DEVICE void for_each_item(Size count, Work work) {
    Size first = Size(blockIdx.x) * BLOCK_ITEMS;
    for_each_between(first, lesser(first + BLOCK_ITEMS, count), work);
}

// No kernel reads what it writes, so every load can use the read-only path.
template <class T> DEVICE T load(u64 address, u64 index = 0) {
    return __ldg(reinterpret_cast<const T*>(address) + index);
}

template <class T> DEVICE void store(u64 address, u64 index, T value) {
    __stcs(reinterpret_cast<T*>(address) + index, value);
}

// Raises a number in memory to the largest `value` of any thread. Whole warps must call it.
DEVICE void raise_to(u64 address, u64 value) {
    for (int distance = warpSize / 2; distance > 0; distance /= 2) {
        value = greater(value, __shfl_xor_sync(~0u, value, distance));
    }
    // Atomics on one address queue up, so most warps should find that they need none.
    u64* slot = reinterpret_cast<u64*>(address);
    if (threadIdx.x % warpSize == 0 && value > 0 && value > __ldcv(slot)) atomicMax(slot, value);
}

struct Region {
    u64 address, bytes;
};

template <class Size> struct Division {
    Size quotient, remainder;
};

// A GPU divides in software, so the host supplies floor((2^64 - 1) / value) to multiply by.
struct Divisor {
    u64 value, reciprocal;

    template <class Size> DEVICE Division<Size> divide(Size dividend) const {
        Size quotient = sizeof(Size) == 4 ? __umulhi(dividend, reciprocal >> 32) : __umul64hi(dividend, reciprocal);
        Size divisor = value, remainder = dividend - quotient * divisor;
        // The estimate is at most one too low.
        if (remainder < divisor) return {quotient, remainder};
        return {quotient + 1, remainder - divisor};
    }
};

// The first position in [first, end) that is past, or `end`. All after one that is past are past.
template <class Size, class Test> DEVICE Size bisect(Size first, Size end, Test is_past) {
    while (first < end) {
        Size middle = first + (end - first) / 2;
        if (is_past(middle)) end = middle;
        else first = middle + 1;
    }
    return first;
}

// As `bisect`, in a time that depends on how far from `first` the answer is.
template <class Size, class Test> DEVICE Size gallop(Size first, Size end, Test is_past) {
    Size step = 1;
    for (; step <= end - first && !is_past(first + step - 1); step *= 2) first += step;
    return bisect(first, first + lesser(step - 1, end - first), is_past);
}

// What the kernels use of CUDA, for a processor that runs one thread at a time.
#pragma once

#include <math.h>
#include <string.h>

#include "block.h"

#define DEVICE inline

// The kernels form a list, so that they can be launched by name as on a GPU.
struct Kernel {
    static inline const Kernel* last;
    const char* name;
    size_t args_bytes;
    void (*run_thread)(const void* args);
    const Kernel* previous = last;

    Kernel(const char* name, size_t args_bytes, void (*run_thread)(const void*))
        : name(name), args_bytes(args_bytes), run_thread(run_thread) {
        last = this;
    }
};

#define BOUNDED_KERNEL(name, Args, blocks)                                    \
    static void name(const Args& args);                                       \
    static const Kernel name##_entry(#name, sizeof(Args), [](const void* args) { \
        name(*static_cast<const Args*>(args));                                \
    });                                                                       \
    static void name(const Args& args)

#define __syncthreads() EmulatedBlock::current().wait(Stop(__LINE__))

// Each block finds it full of bytes that make a huge number, whether an integer or a float.
template <class T> T& shared_memory() {
    static thread_local T memory;
    static thread_local u64 owner;
    if (owner != EmulatedBlock::current().serial) memset(&memory, 0x7b, sizeof memory);
    owner = EmulatedBlock::current().serial;
    return memory;
}

constexpr int warpSize = WARP_THREADS;

// Only whole warps shuffle, so the mask is not read.
template <class Word> ALWAYS_INLINE Word __shfl_xor_sync(u32, Word value, int distance) {
    return EmulatedBlock::current().exchange(value, (threadIdx.x ^ distance) % WARP_THREADS);
}

template <class Word> ALWAYS_INLINE Word __shfl_up_sync(u32, Word value, u32 distance) {
    u32 lane = threadIdx.x % WARP_THREADS, step = distance % WARP_THREADS;
    return EmulatedBlock::current().exchange(value, lane < step ? lane : lane - step);
}

inline void atomicMax(u64* slot, u64 value) { *slot = *slot < value ? value : *slot; }
inline void atomicOr(u32* slot, u32 bits) { *slot |= bits; }

// The build traps on a misaligned access, as a GPU does.
struct alignas(16) uint4 {
    u32 x, y, z, w;
};

template <class T> T __ldg(const T* from) { return *from; }
template <class T> T __ldcv(const T* from) { return *from; }
template <class T> void __stcs(T* to, T value) { *to = value; }

inline u32 __umulhi(u32 a, u32 b) { return u64(a) * b >> 32; }
inline u64 __umul64hi(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }

inline u32 __funnelshift_lc(u32 low, u32 high, u32 bits) {
    return (u64(high) << 32 | low) << (bits < 32 ? bits : 32) >> 32;
}

template <class To, class From> To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

inline float __uint_as_float(u32 bits) { return same_bits<float>(bits); }
inline u32 __float_as_uint(float number) { return same_bits<u32>(number); }
inline double __longlong_as_double(i64 bits) { return same_bits<double>(bits); }
inline i64 __double_as_longlong(double number) { return same_bits<i64>(number); }

// A GPU gives this one NaN, whatever the operands.
inline float __fadd_rn(float a, float b) { return isnan(a + b) ? __uint_as_float(0x7fffffff) : a + b; }

struct __half {
    u16 bits;
};

inline __half __ushort_as_half(u16 bits) { return {bits}; }
inline u16 __half_as_ushort(__half half) { return half.bits; }

inline float __half2float(__half half) {
    u32 sign = u32(half.bits & 0x8000) << 16, magnitude = half.bits & 0x7fff;
    if (magnitude < 0x400) return __uint_as_float(sign | __float_as_uint(magnitude * 0x1p-24f));
    u32 exponent_gain = magnitude < 0x7c00 ? 127 - 15 : 255 - 31;
    return __uint_as_float(sign | ((magnitude << 13) + (exponent_gain << 23)));
}

inline __half __float2half_rn(float number) {
    if (isnan(number)) return {0x7fff};
    u32 sign = __float_as_uint(number) >> 16 & 0x8000, bits = __float_as_uint(fabsf(number));
    if (fabsf(number) >= 0x1p16f) return {u16(sign | 0x7c00)};
    // Floats just above 1/2 are as far apart as subnormal halves, so adding it does the rounding.
    if (fabsf(number) < 0x1p-14f) return {u16(sign | (__float_as_uint(fabsf(number) + 0.5f) - __float_as_uint(0.5f)))};
    // A significand that rounds up carries into the exponent.
    return {u16(sign | (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13)};
}

// What the kernels use of CUDA, for a processor that runs one thread at a time.
#pragma once

#include <math.h>
#include <string.h>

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

#define KERNEL(name, Args)                                                    \
    static void name(const Args& args);                                       \
    static const Kernel name##_entry(#name, sizeof(Args), [](const void* args) { \
        name(*static_cast<const Args*>(args));                                \
    });                                                                       \
    static void name(const Args& args)

static thread_local struct {
    u32 x;
} threadIdx, blockIdx;

constexpr int warpSize = 1;
inline u64 __shfl_xor_sync(u32, u64 value, int) { return value; }
inline void atomicMax(u64* slot, u64 value) { *slot = *slot < value ? value : *slot; }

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
    int exponent = half.bits >> 10 & 31, fraction = half.bits & 1023;
    float magnitude = exponent == 31  ? (fraction > 0 ? NAN : INFINITY)
                      : exponent == 0 ? ldexpf(fraction, -24)
                                      : ldexpf(1024 + fraction, exponent - 25);
    return half.bits >> 15 ? -magnitude : magnitude;
}

inline __half __float2half_rn(float number) {
    if (isnan(number)) return {0x7fff};
    // 2^16 comes out as infinity, and a significand that rounds up carries into the exponent.
    float magnitude = fminf(fabsf(number), 0x1p16f);
    int exponent = ilogbf(fmaxf(magnitude, 0x1p-14f));
    int bits = (exponent + 14) * 1024 + int(nearbyintf(ldexpf(magnitude, 10 - exponent)));
    return {u16(signbit(number) ? bits + 0x8000 : bits)};
}

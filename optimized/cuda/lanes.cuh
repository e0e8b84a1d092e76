// The types of number that memory holds. Each widens its bits to a number to compute with, and
// rounds or wraps one back.
#pragma once

#include "common.cuh"

template <class Unsigned> struct Wrapping {
    using Bits = Unsigned;
    static DEVICE Bits widen(Bits bits) { return bits; }
    static DEVICE Bits narrow(Bits number) { return number; }
};

struct Float16 {
    using Bits = u16;
    static DEVICE float widen(Bits bits) { return __half2float(__ushort_as_half(bits)); }
    static DEVICE Bits narrow(float number) { return __half_as_ushort(__float2half_rn(number)); }
};

struct BFloat16 {
    using Bits = u16;
    static DEVICE float widen(Bits bits) { return __uint_as_float(u32(bits) << 16); }

    static DEVICE Bits narrow(float number) {
        u32 bits = __float_as_uint(number);
        // A GPU's NaN has every payload bit set, so rounding it would carry into the sign.
        bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
        return (is_nan ? bits : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
};

struct Float32 {
    using Bits = u32;
    static DEVICE float widen(Bits bits) { return __uint_as_float(bits); }
    static DEVICE Bits narrow(float number) { return __float_as_uint(number); }
};

struct Float64 {
    using Bits = u64;
    static DEVICE double widen(Bits bits) { return __longlong_as_double(bits); }
    static DEVICE Bits narrow(double number) { return __double_as_longlong(number); }
};

template <class Number> DEVICE Number sum_of(Number a, Number b) { return a + b; }
DEVICE float sum_of(float a, float b) { return __fadd_rn(a, b); }

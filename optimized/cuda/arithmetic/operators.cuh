// The ways to combine the numbers of a row. Each may be grouped and ordered freely, up to rounding.
#pragma once

#include "../lanes.cuh"

template <class Number> constexpr bool IS_FLOAT = Number(0.5) > 0;

template <class Number> DEVICE Number lowest() {
    if constexpr (IS_FLOAT<Number>) return __uint_as_float(0xff800000);
    else return 0;
}

DEVICE float exp_of(float number) { return expf(number); }
DEVICE double exp_of(double number) { return exp(number); }

template <class N> struct Sum {
    using Number = N;
    using State = N;
    static DEVICE State identity() { return 0; }
    static DEVICE State of(Number number) { return number; }
    static DEVICE State combine(State a, State b) { return sum_of(a, b); }
};

// A NaN wins. Minima and signed integers come here too, with some bits flipped: see `Format`.
template <class N> struct Max {
    using Number = N;
    using State = N;
    static DEVICE State identity() { return lowest<Number>(); }
    static DEVICE State combine(State a, State b) { return a > b || a != a ? a : b; }
};

// What a softmax needs of a row, in one pass: its maximum, and the sum of exp(number - maximum).
template <class N> struct ExpSum {
    using Number = N;

    struct State {
        Number max, sum;
    };

    static DEVICE State identity() { return {lowest<Number>(), 0}; }

    // +inf makes the sum NaN, as exp(inf - inf) does in a row that lies within a tile.
    static DEVICE State of(Number number) { return {number, number == -lowest<Number>() ? number - number : 1}; }

    static DEVICE State combine(State a, State b) {
        State high = a.max > b.max ? a : b, low = a.max > b.max ? b : a;
        // Both maxima may be -inf, whose difference is NaN.
        Number scale = exp_of(low.max == high.max ? 0 : low.max - high.max);
        return {high.max, high.sum + low.sum * scale};
    }
};

// `Op` over a stretch of items that may hold the ends of rows. What precedes an end is dropped.
template <class Op> struct Segmented {
    struct State {
        typename Op::State since_end;
        u32 has_end;
    };

    static DEVICE State combine(State earlier, State later) {
        if (later.has_end) return later;
        return {Op::combine(earlier.since_end, later.since_end), earlier.has_end};
    }
};

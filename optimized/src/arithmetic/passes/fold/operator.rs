//! The ways to combine numbers.

use crate::arithmetic::number::Number;
use crate::simd::{Floats, MAX_LANES};

/// A way to combine two numbers that gives the same in any order, but for rounding.
pub trait Operator {
    fn identity<N: Number>() -> N;

    fn apply<N: Number>(a: N, b: N) -> N;

    fn lanewise<S, V: Floats<S>>(a: V, b: V) -> V;

    /// The fold of all the lanes. Taking the longest step first gives each lane the same bits.
    #[inline(always)]
    fn in_every_lane<S: Copy, V: Floats<S>>(simd: S, mut vector: V) -> V {
        for round in (0..V::LANES.ilog2()).rev() {
            vector = Self::lanewise(vector, vector.rotated(simd, &[1 << round; MAX_LANES]));
        }
        vector
    }
}

macro_rules! operator {
    ($name:ident from $identity:ident: |$a:ident, $b:ident| $apply:expr, $lanewise:expr) => {
        pub struct $name;

        impl Operator for $name {
            #[inline(always)]
            fn identity<N: Number>() -> N {
                N::$identity
            }

            #[inline(always)]
            fn apply<N: Number>($a: N, $b: N) -> N {
                $apply
            }

            #[inline(always)]
            fn lanewise<S, V: Floats<S>>($a: V, $b: V) -> V {
                $lanewise
            }
        }
    };
}

operator!(Sum from ZERO: |a, b| a.plus(b), a + b);
operator!(Max from LOWEST: |a, b| if a > b || a.is_nan() { a } else { b }, a.max(b));
operator!(Min from HIGHEST: |a, b| if a < b || a.is_nan() { a } else { b }, a.min(b));
// A cheaper maximum, which may pass over a NaN.
operator!(Highest from LOWEST: |a, b| if b > a { b } else { a }, a.at_least(b));

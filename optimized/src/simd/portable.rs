//! Vectors of floats as plain arrays, with no intrinsics.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use super::floats::Floats;

macro_rules! portable_floats {
    ($name:ident = [$lane:ty; $lanes:literal]) => {
        #[derive(Clone, Copy, Debug)]
        pub struct $name(pub(super) [$lane; $lanes]);

        impl $name {
            #[inline(always)]
            fn zip_with(mut self, other: Self, op: impl Fn($lane, $lane) -> $lane) -> Self {
                for lane in 0..$lanes {
                    self.0[lane] = op(self.0[lane], other.0[lane]);
                }
                self
            }
        }

        portable_floats!(@operators $name: Add::add, Sub::sub, Mul::mul, Div::div);

        impl<S> Floats<S> for $name {
            type Lane = $lane;
            const LANES: usize = $lanes;

            #[inline(always)]
            fn splat(_: S, value: $lane) -> Self {
                Self([value; $lanes])
            }

            #[inline(always)]
            fn load(_: S, from: &[$lane]) -> Self {
                Self(*from.first_chunk().expect("a whole vector"))
            }

            #[inline(always)]
            fn lanes(&self) -> &[$lane] {
                &self.0
            }

            /// Without an instruction for it, one rounding would cost a call for each lane.
            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                self * factor + term
            }

            #[inline(always)]
            fn max(self, other: Self) -> Self {
                self.zip_with(other, |a, b| if a > b || a.is_nan() { a } else { b })
            }

            #[inline(always)]
            fn min(self, other: Self) -> Self {
                self.zip_with(other, |a, b| if a < b || a.is_nan() { a } else { b })
            }

            #[inline(always)]
            fn at_least(self, floor: Self) -> Self {
                self.zip_with(floor, |a, floor| if floor > a { floor } else { a })
            }

            #[inline(always)]
            fn first_then(self, count: usize, rest: Self) -> Self {
                Self(from_fn(|lane| if lane < count { self.0[lane] } else { rest.0[lane] }))
            }

            #[inline(always)]
            fn unzip(self, next: Self, _: bool) -> (Self, Self) {
                let both = [self.0, next.0];
                let both = both.as_flattened();
                (Self(from_fn(|lane| both[2 * lane])), Self(from_fn(|lane| both[2 * lane + 1])))
            }

            #[inline(always)]
            fn prefix_sums(mut self) -> Self {
                for lane in 1..$lanes {
                    self.0[lane] += self.0[lane - 1];
                }
                self
            }

            #[inline(always)]
            fn low_bits_as_exponent(self) -> Self {
                const FRACTION_BITS: u32 = <$lane>::MANTISSA_DIGITS - 1;
                Self(self.0.map(|lane| <$lane>::from_bits(lane.to_bits() << FRACTION_BITS)))
            }
        }
    };
    (@operators $name:ident: $($operator:ident::$method:ident),*) => {
        $(impl $operator for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip_with(other, $operator::$method)
            }
        })*
    };
}

portable_floats!(F32x4 = [f32; 4]);
portable_floats!(F64x2 = [f64; 2]);

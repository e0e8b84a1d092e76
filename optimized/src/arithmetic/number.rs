//! The types that arithmetic is done in.

use std::ops::{Div, Mul};

use bytemuck::Pod;
use jagcheck_types::Element;

use crate::simd::{Floats, Simd};

/// An integer, float32 or float64.
pub trait Number: Element + Pod + PartialOrd {
    const ZERO: Self;
    /// For floats, these are the infinities.
    const LOWEST: Self;
    const HIGHEST: Self;

    /// Integers wrap.
    fn plus(self, other: Self) -> Self;

    fn is_nan(self) -> bool;
}

macro_rules! integers {
    ($($integer:ty),*) => {
        $(impl Number for $integer {
            const ZERO: Self = 0;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                false
            }
        })*
    };
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64);

/// float32 or float64.
pub(crate) trait Float: Number + Mul<Output = Self> + Div<Output = Self> {
    type Vector<S: Simd>: Floats<S, Lane = Self>;
    const ONE: Self;
    const LOWEST_FINITE: Self;
    const FRACTION_BITS: u32;
    const EXPONENT_BIAS: i32;

    /// The nearest to `value`.
    fn of(value: f64) -> Self;
}

macro_rules! floats {
    ($($float:ty: $vector:ident),*) => {
        $(impl Number for $float {
            const ZERO: Self = 0.0;
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                <$float>::is_nan(self)
            }
        }

        impl Float for $float {
            type Vector<S: Simd> = S::$vector;
            const ONE: Self = 1.0;
            const LOWEST_FINITE: Self = Self::MIN;
            const FRACTION_BITS: u32 = Self::MANTISSA_DIGITS - 1;
            const EXPONENT_BIAS: i32 = Self::MAX_EXP - 1;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }
        })*
    };
}

floats!(f32: F32, f64: F64);

//! The types that tensors hold, and those that arithmetic is done in.

use std::ops::{Div, Mul};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use jagcheck_types::{Element, bf16, f16};

use crate::simd::{Floats, MAX_LANES, Simd, fill_from, padded};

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
pub(crate) trait Float:
    Number + Stored<Wide = Self> + Mul<Output = Self> + Div<Output = Self>
{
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

/// The vector that floats of the type `T` are computed in.
pub(crate) type Vector<T, S> = <<T as Stored>::Wide as Float>::Vector<S>;

/// An element of a tensor that arithmetic takes. Its methods do as those of [`Floats`], but they
/// widen a 16-bit float as they load it, and round it as they store it.
pub(crate) trait Stored: Element + Pod {
    /// float32 for a 16-bit float, and otherwise the type itself.
    type Wide: Number;
    const IS_WIDE: bool = size_of::<Self>() == size_of::<Self::Wide>();

    #[inline(always)]
    fn load<S: Simd>(simd: S, from: &[Self]) -> Vector<Self, S>
    where
        Self::Wide: Float,
    {
        Floats::load(simd, cast_slice(from))
    }

    #[inline(always)]
    fn store<S: Simd>(_: S, vector: Vector<Self, S>, to: &mut [Self])
    where
        Self::Wide: Float,
    {
        vector.store(cast_slice_mut(to));
    }

    #[inline(always)]
    fn load_up_to<S: Simd>(simd: S, from: &[Self]) -> Vector<Self, S>
    where
        Self::Wide: Float,
    {
        Floats::load_up_to(simd, cast_slice(from))
    }

    #[inline(always)]
    fn store_up_to<S: Simd>(_: S, vector: Vector<Self, S>, to: &mut [Self])
    where
        Self::Wide: Float,
    {
        vector.store_up_to(cast_slice_mut(to));
    }
}

impl<N: Number> Stored for N {
    type Wide = Self;
}

macro_rules! halves {
    ($($half:ty: $load:ident, $store:ident);*) => {
        $(impl Stored for $half {
            type Wide = f32;

            #[inline(always)]
            fn load<S: Simd>(simd: S, from: &[Self]) -> S::F32 {
                simd.$load(cast_slice(from))
            }

            #[inline(always)]
            fn store<S: Simd>(simd: S, vector: S::F32, to: &mut [Self]) {
                simd.$store(vector, cast_slice_mut(to));
            }

            #[inline(always)]
            fn load_up_to<S: Simd>(simd: S, from: &[Self]) -> S::F32 {
                match from.len() >= S::F32::LANES {
                    true => Self::load(simd, from),
                    false => Self::load(simd, &padded(from)),
                }
            }

            #[inline(always)]
            fn store_up_to<S: Simd>(simd: S, vector: S::F32, to: &mut [Self]) {
                if to.len() >= S::F32::LANES {
                    return Self::store(simd, vector, to);
                }
                let mut lanes = [Self::ZERO; MAX_LANES];
                Self::store(simd, vector, &mut lanes);
                fill_from(to, &lanes);
            }
        })*
    };
}

halves!(f16: load_f16, store_f16; bf16: load_bf16, store_bf16);

/// As [`jagcheck_types::with_element`], for a dtype that is known to be a float.
macro_rules! with_float {
    ($dtype:expr, $alias:ident => $body:expr) => {
        jagcheck_types::with_element!(@arms $dtype, $alias, $body;
            Float16 jagcheck_types::f16, BFloat16 jagcheck_types::bf16, Float32 f32, Float64 f64)
    };
}

/// Likewise, for an integer.
macro_rules! with_integer {
    ($dtype:expr, $alias:ident => $body:expr) => {
        jagcheck_types::with_element!(@arms $dtype, $alias, $body;
            Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64)
    };
}

pub(super) use {with_float, with_integer};

//! Reading and writing elements in the type that they are computed in.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use jagcheck_types::{DType, Element, bf16, f16};

use super::number::Number;
use super::passes::convert::{Narrow, Widen};
use crate::simd::{LINE_BYTES, Supported};

/// An element of a tensor that arithmetic takes.
pub trait Stored: Element + Pod {
    /// float32 for a 16-bit float, and otherwise the type itself.
    type Wide: Number;
    const IS_WIDE: bool = size_of::<Self>() == size_of::<Self::Wide>();
}

macro_rules! stored {
    ($($stored:ty => $wide:ty),*) => {
        $(impl Stored for $stored {
            type Wide = $wide;
        })*
    };
}

stored!(i8 => i8, i16 => i16, i32 => i32, i64 => i64, u8 => u8, u16 => u16, u32 => u32, u64 => u64);
stored!(f16 => f32, bf16 => f32, f32 => f32, f64 => f64);

/// As [`jagcheck_types::with_element`], for a dtype that is known to be a float.
macro_rules! with_float {
    ($dtype:expr, $alias:ident => $body:expr) => {
        jagcheck_types::with_element!(@arms $dtype, $alias, $body;
            Float16 jagcheck_types::f16, BFloat16 jagcheck_types::bf16, Float32 f32, Float64 f64)
    };
}

/// Likewise, for a float or an integer.
macro_rules! with_number {
    ($dtype:expr, $alias:ident => $body:expr) => {
        jagcheck_types::with_element!(@arms $dtype, $alias, $body;
            Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64,
            Float16 jagcheck_types::f16, BFloat16 jagcheck_types::bf16, Float32 f32, Float64 f64)
    };
}

pub(super) use {with_float, with_number};

/// Room for the wide copy of a block of 16-bit floats. Other types pass through it uncopied.
pub struct Stage<T: Stored> {
    simd: Supported,
    room: Room<T::Wide>,
}

impl<T: Stored> Stage<T> {
    pub fn new(simd: Supported) -> Self {
        Self { simd, room: Room::default() }
    }

    pub fn read<'a>(&'a mut self, values: &'a [T]) -> &'a [T::Wide] {
        if T::IS_WIDE {
            return cast_slice(values);
        }
        let wide = self.room.take(values.len());
        widen(self.simd, values, wide);
        wide
    }

    /// Lets `fill` write every element of `out`, and rounds each once.
    pub fn write(&mut self, out: &mut [T], fill: impl FnOnce(&mut [T::Wide])) {
        if T::IS_WIDE {
            return fill(cast_slice_mut(out));
        }
        let wide = self.room.take(out.len());
        fill(wide);
        let is_bfloat = T::DTYPE == DType::BFloat16;
        self.simd.run(Narrow { is_bfloat, from: cast_slice(wide), to: cast_slice_mut(out) });
    }
}

/// Converts 16-bit floats.
pub fn widen<T: Stored>(simd: Supported, from: &[T], to: &mut [T::Wide]) {
    let is_bfloat = T::DTYPE == DType::BFloat16;
    simd.run(Widen { is_bfloat, from: cast_slice(from), to: cast_slice_mut(to) });
}

/// Scratch memory that grows to the most that was asked of it.
#[derive(Default)]
pub struct Room<N>(Vec<N>);

impl<N: Number> Room<N> {
    /// `count` numbers of no particular value. They start a cache line, so no vector spans two.
    #[inline]
    pub fn take(&mut self, count: usize) -> &mut [N] {
        let needed = count + LINE_BYTES / size_of::<N>();
        if self.0.len() < needed {
            self.grow(needed);
        }
        let skipped = self.0.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<N>();
        &mut self.0[skipped..][..count]
    }

    #[cold]
    fn grow(&mut self, count: usize) {
        self.0.resize(count, N::ZERO);
    }

    pub fn filled(&mut self, count: usize, value: N) -> &mut [N] {
        let taken = self.take(count);
        taken.fill(value);
        taken
    }
}

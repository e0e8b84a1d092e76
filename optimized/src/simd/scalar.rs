//! Vectors as plain arrays, with no intrinsics.

use bytemuck::{Pod, cast};
use jagcheck_types::IndexType;

use super::isa::Isa;
use super::portable::{F32x4, F64x2};
use super::vector::{Lanes, Simd, read_first, write_first};

type Vector = [u32; 4];

#[derive(Clone, Copy, Debug)]
pub struct Scalar;

impl Simd for Scalar {
    type Vector = Vector;
    type F32 = F32x4;
    type F64 = F64x2;
    type Half = Self;
    const ISA: Isa = Isa::Scalar;

    #[inline(always)]
    fn half(self) -> Self {
        self
    }

    #[inline(always)]
    fn select(self, places: Vector, last: i8, first: Vector, rest: Vector) -> Vector {
        let [places, first, mut chosen]: [[i8; 16]; 3] = cast([places, first, rest]);
        for byte in 0..16 {
            chosen[byte] ^= (chosen[byte] ^ first[byte]) & -i8::from(places[byte] <= last);
        }
        cast(chosen)
    }

    #[inline(always)]
    fn or(self, a: Vector, b: Vector) -> Vector {
        lanewise::<u64, 2>(a, b, |a, b| a | b)
    }

    #[inline(always)]
    fn wrapping_sub(self, lanes: IndexType, a: Vector, b: Vector) -> Vector {
        match lanes {
            IndexType::Int32 => lanewise::<_, 4>(a, b, i32::wrapping_sub),
            IndexType::Int64 => lanewise::<_, 2>(a, b, i64::wrapping_sub),
        }
    }

    #[inline(always)]
    fn max(self, lanes: IndexType, a: Vector, b: Vector) -> Vector {
        match lanes {
            IndexType::Int32 => lanewise::<_, 4>(a, b, i32::max),
            IndexType::Int64 => lanewise::<_, 2>(a, b, i64::max),
        }
    }

    #[inline(always)]
    fn load_f16(self, from: &[u16]) -> F32x4 {
        F32x4(read_first::<[u16; 4], _>(from).map(from_f16))
    }

    #[inline(always)]
    fn load_bf16(self, from: &[u16]) -> F32x4 {
        F32x4(read_first::<[u16; 4], _>(from).map(from_bf16))
    }

    #[inline(always)]
    fn store_f16(self, vector: F32x4, to: &mut [u16]) {
        write_first(vector.0.map(to_f16), to);
    }

    #[inline(always)]
    fn store_bf16(self, vector: F32x4, to: &mut [u16]) {
        write_first(vector.0.map(to_bf16), to);
    }

    #[inline(always)]
    fn add(self, lanes: Lanes, a: Vector, b: Vector) -> Vector {
        match lanes {
            Lanes::I8 => lanewise::<_, 16>(a, b, u8::wrapping_add),
            Lanes::I16 => lanewise::<_, 8>(a, b, u16::wrapping_add),
            Lanes::I32 => lanewise::<_, 4>(a, b, u32::wrapping_add),
            Lanes::I64 => lanewise::<_, 2>(a, b, u64::wrapping_add),
            Lanes::F16 => lanewise::<_, 8>(a, b, |a, b| to_f16(from_f16(a) + from_f16(b))),
            Lanes::BF16 => lanewise::<_, 8>(a, b, |a, b| to_bf16(from_bf16(a) + from_bf16(b))),
            Lanes::F32 => lanewise::<f32, 4>(a, b, |a, b| a + b),
            Lanes::F64 => lanewise::<f64, 2>(a, b, |a, b| a + b),
        }
    }
}

#[inline(always)]
fn lanewise<L: Pod, const N: usize>(a: Vector, b: Vector, op: impl Fn(L, L) -> L) -> Vector {
    let (a, b): ([L; N], [L; N]) = (cast(a), cast(b));
    cast(std::array::from_fn::<L, N, _>(|lane| op(a[lane], b[lane])))
}

/// The difference between the exponent biases of float32 and float16, in float32's position.
const REBIAS: u32 = (127 - 15) << 23;

#[inline(always)]
fn from_f16(half: u16) -> f32 {
    let (sign, magnitude) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff));
    let bits = match magnitude {
        ..0x0400 => (magnitude as f32 / (1 << 24) as f32).to_bits(),
        0x0400..0x7c00 => (magnitude << 13) + REBIAS,
        _ => (magnitude << 13) + 2 * REBIAS,
    };
    f32::from_bits(sign + bits)
}

#[inline(always)]
fn to_f16(single: f32) -> u16 {
    let magnitude = single.abs();
    let bits = if magnitude < 1.0 / 16384.0 {
        // Floats near 0.5 are as far apart as float16 subnormals, so the addition rounds for us.
        (magnitude + 0.5).to_bits() - 0.5_f32.to_bits()
    } else if magnitude.is_nan() {
        0x7e00
    } else {
        shift_to_nearest_even(magnitude.to_bits() - REBIAS, 13).min(0x7c00)
    };
    (u16::from(single.is_sign_negative()) << 15) + bits as u16
}

#[inline(always)]
fn from_bf16(half: u16) -> f32 {
    f32::from_bits(u32::from(half) << 16)
}

/// A NaN must have zeros in its low half, or rounding could carry out of it.
#[inline(always)]
fn to_bf16(single: f32) -> u16 {
    shift_to_nearest_even(single.to_bits(), 16) as u16
}

#[inline(always)]
fn shift_to_nearest_even(bits: u32, shift: u32) -> u32 {
    let just_under_half = (1 << (shift - 1)) - 1;
    (bits + just_under_half + ((bits >> shift) & 1)) >> shift
}

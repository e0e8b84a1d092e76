//! 128-bit vectors on 64-bit Arm.

#![allow(unsafe_code)]

use std::arch::aarch64::*;
use std::mem::transmute;

use bytemuck::cast;
use jagcheck_types::IndexType;

use super::floats::{Floats, floats_from_intrinsics};
use super::isa::Isa;
use super::vector::{Lanes, Simd, read_first, write_first};

/// Proof that the processor has NEON.
#[derive(Clone, Copy, Debug)]
pub struct Neon(());

impl Neon {
    pub fn new() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

impl Simd for Neon {
    type Vector = uint8x16_t;
    type F32 = F32x4;
    type F64 = F64x2;
    type Half = Self;
    const ISA: Isa = Isa::Neon;
    const REGISTERS: usize = 32;

    #[inline(always)]
    fn half(self) -> Self {
        self
    }

    #[inline(always)]
    fn select(
        self,
        places: uint8x16_t,
        last: i8,
        first: uint8x16_t,
        rest: uint8x16_t,
    ) -> uint8x16_t {
        // SAFETY: `self` proves NEON.
        unsafe { vbslq_u8(vcgtq_s8(cast(places), vdupq_n_s8(last)), rest, first) }
    }

    #[inline(always)]
    fn or(self, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves NEON.
        unsafe { vorrq_u8(a, b) }
    }

    #[inline(always)]
    fn wrapping_sub(self, lanes: IndexType, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves NEON.
        unsafe {
            match lanes {
                IndexType::Int32 => cast(vsubq_s32(cast(a), cast(b))),
                IndexType::Int64 => cast(vsubq_s64(cast(a), cast(b))),
            }
        }
    }

    #[inline(always)]
    fn max(self, lanes: IndexType, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves NEON.
        unsafe {
            match lanes {
                IndexType::Int32 => cast(vmaxq_s32(cast(a), cast(b))),
                IndexType::Int64 => vbslq_u8(cast(vcgtq_s64(cast(a), cast(b))), a, b),
            }
        }
    }

    #[inline(always)]
    fn load_f16(self, from: &[u16]) -> F32x4 {
        // SAFETY: `self` proves NEON.
        F32x4(unsafe { widen_f16(read_first(from)) })
    }

    #[inline(always)]
    fn load_bf16(self, from: &[u16]) -> F32x4 {
        // SAFETY: `self` proves NEON.
        F32x4(unsafe { widen_bf16(read_first(from)) })
    }

    #[inline(always)]
    fn store_f16(self, F32x4(vector): F32x4, to: &mut [u16]) {
        // SAFETY: `self` proves NEON.
        write_first(unsafe { narrow_f16(vector) }, to);
    }

    #[inline(always)]
    fn store_bf16(self, F32x4(vector): F32x4, to: &mut [u16]) {
        // SAFETY: `self` proves NEON.
        write_first(unsafe { narrow_bf16(vector) }, to);
    }

    #[inline(always)]
    fn add(self, lanes: Lanes, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves NEON.
        unsafe {
            match lanes {
                Lanes::I8 => vaddq_u8(a, b),
                Lanes::I16 => cast(vaddq_u16(cast(a), cast(b))),
                Lanes::I32 => cast(vaddq_u32(cast(a), cast(b))),
                Lanes::I64 => cast(vaddq_u64(cast(a), cast(b))),
                Lanes::F16 => cast(add_f16(cast(a), cast(b))),
                Lanes::BF16 => cast(add_bf16(cast(a), cast(b))),
                Lanes::F32 => cast(vaddq_f32(cast(a), cast(b))),
                Lanes::F64 => cast(vaddq_f64(cast(a), cast(b))),
            }
        }
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn widen_f16(bits: uint16x4_t) -> float32x4_t {
    // The intrinsics that reinterpret float16 need an extension, though the conversions do not.
    // SAFETY: both types are eight bytes, and any bits are a value of either.
    vcvt_f32_f16(unsafe { transmute::<uint16x4_t, float16x4_t>(bits) })
}

#[inline]
#[target_feature(enable = "neon")]
fn narrow_f16(singles: float32x4_t) -> uint16x4_t {
    // SAFETY: both types are eight bytes, and any bits are a value of either.
    unsafe { transmute::<float16x4_t, uint16x4_t>(vcvt_f16_f32(singles)) }
}

#[inline]
#[target_feature(enable = "neon")]
fn widen_bf16(bits: uint16x4_t) -> float32x4_t {
    vreinterpretq_f32_u32(vshll_n_u16::<16>(bits))
}

#[inline]
#[target_feature(enable = "neon")]
fn narrow_bf16(singles: float32x4_t) -> uint16x4_t {
    let bits = vreinterpretq_u32_f32(singles);
    let is_odd = vandq_u32(vshrq_n_u32::<16>(bits), vdupq_n_u32(1));
    vaddhn_u32(bits, vaddq_u32(is_odd, vdupq_n_u32(0x7fff)))
}

#[inline]
#[target_feature(enable = "neon")]
fn add_f16(a: [uint16x4_t; 2], b: [uint16x4_t; 2]) -> uint16x8_t {
    let sum = |half: usize| narrow_f16(vaddq_f32(widen_f16(a[half]), widen_f16(b[half])));
    vcombine_u16(sum(0), sum(1))
}

#[inline]
#[target_feature(enable = "neon")]
fn add_bf16(a: [uint16x4_t; 2], b: [uint16x4_t; 2]) -> uint16x8_t {
    let sum = |half: usize| narrow_bf16(vaddq_f32(widen_bf16(a[half]), widen_bf16(b[half])));
    vcombine_u16(sum(0), sum(1))
}

floats_from_intrinsics! {
    F32x4(float32x4_t) = [f32; 4] on Neon;
    splat(value) = vdupq_n_f32(value);
    first_then(first, count, rest) = {
        let lanes = cast([0_u32, 1, 2, 3]);
        vbslq_f32(vcltq_u32(lanes, vdupq_n_u32(count as u32)), first, rest)
    };
    unzip(a, b, _) = (vuzp1q_f32(a, b), vuzp2q_f32(a, b));
    impl Add::add(a, b) = vaddq_f32(a, b);
    impl Sub::sub(a, b) = vsubq_f32(a, b);
    impl Mul::mul(a, b) = vmulq_f32(a, b);
    impl Div::div(a, b) = vdivq_f32(a, b);
    fn mul_add(a, b, c) = vfmaq_f32(c, a, b);
    fn max(a, b) = vmaxq_f32(a, b);
    fn min(a, b) = vminq_f32(a, b);
    fn at_least(a, floor) = vmaxq_f32(a, floor);
    fn prefix_sums(a) = {
        let pairs = vaddq_f32(a, vextq_f32::<3>(vdupq_n_f32(0.0), a));
        vaddq_f32(pairs, vextq_f32::<2>(vdupq_n_f32(0.0), pairs))
    };
    fn low_bits_as_exponent(a) = cast(vshlq_n_u32::<23>(cast(a)));
}

floats_from_intrinsics! {
    F64x2(float64x2_t) = [f64; 2] on Neon;
    splat(value) = vdupq_n_f64(value);
    first_then(first, count, rest) = {
        let lanes = cast([0_u64, 1]);
        vbslq_f64(vcltq_u64(lanes, vdupq_n_u64(count as u64)), first, rest)
    };
    unzip(a, b, _) = (vuzp1q_f64(a, b), vuzp2q_f64(a, b));
    impl Add::add(a, b) = vaddq_f64(a, b);
    impl Sub::sub(a, b) = vsubq_f64(a, b);
    impl Mul::mul(a, b) = vmulq_f64(a, b);
    impl Div::div(a, b) = vdivq_f64(a, b);
    fn mul_add(a, b, c) = vfmaq_f64(c, a, b);
    fn max(a, b) = vmaxq_f64(a, b);
    fn min(a, b) = vminq_f64(a, b);
    fn at_least(a, floor) = vmaxq_f64(a, floor);
    fn prefix_sums(a) = vaddq_f64(a, vextq_f64::<1>(vdupq_n_f64(0.0), a));
    fn low_bits_as_exponent(a) = cast(vshlq_n_u64::<52>(cast(a)));
}

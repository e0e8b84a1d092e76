//! 128-bit vectors on 64-bit Arm.

#![allow(unsafe_code)]

use std::arch::aarch64::*;
use std::mem::transmute;

use bytemuck::cast;
use jagcheck_types::IndexType;

use super::floats::{Floats, floats_from_intrinsics};
use super::isa::Isa;
use super::vector::{Lanes, Simd};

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
    fn select(self, mask: uint8x16_t, set: uint8x16_t, clear: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves NEON.
        unsafe { vbslq_u8(mask, set, clear) }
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
    fn widen_f16(self, halves: [u16; 8]) -> [f32; 8] {
        // SAFETY: `self` proves NEON, and any bits are float16 values.
        unsafe {
            let [low, high] = transmute::<[u16; 8], [float16x4_t; 2]>(halves);
            cast([vcvt_f32_f16(low), vcvt_f32_f16(high)])
        }
    }

    #[inline(always)]
    fn narrow_f16(self, singles: [f32; 8]) -> [u16; 8] {
        let [low, high]: [float32x4_t; 2] = cast(singles);
        // SAFETY: `self` proves NEON, and any bits are integers.
        unsafe { transmute::<[float16x4_t; 2], [u16; 8]>([vcvt_f16_f32(low), vcvt_f16_f32(high)]) }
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
fn add_f16(a: [uint16x4_t; 2], b: [uint16x4_t; 2]) -> uint16x8_t {
    // The intrinsics that reinterpret float16 need an extension, though the conversions do not.
    // SAFETY: both types are eight bytes, and any bits are a value of either.
    let widen = |bits| vcvt_f32_f16(unsafe { transmute::<uint16x4_t, float16x4_t>(bits) });
    // SAFETY: as above.
    let bits_of = |halves| unsafe { transmute::<float16x4_t, uint16x4_t>(halves) };
    let sum = |half: usize| vcvt_f16_f32(vaddq_f32(widen(a[half]), widen(b[half])));
    vcombine_u16(bits_of(sum(0)), bits_of(sum(1)))
}

#[inline]
#[target_feature(enable = "neon")]
fn add_bf16(a: [uint16x4_t; 2], b: [uint16x4_t; 2]) -> uint16x8_t {
    let widen = |bits| vreinterpretq_f32_u32(vshll_n_u16::<16>(bits));
    let rounded_sum = |half: usize| {
        let sum = vreinterpretq_u32_f32(vaddq_f32(widen(a[half]), widen(b[half])));
        let is_odd = vandq_u32(vshrq_n_u32::<16>(sum), vdupq_n_u32(1));
        vaddhn_u32(sum, vaddq_u32(is_odd, vdupq_n_u32(0x7fff)))
    };
    vcombine_u16(rounded_sum(0), rounded_sum(1))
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

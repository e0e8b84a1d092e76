//! Between 16-bit floats and float32.

use std::iter::zip;

use crate::simd::{Kernel, Simd, from_bf16, to_bf16};

pub struct Widen<'a> {
    pub is_bfloat: bool,
    pub from: &'a [u16],
    pub to: &'a mut [f32],
}

impl Kernel for Widen<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if self.is_bfloat {
            for (to, &from) in zip(self.to, self.from) {
                *to = from_bf16(from);
            }
            return;
        }
        let ((from, from_tail), (to, to_tail)) = (self.from.as_chunks(), self.to.as_chunks_mut());
        for (to, &from) in zip(to, from) {
            *to = simd.widen_f16(from);
        }
        for (to, &from) in zip(to_tail, from_tail) {
            *to = simd.widen_f16([from; _])[0];
        }
    }
}

/// Rounds to the nearest, and a tie to the even one.
pub struct Narrow<'a> {
    pub is_bfloat: bool,
    pub from: &'a [f32],
    pub to: &'a mut [u16],
}

impl Kernel for Narrow<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if self.is_bfloat {
            for (to, &from) in zip(self.to, self.from) {
                *to = if from.is_nan() { to_bf16(f32::NAN) } else { to_bf16(from) };
            }
            return;
        }
        let ((from, from_tail), (to, to_tail)) = (self.from.as_chunks(), self.to.as_chunks_mut());
        for (to, &from) in zip(to, from) {
            *to = simd.narrow_f16(from);
        }
        for (to, &from) in zip(to_tail, from_tail) {
            *to = simd.narrow_f16([from; _])[0];
        }
    }
}

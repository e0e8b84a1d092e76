//! AVX-512's dot product of bfloat16, which does two multiplications in each lane.

#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::{__cpuid, __m512};
use std::sync::LazyLock;

use bytemuck::cast_slice;

use super::avx512::Avx512;
use super::dispatch::Supported;
use super::floats::Floats;
use super::vector::{Kernel, Simd, read_first};

/// Proof that the processor has AVX-512 BF16.
#[derive(Clone, Copy, Debug)]
pub struct Bf16Dot(Avx512);

impl Bf16Dot {
    /// AMD runs it at the rate of a multiply-add. On Intel it is reported to be slower than widening.
    pub fn where_quick(simd: Supported) -> Option<Self> {
        static IS_QUICK: LazyLock<bool> = LazyLock::new(|| {
            is_x86_feature_detected!("avx512bf16") && __cpuid(0).ebx.to_le_bytes() == *b"Auth"
        });
        match simd {
            Supported::Avx512(simd) if *IS_QUICK => Some(Self(simd)),
            _ => None,
        }
    }

    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        self.0.run(kernel)
    }

    /// Each lane of `a` and of `b` holds two bfloat16, whose products are added to that of `sum`. They
    /// are exact, and each addition rounds as float32 does. Subnormal numbers count as 0.
    ///
    /// # Panics
    /// Outside a kernel of [`Self::run`].
    #[inline(always)]
    pub fn add_products<S, V: Floats<S>>(self, simd: S, a: V, b: V, sum: V) -> V {
        let [a, b, sum] = [read_first(a.lanes()), read_first(b.lanes()), read_first(sum.lanes())];
        // SAFETY: `self` proves AVX-512 F and BF16.
        V::load(simd, cast_slice(&[unsafe { dot(a, b, sum) }]))
    }
}

/// The intrinsic would not be inlined into a kernel, which is compiled for any AVX-512.
///
/// # Safety
/// The processor must have AVX-512 BF16.
#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn dot(a: __m512, b: __m512, mut sum: __m512) -> __m512 {
    // SAFETY: the caller vouches for the instruction, which touches only these registers.
    unsafe {
        asm!(
            "vdpbf16ps {}, {}, {}",
            inout(zmm_reg) sum,
            in(zmm_reg) a,
            in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

//! The most arithmetic that a core can do: multiplications and additions that touch no memory.

use std::hint::black_box;

use crate::Entry;

/// Enough independent sums to keep every multiplier busy, and few enough for 16 registers.
const SUMS: usize = 12;

/// A baseline of this many float32 multiply-adds, if the processor fuses them in vectors.
pub fn peak<'a>(products: usize) -> Option<Entry<'a>> {
    let run = widest()?;
    // SAFETY: the processor has the instructions of that function.
    Some(("peak".into(), Box::new(move || unsafe { run(products) })))
}

#[cfg(target_arch = "x86_64")]
fn widest() -> Option<unsafe fn(usize)> {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx512f")]
    fn avx512(products: usize) {
        repeat(products, _mm512_set1_ps(1.0), |a, b, c| _mm512_fmadd_ps(a, b, c));
    }

    #[target_feature(enable = "fma")]
    fn avx2(products: usize) {
        repeat(products, _mm256_set1_ps(1.0), |a, b, c| _mm256_fmadd_ps(a, b, c));
    }

    match is_x86_feature_detected!("avx512f") {
        true => Some(avx512),
        false => is_x86_feature_detected!("fma").then_some(avx2),
    }
}

#[cfg(target_arch = "aarch64")]
fn widest() -> Option<unsafe fn(usize)> {
    use std::arch::aarch64::*;

    #[target_feature(enable = "neon")]
    fn neon(products: usize) {
        repeat(products, vdupq_n_f32(1.0), |a, b, c| vfmaq_f32(c, a, b));
    }

    Some(neon)
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn widest() -> Option<unsafe fn(usize)> {
    None
}

#[inline(always)]
fn repeat<V: Copy>(products: usize, ones: V, mul_add: impl Fn(V, V, V) -> V) {
    let (factor, mut sums) = (black_box(ones), [(); SUMS].map(|()| black_box(ones)));
    for _ in 0..products / SUMS / (size_of::<V>() / size_of::<f32>()) {
        for sum in &mut sums {
            *sum = mul_add(factor, factor, *sum);
        }
    }
    black_box(sums.into_iter().reduce(|all, sum| mul_add(factor, sum, all)));
}

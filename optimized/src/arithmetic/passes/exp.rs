//! The exponential of numbers that are not above 0.

use std::f64::consts::{LN_2, LOG2_E};

use crate::arithmetic::number::Float;
use crate::simd::{Floats, Kernel, Simd};

/// `1 / n!`
const TAYLOR: [f64; 13] = {
    let (mut terms, mut n) = ([1.0; _], 1);
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
};

/// The polynomial of degree 5 that is 1 at 0 and nearest to `e^x` for `|x| <= ln(2) / 2`. Its relative
/// error is 0.8 of float32's epsilon, where Taylor's of degree 6 has 1.4.
const MINIMAX: [f64; 6] = [1.0, 0.9999997, 0.4999915, 0.16667637, 0.041897975, 0.008290307];

/// `e^x` for `x <= 0`, to within `3 + |x|` units in the last place. It is exactly 1 at 0, and 0
/// from a little below the least normal number on. NaN stays NaN.
///
/// With `n` the integer nearest to `x / ln 2`, it is `2^n` times a polynomial in `x - n ln 2`.
#[inline(always)]
pub fn exp<F: Float, S: Simd>(simd: S, x: F::Vector<S>) -> F::Vector<S> {
    let terms: &[f64] = if size_of::<F>() == 4 { &MINIMAX } else { &TAYLOR };
    let bias = f64::from(F::EXPONENT_BIAS);
    // Numbers this large have no fraction, so adding to it leaves `n + bias` in the lowest bits.
    let rounder = constant::<F, S>(simd, (1_u64 << F::FRACTION_BITS) as f64 + bias);
    // Here `n + bias` is 0, which as an exponent makes `2^n` exactly 0.
    let x = x.at_least(constant::<F, S>(simd, -bias * LN_2));
    let rounded = x.mul_add(constant::<F, S>(simd, LOG2_E), rounder);
    let rest = (rounded - rounder).mul_add(constant::<F, S>(simd, -LN_2), x);
    let mut series = constant::<F, S>(simd, terms[terms.len() - 1]);
    for &term in terms[..terms.len() - 1].iter().rev() {
        series = series.mul_add(rest, constant::<F, S>(simd, term));
    }
    series * rounded.low_bits_as_exponent()
}

#[inline(always)]
fn constant<F: Float, S: Simd>(simd: S, value: f64) -> F::Vector<S> {
    Floats::splat(simd, F::of(value))
}

/// Replaces each number with its [`exp`].
pub struct Exp<'a, F>(pub &'a mut [F]);

impl<F: Float> Kernel for Exp<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let mut vectors = self.0.chunks_exact_mut(F::Vector::<S>::LANES);
        for vector in &mut vectors {
            exp::<F, S>(simd, Floats::load(simd, vector)).store(vector);
        }
        let tail = vectors.into_remainder();
        exp::<F, S>(simd, Floats::load_up_to(simd, tail)).store_up_to(tail);
    }
}

/// What turns exponentials into shares of their `total`. That is at least 1, from the highest
/// score, unless there was none above -inf. Then all are 0, and stay so.
#[inline(always)]
pub fn reciprocal_of_total<F: Float>(total: F) -> F {
    F::ONE / if total < F::ONE { F::ONE } else { total }
}

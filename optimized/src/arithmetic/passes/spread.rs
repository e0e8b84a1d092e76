//! Applying one number to each column of each row.

use std::iter::zip;
use std::marker::PhantomData;

use super::Rows;
use super::exp::exp;
use crate::arithmetic::number::Float;
use crate::simd::{Floats, Kernel, Simd, Supported, prefetch};

/// What to make of a value and its row's operand.
pub trait Formula {
    /// Whether there is time, while this is computed, to fetch as many values again.
    const IS_SLOW: bool = false;

    fn apply<F: Float, S: Simd>(
        simd: S,
        value: F::Vector<S>,
        operand: F::Vector<S>,
    ) -> F::Vector<S>;
}

pub struct Minus;
pub struct ExpOfMinus;
pub struct Times;

impl Formula for Minus {
    #[inline(always)]
    fn apply<F: Float, S: Simd>(_: S, value: F::Vector<S>, operand: F::Vector<S>) -> F::Vector<S> {
        value - operand
    }
}

impl Formula for ExpOfMinus {
    const IS_SLOW: bool = true;

    #[inline(always)]
    fn apply<F: Float, S: Simd>(
        simd: S,
        value: F::Vector<S>,
        operand: F::Vector<S>,
    ) -> F::Vector<S> {
        exp::<F, S>(simd, value - operand)
    }
}

impl Formula for Times {
    #[inline(always)]
    fn apply<F: Float, S: Simd>(_: S, value: F::Vector<S>, operand: F::Vector<S>) -> F::Vector<S> {
        value * operand
    }
}

/// Writes the formula of each item of `values` and its row's item of `operands`.
pub fn spread<M: Formula, F: Float>(
    simd: Supported,
    rows: Rows,
    values: &[F],
    operands: &[F],
    out: &mut [F],
) {
    simd.run(Spread { formula: PhantomData::<M>, rows, values, operands, out });
}

/// It works in whole vectors. What spills past a row or an item is overwritten by the next.
struct Spread<'a, M, F> {
    formula: PhantomData<M>,
    rows: Rows<'a>,
    values: &'a [F],
    operands: &'a [F],
    out: &'a mut [F],
}

impl<M: Formula, F: Float> Kernel for Spread<'_, M, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { rows: Rows { bounds, width }, values, operands, out, .. } = self;
        let (ahead, lanes) = (out.len(), F::Vector::<S>::LANES);
        let values = &values[..out.len()];
        if width == 1 {
            for (&[mut start, end], &operand) in zip(bounds.array_windows(), operands) {
                let operand = Floats::splat(simd, operand);
                if end - start > lanes {
                    let whole = start..end - (end - start) % lanes;
                    start = whole.end;
                    let values = values[whole.clone()].chunks_exact(lanes);
                    for (values, out) in zip(values, out[whole].chunks_exact_mut(lanes)) {
                        Self::vector(simd, values, operand, ahead, out);
                    }
                }
                Self::vector(simd, &values[start..], operand, ahead, &mut out[start..]);
            }
            return;
        }
        let whole = width - width % lanes;
        for (row, &[start, end]) in bounds.array_windows().enumerate() {
            let operands = &operands[row * width..];
            for item in start..end {
                let (values, out) = (&values[item * width..], &mut out[item * width..]);
                let inputs = zip(values.chunks_exact(lanes), operands.chunks_exact(lanes));
                for (out, (values, operands)) in zip(out[..whole].chunks_exact_mut(lanes), inputs) {
                    Self::vector(simd, values, Floats::load(simd, operands), ahead, out);
                }
                if whole < width {
                    let operand = Floats::load_up_to(simd, &operands[whole..]);
                    Self::vector(simd, &values[whole..], operand, ahead, &mut out[whole..]);
                }
            }
        }
    }
}

impl<M: Formula, F: Float> Spread<'_, M, F> {
    #[inline(always)]
    fn vector<S: Simd>(simd: S, values: &[F], operand: F::Vector<S>, ahead: usize, out: &mut [F]) {
        if M::IS_SLOW {
            prefetch(values.as_ptr().wrapping_add(ahead));
        }
        M::apply::<F, S>(simd, Floats::load_up_to(simd, values), operand).store_up_to(out);
    }
}

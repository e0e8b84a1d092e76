//! Applying one number to each column of each row.

use std::iter::zip;
use std::marker::PhantomData;

use super::Rows;
use crate::arithmetic::number::{Float, Stored};
use crate::simd::{Floats, Kernel, Simd, Supported};

/// What to make of a value and its row's operand.
pub trait Formula {
    fn apply<F: Float, S: Simd>(
        simd: S,
        value: F::Vector<S>,
        operand: F::Vector<S>,
    ) -> F::Vector<S>;
}

pub struct Minus;
pub struct Times;

impl Formula for Minus {
    #[inline(always)]
    fn apply<F: Float, S: Simd>(_: S, value: F::Vector<S>, operand: F::Vector<S>) -> F::Vector<S> {
        value - operand
    }
}

impl Formula for Times {
    #[inline(always)]
    fn apply<F: Float, S: Simd>(_: S, value: F::Vector<S>, operand: F::Vector<S>) -> F::Vector<S> {
        value * operand
    }
}

/// Writes the formula of each item of `values` and its row's item of `operands`.
pub fn spread<M: Formula, F: Float, A: Stored<Wide = F>, B: Stored<Wide = F>>(
    simd: Supported,
    rows: Rows,
    values: &[A],
    operands: &[F],
    out: &mut [B],
) {
    simd.run(Spread { formula: PhantomData::<M>, rows, values, operands, out });
}

/// It works in whole vectors. What spills past a row or an item is overwritten by the next.
struct Spread<'a, M, A: Stored, B> {
    formula: PhantomData<M>,
    rows: Rows<'a>,
    values: &'a [A],
    operands: &'a [A::Wide],
    out: &'a mut [B],
}

impl<M: Formula, F: Float, A: Stored<Wide = F>, B: Stored<Wide = F>> Kernel
    for Spread<'_, M, A, B>
{
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { rows: Rows { bounds, width }, values, operands, out, .. } = self;
        let lanes = F::Vector::<S>::LANES;
        let values = &values[..out.len()];
        if width == 1 {
            for (&[mut start, end], &operand) in zip(bounds.array_windows(), operands) {
                let operand = Floats::splat(simd, operand);
                // Long strides leave the length of a row few ways to surprise the processor.
                while start < end
                    && let Some(stride) = values.get(start..start + 4 * lanes)
                {
                    let out = out[start..start + 4 * lanes].chunks_exact_mut(lanes);
                    for (values, out) in zip(stride.chunks_exact(lanes), out) {
                        Self::vector(simd, values, operand, out);
                    }
                    start += 4 * lanes;
                }
                for start in (start..end).step_by(lanes) {
                    Self::vector(simd, &values[start..], operand, &mut out[start..]);
                }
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
                    Self::vector(simd, values, Floats::load(simd, operands), out);
                }
                if whole < width {
                    let operand = Floats::load_up_to(simd, &operands[whole..]);
                    Self::vector(simd, &values[whole..], operand, &mut out[whole..]);
                }
            }
        }
    }
}

impl<M: Formula, F: Float, A: Stored<Wide = F>, B: Stored<Wide = F>> Spread<'_, M, A, B> {
    #[inline(always)]
    fn vector<S: Simd>(simd: S, values: &[A], operand: F::Vector<S>, out: &mut [B]) {
        B::store_up_to(simd, M::apply::<F, S>(simd, A::load_up_to(simd, values), operand), out);
    }
}

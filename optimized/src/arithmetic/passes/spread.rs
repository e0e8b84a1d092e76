//! Applying one number to each column of each row.

use std::iter::zip;

use super::Rows;
use crate::arithmetic::number::Float;
use crate::simd::{Floats, Kernel, Simd};

/// Writes each item of `values` minus, or with `MULTIPLY` times, its row's item of `operands`.
///
/// It works in whole vectors. What spills past a row or an item is overwritten by the next.
pub struct Spread<'a, F, const MULTIPLY: bool> {
    pub rows: Rows<'a>,
    pub values: &'a [F],
    pub operands: &'a [F],
    pub out: &'a mut [F],
}

pub type Shift<'a, F> = Spread<'a, F, false>;
pub type Scale<'a, F> = Spread<'a, F, true>;

impl<F: Float, const MULTIPLY: bool> Kernel for Spread<'_, F, MULTIPLY> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { rows: Rows { bounds, width }, values, operands, out } = self;
        let (values, lanes) = (&values[..out.len()], F::Vector::<S>::LANES);
        if width == 1 {
            for (&[mut at, end], &operand) in zip(bounds.array_windows(), operands) {
                let operand = Floats::splat(simd, operand);
                while at < end {
                    Self::apply(simd, &values[at..], operand, &mut out[at..]);
                    at += lanes;
                }
            }
            return;
        }
        for (row, &[start, end]) in bounds.array_windows().enumerate() {
            let operands = &operands[row * width..];
            for item in start..end {
                let (values, out) = (&values[item * width..], &mut out[item * width..]);
                let whole = width - width % lanes;
                let inputs = zip(values.chunks_exact(lanes), operands.chunks_exact(lanes));
                for (out, (values, operands)) in zip(out[..whole].chunks_exact_mut(lanes), inputs) {
                    Self::apply(simd, values, Floats::load(simd, operands), out);
                }
                if whole < width {
                    let operand = Floats::load_up_to(simd, &operands[whole..]);
                    Self::apply(simd, &values[whole..], operand, &mut out[whole..]);
                }
            }
        }
    }
}

impl<F: Float, const MULTIPLY: bool> Spread<'_, F, MULTIPLY> {
    #[inline(always)]
    fn apply<S: Simd>(simd: S, values: &[F], operand: F::Vector<S>, out: &mut [F]) {
        let value = F::Vector::<S>::load_up_to(simd, values);
        if MULTIPLY { value * operand } else { value - operand }.store_up_to(out);
    }
}

//! Running sums down each column of each row.

use std::iter::zip;

use bytemuck::{cast, cast_slice, cast_slice_mut};
use jagcheck_types::DType;

use super::Rows;
use crate::arithmetic::number::{Float, Number};
use crate::simd::{Floats, Kernel, Simd, Supported};

/// Writes the running sums of each row, which start from the item `carry`.
pub fn scan<N: Number>(simd: Supported, rows: Rows, values: &[N], carry: &[N], out: &mut [N]) {
    let bounds = rows.bounds;
    match (N::DTYPE, carry) {
        (DType::Float32, &[carry]) => {
            let (values, out) = (cast_slice::<N, f32>(values), cast_slice_mut(out));
            simd.run(Flat { bounds, values, carry: cast(carry), out });
        }
        (DType::Float64, &[carry]) => {
            let (values, out) = (cast_slice::<N, f64>(values), cast_slice_mut(out));
            simd.run(Flat { bounds, values, carry: cast(carry), out });
        }
        _ => simd.run(Columns { rows, values, carry, out }),
    }
}

/// Plain loops, which the compiler vectorizes across the columns.
struct Columns<'a, N> {
    rows: Rows<'a>,
    values: &'a [N],
    carry: &'a [N],
    out: &'a mut [N],
}

impl<N: Number> Kernel for Columns<'_, N> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Rows { bounds, width } = self.rows;
        for &[start, end] in bounds.array_windows() {
            let row = start * width..end * width;
            let (values, out) = (&self.values[row.clone()], &mut self.out[row]);
            if let &[mut total] = self.carry {
                for (sum, &value) in zip(out, values) {
                    total = total.plus(value);
                    *sum = total;
                }
                continue;
            }
            let mut before = self.carry;
            for (sums, item) in zip(out.chunks_mut(width), values.chunks(width)) {
                for (sum, (&total, &value)) in zip(&mut *sums, zip(before, item)) {
                    *sum = total.plus(value);
                }
                before = sums;
            }
        }
    }
}

/// Rows of single floats, a vector at a time. Lanes past the end of a row reach no lane before
/// them, and the next row overwrites them.
struct Flat<'a, F> {
    bounds: &'a [usize],
    values: &'a [F],
    carry: F,
    out: &'a mut [F],
}

impl<F: Float> Kernel for Flat<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (values, lanes) = (&self.values[..self.out.len()], F::Vector::<S>::LANES);
        for &[mut at, end] in self.bounds.array_windows() {
            let mut total = F::Vector::<S>::splat(simd, self.carry);
            loop {
                let sums = F::Vector::<S>::load_up_to(simd, &values[at..]).prefix_sums();
                (total + sums).store_up_to(&mut self.out[at..]);
                at += lanes;
                if at >= end {
                    break;
                }
                total = total + Floats::splat(simd, sums.lanes()[lanes - 1]);
            }
        }
    }
}

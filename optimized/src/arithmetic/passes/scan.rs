//! Running sums down each column of each row.

use std::iter::zip;

use super::Rows;
use crate::arithmetic::number::{Float, Number, Stored};
use crate::simd::{Floats, Kernel, Simd};

/// Rows of single floats, whose sums start from `carry`. Lanes past the end of a row reach no lane
/// before them, and the next row overwrites them.
pub struct FlatScan<'a, T: Stored> {
    pub bounds: &'a [usize],
    pub values: &'a [T],
    pub carry: T::Wide,
    pub out: &'a mut [T::Wide],
}

impl<F: Float, T: Stored<Wide = F>> Kernel for FlatScan<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (values, lanes) = (&self.values[..self.out.len()], F::Vector::<S>::LANES);
        for &[mut at, end] in self.bounds.array_windows() {
            let mut total = F::Vector::<S>::splat(simd, self.carry);
            loop {
                let sums = T::load_up_to(simd, &values[at..]).prefix_sums();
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

/// Rows whose items are several floats. What spills past an item is overwritten by the next.
pub struct WideScan<'a, T: Stored> {
    pub rows: Rows<'a>,
    pub values: &'a [T],
    /// Room for an item, to hold its sums before they are rounded.
    pub totals: &'a mut [T::Wide],
    pub out: &'a mut [T],
}

impl<F: Float, T: Stored<Wide = F>> Kernel for WideScan<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { rows: Rows { bounds, width }, values, totals, out } = self;
        let (values, lanes) = (&values[..out.len()], F::Vector::<S>::LANES);
        // The last vector of an item stays in a register.
        let totals = &mut totals[..width.next_multiple_of(lanes) - lanes];
        for &[start, end] in bounds.array_windows() {
            totals.fill(F::ZERO);
            let mut last = F::Vector::<S>::splat(simd, F::ZERO);
            for item in start..end {
                let (values, last_values) = values[item * width..].split_at(totals.len());
                let (out, last_out) = out[item * width..].split_at_mut(totals.len());
                let vectors = zip(values.chunks_exact(lanes), out.chunks_exact_mut(lanes));
                for (totals, (values, out)) in zip(totals.chunks_exact_mut(lanes), vectors) {
                    let sums = F::load(simd, totals) + T::load(simd, values);
                    sums.store(totals);
                    T::store(simd, sums, out);
                }
                last = last + T::load_up_to(simd, last_values);
                T::store_up_to(simd, last, last_out);
            }
        }
    }
}

/// Plain loops, which the compiler vectorizes across the columns.
pub struct IntegerScan<'a, N> {
    pub rows: Rows<'a>,
    pub values: &'a [N],
    pub out: &'a mut [N],
}

impl<N: Number> Kernel for IntegerScan<'_, N> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Rows { bounds, width } = self.rows;
        for &[start, end] in bounds.array_windows() {
            let row = start * width..end * width;
            let (values, out) = (&self.values[row.clone()], &mut self.out[row]);
            if width == 1 {
                let mut total = N::ZERO;
                for (sum, &value) in zip(out, values) {
                    total = total.plus(value);
                    *sum = total;
                }
                continue;
            }
            let mut items = zip(out.chunks_mut(width), values.chunks(width));
            let Some((mut before, first)) = items.next() else { continue };
            before.copy_from_slice(first);
            for (sums, item) in items {
                for (sum, (&total, &value)) in zip(&mut *sums, zip(&*before, item)) {
                    *sum = total.plus(value);
                }
                before = sums;
            }
        }
    }
}

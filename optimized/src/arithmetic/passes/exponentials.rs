//! The exponentials of a softmax and their totals, where a row or an item fills several vectors.

use std::iter::zip;

use super::Rows;
use super::exp::exp;
use super::fold::{Operator, Sum};
use crate::arithmetic::number::{Float, Stored};
use crate::simd::{Fetcher, Floats, Kernel, Simd};

/// Writes `e^(value - maximum)` to `weights`, and adds it to the total of its row and column.
pub struct Exponentials<'a, T: Stored> {
    pub rows: Rows<'a>,
    pub values: &'a [T],
    pub maxima: &'a [T::Wide],
    pub weights: &'a mut [T::Wide],
    pub totals: &'a mut [T::Wide],
    /// Each takes a step for each whole vector. No other pass has time to hide their waits.
    pub fetchers: [Fetcher; 2],
}

impl<F: Float, T: Stored<Wide = F>> Kernel for Exponentials<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if self.rows.width == 1 { self.along_rows(simd) } else { self.along_items(simd) }
    }
}

impl<F: Float, T: Stored<Wide = F>> Exponentials<'_, T> {
    #[inline(always)]
    fn along_rows<S: Simd>(self, simd: S) {
        let Self { rows, values, maxima, weights, totals, mut fetchers } = self;
        for (&[start, end], (&maximum, total)) in
            zip(rows.bounds.array_windows(), zip(maxima, totals))
        {
            let maximum = Floats::splat(simd, maximum);
            let own = weigh_row(
                simd,
                &values[start..],
                end - start,
                maximum,
                &mut weights[start..],
                &mut fetchers,
            );
            *total = total.plus(own.lanes()[0]);
        }
    }

    #[inline(always)]
    fn along_items<S: Simd>(self, simd: S) {
        let Self { rows: Rows { bounds, width }, values, maxima, weights, totals, mut fetchers } =
            self;
        let lanes = F::Vector::<S>::LANES;
        let whole = width - width % lanes;
        let operands = zip(maxima.chunks_exact(width), totals.chunks_exact_mut(width));
        for (&[start, end], (maxima, totals)) in zip(bounds.array_windows(), operands) {
            for item in start..end {
                let (values, rest) = values[item * width..].split_at(whole);
                let weights = &mut weights[item * width..][..width];
                let inputs = zip(values.chunks_exact(lanes), maxima.chunks_exact(lanes));
                let outputs = zip(weights.chunks_exact_mut(lanes), totals.chunks_exact_mut(lanes));
                for ((values, maxima), (weights, totals)) in zip(inputs, outputs) {
                    fetchers.iter_mut().for_each(Fetcher::step);
                    weigh(simd, values, maxima, weights, totals);
                }
                if whole < width {
                    weigh(
                        simd,
                        rest,
                        &maxima[whole..],
                        &mut weights[whole..],
                        &mut totals[whole..],
                    );
                }
            }
        }
    }
}

/// Writes the weights of the first `length` values, and gives their total in every lane. It scribbles
/// on the weights after them.
#[inline(always)]
pub fn weigh_row<S: Simd, F: Float, T: Stored<Wide = F>>(
    simd: S,
    values: &[T],
    length: usize,
    maximum: F::Vector<S>,
    weights: &mut [F],
    fetchers: &mut [Fetcher; 2],
) -> F::Vector<S> {
    let (lanes, zero) = (F::Vector::<S>::LANES, F::Vector::<S>::splat(simd, F::ZERO));
    let (whole, mut sum) = (length - length % lanes, zero);
    let vectors = values[..whole].chunks_exact(lanes);
    for (values, weights) in zip(vectors, weights[..whole].chunks_exact_mut(lanes)) {
        fetchers.iter_mut().for_each(Fetcher::step);
        let weight = exp::<F, S>(simd, T::load(simd, values) - maximum);
        weight.store(weights);
        sum = sum + weight;
    }
    let last = exp::<F, S>(simd, T::load_up_to(simd, &values[whole..]) - maximum);
    last.store_up_to(&mut weights[whole..]);
    Sum::in_every_lane(simd, sum + last.first_then(length - whole, zero))
}

#[inline(always)]
fn weigh<S: Simd, F: Float, T: Stored<Wide = F>>(
    simd: S,
    values: &[T],
    maxima: &[F],
    weights: &mut [F],
    totals: &mut [F],
) {
    let weight = exp::<F, S>(simd, T::load_up_to(simd, values) - F::load_up_to(simd, maxima));
    weight.store_up_to(weights);
    (weight + F::load_up_to(simd, totals)).store_up_to(totals);
}

//! The exponentials of a softmax and their totals, where a row or an item fills several vectors.

use std::iter::zip;
use std::ops::Range;

use bytemuck::cast_slice;

use super::Rows;
use super::exp::exp;
use super::fold::{Operator, Sum};
use crate::arithmetic::number::Float;
use crate::simd::{Fetcher, Floats, Kernel, Simd, prefetch_past};

/// Writes `e^(value - maximum)` to `weights`, and adds it to the total of its row and column.
pub struct Exponentials<'a, F> {
    pub rows: Rows<'a>,
    pub values: &'a [F],
    pub maxima: &'a [F],
    pub weights: &'a mut [F],
    pub totals: &'a mut [F],
    /// Each takes a step for each whole vector of an item. No other pass has time to hide their waits.
    pub fetchers: [Fetcher; 2],
}

impl<F: Float> Kernel for Exponentials<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if self.rows.width == 1 { self.along_rows(simd) } else { self.along_items(simd) }
    }
}

impl<F: Float> Exponentials<'_, F> {
    #[inline(always)]
    fn along_rows<S: Simd>(self, simd: S) {
        let Self { rows, values, maxima, weights, totals, .. } = self;
        for (&[start, end], (&maximum, total)) in
            zip(rows.bounds.array_windows(), zip(maxima, totals))
        {
            let maximum = Floats::splat(simd, maximum);
            let own = weigh_row::<F, S>(simd, values, start..end, maximum, weights);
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
                let (values, weights) =
                    (&values[item * width..][..width], &mut weights[item * width..][..width]);
                let inputs = zip(values.chunks_exact(lanes), maxima.chunks_exact(lanes));
                let outputs = zip(weights.chunks_exact_mut(lanes), totals.chunks_exact_mut(lanes));
                for ((values, maxima), (weights, totals)) in zip(inputs, outputs) {
                    fetchers.iter_mut().for_each(Fetcher::step);
                    weigh(simd, [values, maxima], weights, totals);
                }
                if whole < width {
                    let inputs = [&values[whole..], &maxima[whole..]];
                    weigh(simd, inputs, &mut weights[whole..], &mut totals[whole..]);
                }
            }
        }
    }
}

/// Writes the weights of `row`, and gives their total in every lane. It scribbles on the next row.
#[inline(always)]
pub fn weigh_row<F: Float, S: Simd>(
    simd: S,
    values: &[F],
    Range { start, end }: Range<usize>,
    maximum: F::Vector<S>,
    weights: &mut [F],
) -> F::Vector<S> {
    let (lanes, zero) = (F::Vector::<S>::LANES, F::Vector::<S>::splat(simd, F::ZERO));
    let (rest, mut sum) = (end - (end - start) % lanes, zero);
    let whole = values[start..rest].chunks_exact(lanes);
    for (values, weights) in zip(whole, weights[start..rest].chunks_exact_mut(lanes)) {
        sum = sum + weigh_vector::<F, S>(simd, values, maximum, weights);
    }
    let last = weigh_vector::<F, S>(simd, &values[rest..], maximum, &mut weights[rest..]);
    Sum::in_every_lane(simd, sum + last.first_then(end - rest, zero))
}

#[inline(always)]
fn weigh_vector<F: Float, S: Simd>(
    simd: S,
    values: &[F],
    maximum: F::Vector<S>,
    weights: &mut [F],
) -> F::Vector<S> {
    prefetch_past(cast_slice(values));
    prefetch_past(cast_slice(weights));
    let weight = exp::<F, S>(simd, F::Vector::<S>::load_up_to(simd, values) - maximum);
    weight.store_up_to(weights);
    weight
}

#[inline(always)]
fn weigh<F: Float, S: Simd>(
    simd: S,
    [values, maxima]: [&[F]; 2],
    weights: &mut [F],
    totals: &mut [F],
) {
    let below = F::Vector::<S>::load_up_to(simd, values) - Floats::load_up_to(simd, maxima);
    let weight = exp::<F, S>(simd, below);
    weight.store_up_to(weights);
    (weight + Floats::load_up_to(simd, totals)).store_up_to(totals);
}

//! The softmax of rows of single floats that fill several vectors.

use std::iter::zip;

use super::exponentials::weigh_row;
use super::fold::{Highest, Operator, along};
use crate::arithmetic::number::{Float, Stored, Vector};
use crate::simd::{Fetcher, Floats, Kernel, Simd};

/// Each turn finds the maximum of a row, scales the row two before it, and weighs the one between.
/// None of the three waits for another, so the loads and stores hide behind the exponentials.
pub struct Staggered<'a, T: Stored> {
    pub bounds: &'a [usize],
    pub values: &'a [T],
    /// Room for any row, and a vector more.
    pub weights: &'a mut [T::Wide],
    pub out: &'a mut [T],
}

impl<F: Float, T: Stored<Wide = F>> Kernel for Staggered<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { bounds, values, weights, out } = self;
        // A finite maximum keeps -inf from being subtracted from itself.
        let lowest = F::Vector::<S>::splat(simd, F::LOWEST_FINITE);
        let one = F::Vector::<S>::splat(simd, F::ONE);
        let (mut to_weigh, mut maximum, mut to_scale, mut factor) = (0..0, lowest, 0..0, one);
        // Two empty rows at the end let the last ones finish.
        for &end in bounds[1..].iter().chain(&[values.len(); 2]) {
            let row = to_weigh.end..end;
            let highest = along::<Highest, S, _>(simd, &values[row.start..], row.len(), lowest);
            let next_maximum = Highest::in_every_lane(simd, highest).at_least(lowest);
            scale(simd, weights, to_scale.len(), factor, &mut out[to_scale.start..]);
            let fetchers = &mut [&values[end..], &out[to_weigh.start..]]
                .map(|later| Fetcher::ahead_of(later.as_ptr(), F::Vector::<S>::LANES));
            let values = &values[to_weigh.start..];
            let total = weigh_row(simd, values, to_weigh.len(), maximum, weights, fetchers);
            // Only a row of -inf has a total below 1.
            factor = one / total.at_least(one);
            (to_scale, to_weigh, maximum) = (to_weigh, row, next_maximum);
        }
    }
}

/// Writes the first `length` weights times `factor`. It scribbles on what follows in `out`.
#[inline(always)]
fn scale<S: Simd, T: Stored<Wide: Float>>(
    simd: S,
    weights: &[T::Wide],
    length: usize,
    factor: Vector<T, S>,
    out: &mut [T],
) {
    let lanes = Vector::<T, S>::LANES;
    let whole = length - length % lanes;
    let (out, rest) = out.split_at_mut(whole);
    for (weights, out) in zip(weights[..whole].chunks_exact(lanes), out.chunks_exact_mut(lanes)) {
        T::store(simd, factor * Floats::load(simd, weights), out);
    }
    T::store_up_to(simd, factor * Floats::load(simd, &weights[whole..]), rest);
}

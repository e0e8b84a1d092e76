//! The softmax of rows of single floats that fill several vectors.

use super::exponentials::weigh_row;
use super::fold::{Highest, Operator, along};
use crate::arithmetic::number::Float;
use crate::simd::{Floats, Kernel, Simd};

/// Each turn finds the maximum of one row, weighs the row before it, and scales the row before that.
/// None of the three waits for another, so the loads and stores hide behind the exponentials.
pub struct Staggered<'a, F> {
    pub bounds: &'a [usize],
    pub values: &'a [F],
    pub out: &'a mut [F],
}

impl<F: Float> Kernel for Staggered<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { bounds, values, out } = self;
        // A finite maximum keeps -inf from being subtracted from itself.
        let lowest = F::Vector::<S>::splat(simd, F::LOWEST_FINITE);
        let one = F::Vector::<S>::splat(simd, F::ONE);
        let (mut to_weigh, mut maximum, mut to_scale, mut factor) = (0..0, lowest, 0..0, one);
        // Two empty rows at the end let the last ones finish.
        for &end in bounds[1..].iter().chain(&[values.len(); 2]) {
            let row = to_weigh.end..end;
            let highest = along::<Highest, S, _>(simd, &values[row.start..], row.len(), lowest);
            let next_maximum = Highest::in_every_lane(simd, highest).at_least(lowest);
            let total = weigh_row::<F, S>(simd, values, to_weigh.clone(), maximum, out);
            // Only a row of -inf has a total below 1.
            let next_factor = one / total.at_least(one);
            scale(simd, &mut out[to_scale], factor);
            (to_scale, factor, to_weigh, maximum) = (to_weigh, next_factor, row, next_maximum);
        }
    }
}

#[inline(always)]
fn scale<S: Copy, V: Floats<S>>(simd: S, weights: &mut [V::Lane], factor: V) {
    let mut vectors = weights.chunks_exact_mut(V::LANES);
    for vector in &mut vectors {
        (factor * V::load(simd, vector)).store(vector);
    }
    let rest = vectors.into_remainder();
    (factor * V::load_few(simd, rest)).store_few(rest);
}

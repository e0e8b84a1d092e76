//! One step of attention's online softmax. Each lane is a query, so nothing is folded across lanes.

use std::iter::zip;
use std::ops::Range;

use super::exp::exp;
use crate::arithmetic::number::Float;
use crate::simd::{Floats, Kernel, Simd};

/// Turns a block of scores into weights, relative to the highest score so far, and brings what was
/// summed relative to an earlier highest into line. Every slice is rows of one panel's width.
pub struct Weigh<'a, F> {
    /// A row for each key.
    pub scores: &'a mut [F],
    /// For each key, the lanes that see it. Empty if all see all.
    pub seen_by: &'a [Range<usize>],
    pub scale: F,
    /// Never -inf, which could not be subtracted from a hidden score.
    pub highest: &'a mut [F],
    pub total_weight: &'a mut [F],
    pub weighted_values: &'a mut [F],
}

impl<F: Float> Kernel for Weigh<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let lanes = F::Vector::<S>::LANES;
        let (scale, hidden) = (Floats::splat(simd, self.scale), Floats::splat(simd, F::LOWEST));
        let before = load_row::<F, S>(simd, self.highest);

        let mut highest = before;
        for (key, row) in self.scores.chunks_exact_mut(2 * lanes).enumerate() {
            let seen_by = self.seen_by.get(key);
            for (half, vector) in row.chunks_exact_mut(lanes).enumerate() {
                let mut score = F::Vector::<S>::load(simd, vector) * scale;
                if let Some(&Range { start, end }) = seen_by {
                    let own = |lane: usize| lane.saturating_sub(half * lanes).min(lanes);
                    score =
                        Floats::first_then(hidden, own(start), score).first_then(own(end), hidden);
                }
                score.store(vector);
                // A NaN may or may not be kept here. It reaches the result through its weight.
                highest[half] = highest[half].at_least(score);
            }
        }

        let decay =
            [exp::<F, S>(simd, before[0] - highest[0]), exp::<F, S>(simd, before[1] - highest[1])];
        let [low, high] = load_row::<F, S>(simd, self.total_weight);
        let mut total = [low * decay[0], high * decay[1]];
        for row in self.scores.chunks_exact_mut(2 * lanes) {
            for (half, vector) in row.chunks_exact_mut(lanes).enumerate() {
                let weight = exp::<F, S>(simd, F::Vector::<S>::load(simd, vector) - highest[half]);
                weight.store(vector);
                total[half] = total[half] + weight;
            }
        }
        for row in self.weighted_values.chunks_exact_mut(2 * lanes) {
            for (vector, decay) in zip(row.chunks_exact_mut(lanes), decay) {
                (F::Vector::<S>::load(simd, vector) * decay).store(vector);
            }
        }
        for half in 0..2 {
            highest[half].store(&mut self.highest[half * lanes..]);
            total[half].store(&mut self.total_weight[half * lanes..]);
        }
    }
}

#[inline(always)]
fn load_row<F: Float, S: Simd>(simd: S, row: &[F]) -> [F::Vector<S>; 2] {
    [Floats::load(simd, row), Floats::load(simd, &row[F::Vector::<S>::LANES..])]
}

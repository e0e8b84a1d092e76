//! The softmax of attention's scores. Each lane is a query, so nothing is folded across lanes.

use std::ops::Range;

use super::exp::exp;
use crate::arithmetic::number::Float;
use crate::simd::{Floats, Kernel, Simd};

/// Turns scores into weights, relative to the highest of each lane, and gives the reciprocals of
/// their totals.
pub struct Weigh<'a, F, L> {
    /// A row for each key, as wide as `reciprocals`, which is one vector or two.
    pub scores: &'a mut [F],
    pub scale: F,
    /// The keys that every lane sees.
    pub seen_by_all: Range<usize>,
    /// The lanes that see any other key. They may run past the last.
    pub lanes_seeing: L,
    pub reciprocals: &'a mut [F],
}

impl<F: Float, L: Fn(usize) -> Range<usize>> Kernel for Weigh<'_, F, L> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        match self.reciprocals.len() == F::Vector::<S>::LANES {
            true => self.weigh::<S, 1>(simd),
            false => self.weigh::<S, 2>(simd),
        }
    }
}

impl<F: Float, L: Fn(usize) -> Range<usize>> Weigh<'_, F, L> {
    #[inline(always)]
    fn weigh<S: Simd, const VECTORS: usize>(self, simd: S) {
        let lanes = F::Vector::<S>::LANES;
        let (scale, hidden) = (Floats::splat(simd, self.scale), Floats::splat(simd, F::LOWEST));
        // A finite start keeps -inf from being subtracted from itself.
        let mut highest = [F::Vector::<S>::splat(simd, F::LOWEST_FINITE); VECTORS];
        for (key, row) in self.scores.chunks_exact_mut(VECTORS * lanes).enumerate() {
            let seers = (!self.seen_by_all.contains(&key)).then(|| (self.lanes_seeing)(key));
            for (at, vector) in row.chunks_exact_mut(lanes).enumerate() {
                let mut score = F::Vector::<S>::load(simd, vector) * scale;
                if let Some(Range { start, end }) = seers {
                    let own = |lane: usize| lane.saturating_sub(at * lanes).min(lanes);
                    score =
                        Floats::first_then(hidden, own(start), score).first_then(own(end), hidden);
                }
                score.store(vector);
                // A NaN may or may not be kept here. It reaches the result through its weight.
                highest[at] = highest[at].at_least(score);
            }
        }

        let mut totals = [F::Vector::<S>::splat(simd, F::ZERO); VECTORS];
        for row in self.scores.chunks_exact_mut(VECTORS * lanes) {
            for (at, vector) in row.chunks_exact_mut(lanes).enumerate() {
                let weight = exp::<F, S>(simd, F::Vector::<S>::load(simd, vector) - highest[at]);
                weight.store(vector);
                totals[at] = totals[at] + weight;
            }
        }
        // Only a lane that saw no key has a total below 1.
        let one = F::Vector::<S>::splat(simd, F::ONE);
        for (at, total) in totals.into_iter().enumerate() {
            (one / total.at_least(one)).store(&mut self.reciprocals[at * lanes..]);
        }
    }
}

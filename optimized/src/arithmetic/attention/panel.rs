//! Taking one panel of queries over the keys that it sees.

use std::ops::Range;

use super::reader::Strided;
use super::sight::Sight;
use crate::arithmetic::factors::Factors;
use crate::arithmetic::job::runs;
use crate::arithmetic::matrix::Matrix;
use crate::arithmetic::number::Float;
use crate::arithmetic::passes::tile::{TILE_ROWS, TimesPanel};
use crate::arithmetic::passes::transpose::Transpose;
use crate::arithmetic::passes::weigh::Weigh;
use crate::arithmetic::room::Room;
use crate::kernels::Kernels;
use crate::simd::{Fetcher, Supported};

/// The keys and values from `first` on. A value is read as `value_room` elements, which is whole vectors.
pub struct Keys<'a, F> {
    pub k: Strided<'a, F>,
    pub v: Strided<'a, F>,
    pub key_steps: usize,
    pub value_room: usize,
    pub first: usize,
    pub sight: Sight,
}

pub struct Panel<F> {
    simd: Supported,
    factors: Factors,
    /// The values of this many keys stay in the first cache while each tile of slots reads them.
    block_keys: usize,
    group: usize,
    scale: F,
    queries: Room<F>,
    scores: Room<F>,
    reciprocals: Room<F>,
    sums: Room<F>,
}

impl<F: Float> Panel<F> {
    pub fn new(kernels: &Kernels, factors: Factors, group: usize, scale: f64) -> Self {
        let (queries, scores, reciprocals, sums) = Default::default();
        let (simd, block_keys) = (kernels.simd, TILE_ROWS * (kernels.block_bytes() >> 10).max(1));
        let scale = F::of(scale);
        Self { simd, factors, block_keys, group, scale, queries, scores, reciprocals, sums }
    }

    pub fn lanes(&self) -> usize {
        self.simd.lanes::<F>()
    }

    /// The slots in a panel. Two vectors are multiplied faster, and one wastes less beside a mask.
    pub fn width(&self, keys: usize) -> usize {
        if keys > 4 * self.lanes() { 2 * self.lanes() } else { self.lanes() }
    }

    /// The weighted sums of the values for each slot, and what to multiply them by. Slot `s` is head
    /// `s % group` of query `s / group`, and `by_slot` has their vectors, as whole vectors each way.
    pub fn attend(
        &mut self,
        keys: &Keys<F>,
        slots: Range<usize>,
        by_slot: &[F],
        [for_scores, for_sums]: [&mut Fetcher; 2],
    ) -> (&[F], &[F]) {
        let Self { simd, factors, block_keys, group, scale, .. } = *self;
        let Keys { k, v, key_steps, value_room, first, sight } = *keys;
        let [width, key_room] =
            [slots.len(), key_steps].map(|it| it.next_multiple_of(self.lanes()));
        let queries = slots.start / group..slots.end.div_ceil(group);
        let seen = sight.keys_of(queries.clone());
        if seen.is_empty() {
            let zeros = self.sums.filled(slots.len() * value_room, F::ZERO);
            return (zeros, zeros);
        }

        let (panel, scores) =
            (self.queries.take(by_slot.len()), self.scores.take(seen.len() * width));
        simd.run(Transpose { from: by_slot, shape: [width, key_room], to: panel });
        factors.multiply(TimesPanel {
            left: Matrix::strided(k.onward(seen.start - first), [seen.len(), key_steps], k.stride),
            diagonal: key_steps,
            panel,
            panel_stride: width,
            columns: width,
            out: scores,
            out_stride: width,
            adds: false,
            is_deep: false,
            fetcher: for_scores,
        });

        let (all, reciprocals) = (sight.keys_of_all(queries), self.reciprocals.take(width));
        let seen_by_all = all.start - seen.start..all.end.saturating_sub(seen.start);
        let lane = |query: usize| query.saturating_mul(group).saturating_sub(slots.start);
        let lanes_seeing = |key| {
            let seers = sight.queries_of(seen.start + key);
            lane(seers.start)..lane(seers.end)
        };
        simd.run(Weigh { scores, scale, seen_by_all, lanes_seeing, reciprocals });

        let sums = self.sums.take(slots.len() * value_room);
        // Blocks start at the same keys whichever queries share the panel, and so do the roundings.
        for block in runs(seen.start - seen.start % block_keys..seen.end, block_keys) {
            let block = block.start.max(seen.start)..block.end;
            let weights = &scores[(block.start - seen.start) * width..];
            simd.run(TimesPanel {
                left: Matrix::strided(weights, [block.len(), slots.len()], width).transposed(),
                diagonal: all.end.saturating_sub(block.start),
                panel: v.onward(block.start - first),
                panel_stride: v.stride,
                columns: value_room,
                out: sums,
                out_stride: value_room,
                adds: block.start > seen.start,
                is_deep: false,
                fetcher: for_sums,
            });
        }
        (sums, reciprocals)
    }
}

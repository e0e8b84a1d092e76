//! Attention over one key head of one row, tiled with an online softmax.
//!
//! Each lane of a panel is one head of one query. Both products are then a matrix that is read as
//! it lies times a panel, and only the queries and the results are transposed:
//!
//! ```text
//! scores [keys, lanes]  =  k [keys, d]    times  queries [d, lanes]
//! results   [e, lanes] +=  v [keys, e]^T  times  weights [keys, lanes]
//! ```

use std::iter::zip;
use std::ops::Range;

use super::sight::Sight;
use crate::arithmetic::job::runs;
use crate::arithmetic::number::Float;
use crate::arithmetic::passes::exp::reciprocal_of_total;
use crate::arithmetic::passes::tile::{Matrix, TILE_ROWS, TimesPanel, panel_width};
use crate::arithmetic::passes::transpose::Transpose;
use crate::arithmetic::passes::weigh::Weigh;
use crate::arithmetic::stage::{Room, Stage, Stored};
use crate::kernels::Kernels;
use crate::simd::Supported;

/// The heads of a tensor, and their sizes.
#[derive(Clone, Copy)]
pub struct Sharing {
    pub key_heads: usize,
    /// The heads of a query that share a key head.
    pub group: usize,
    pub key_size: usize,
    pub value_size: usize,
}

/// Each slice starts at this key head's first element, and holds the other heads in between.
pub struct Head<'a, T> {
    pub q: &'a [T],
    pub k: &'a [T],
    pub v: &'a [T],
    pub out: &'a mut [T],
    pub queries: usize,
    pub sight: Sight,
}

/// What one thread needs, from one head to the next.
pub struct Workspace<T: Stored> {
    sharing: Sharing,
    stage: Stage<T>,
    keys: Room<T::Wide>,
    values: Room<T::Wide>,
    queries: Room<T::Wide>,
    results: Room<T::Wide>,
    by_slot: Room<T::Wide>,
    tiles: Tiles<T::Wide>,
}

impl<T: Stored<Wide: Float>> Workspace<T> {
    pub fn new(kernels: &Kernels, sharing: Sharing, scale: f64) -> Self {
        let [keys, values, queries, results, by_slot] = [(); 5].map(|()| Room::default());
        let (stage, tiles) = (Stage::new(kernels.simd), Tiles::new(kernels, sharing.group, scale));
        Self { sharing, stage, keys, values, queries, results, by_slot, tiles }
    }

    pub fn attend(&mut self, head: Head<T>) {
        let Sharing { key_heads, group, key_size, value_size } = self.sharing;
        let (stage, simd, width) = (&mut self.stage, self.tiles.simd, self.tiles.width);

        // Keys that lay a power of two apart would crowd into a few sets of the cache.
        let seen = head.sight.keys_of(0..head.queries);
        let places = seen.clone().map(|key| key * key_heads);
        let k = self.keys.take(seen.len() * key_size);
        let v = self.values.take(seen.len() * value_size);
        gather(stage, head.k, key_size, places.clone(), k, key_size);
        gather(stage, head.v, value_size, places, v, value_size);
        let keys = Keys { k, v, key_size, value_size, first: seen.start, sight: head.sight };

        // A transposition takes whole vectors. What it finds in the spare cells reaches no result.
        let [key_room, value_room] =
            [key_size, value_size].map(|it| it.next_multiple_of(width / 2));
        let (queries, results) =
            (self.queries.take(key_room * width), self.results.take(value_room * width));
        let by_slot = self.by_slot.take(key_room.max(value_room) * width);
        let mut places = (0..head.queries)
            .flat_map(|query| (0..group).map(move |it| query * key_heads * group + it));
        for slots in runs(0..head.queries * group, width) {
            gather(stage, head.q, key_size, places.clone().take(slots.len()), by_slot, key_room);
            simd.run(Transpose { from: by_slot, shape: [width, key_room], to: queries });
            let totals = self.tiles.sum(&keys, slots, queries, &mut results[..value_size * width]);
            simd.run(Transpose { from: results, shape: [value_room, width], to: by_slot });
            for ((&total, sums), place) in zip(totals, by_slot.chunks(value_room)).zip(&mut places)
            {
                let factor = reciprocal_of_total(total);
                stage.write(&mut head.out[place * value_size..][..value_size], |out| {
                    zip(out, sums).for_each(|(out, &sum)| *out = sum * factor);
                });
            }
        }
    }
}

/// Widens the vectors of `size` elements at these `places`, into one every `stride` of `to`.
fn gather<T: Stored>(
    stage: &mut Stage<T>,
    from: &[T],
    size: usize,
    places: impl Iterator<Item = usize>,
    to: &mut [T::Wide],
    stride: usize,
) {
    for (index, place) in places.enumerate() {
        to[index * stride..][..size].copy_from_slice(stage.read(&from[place * size..][..size]));
    }
}

/// The keys and values from `first` on, end to end.
struct Keys<'a, F> {
    k: &'a [F],
    v: &'a [F],
    key_size: usize,
    value_size: usize,
    first: usize,
    sight: Sight,
}

impl<F> Keys<'_, F> {
    fn block(&self, keys: Range<usize>) -> [Matrix<'_, F>; 2] {
        [(self.k, self.key_size), (self.v, self.value_size)].map(|(data, size)| {
            Matrix::new(&data[(keys.start - self.first) * size..], [keys.len(), size])
        })
    }
}

/// Takes a panel of queries over its keys, a block at a time.
struct Tiles<F> {
    simd: Supported,
    width: usize,
    block_keys: usize,
    group: usize,
    scale: F,
    scores: Room<F>,
    highest: Room<F>,
    total_weight: Room<F>,
    seen_by: Vec<Range<usize>>,
}

impl<F: Float> Tiles<F> {
    fn new(kernels: &Kernels, group: usize, scale: f64) -> Self {
        let [scores, highest, total_weight] = [(); 3].map(|()| Room::default());
        Self {
            simd: kernels.simd,
            width: panel_width::<F>(kernels.simd),
            block_keys: TILE_ROWS * (kernels.block_bytes() >> 10).max(1),
            group,
            scale: F::of(scale),
            scores,
            highest,
            total_weight,
            seen_by: Vec::new(),
        }
    }

    /// Writes the weighted sums of the values, and returns the sums of the weights. Slot `s` is
    /// head `s % group` of query `s / group`.
    fn sum(&mut self, keys: &Keys<F>, slots: Range<usize>, panel: &[F], results: &mut [F]) -> &[F] {
        let Self { simd, width, block_keys, group, scale, .. } = *self;
        let queries = slots.start / group..slots.end.div_ceil(group);
        let seen = keys.sight.keys_of(queries.clone());
        let highest = self.highest.filled(width, F::LOWEST_FINITE);
        let total_weight = self.total_weight.filled(width, F::ZERO);
        let times = |left, panel: &[F], out: &mut [F], adds| {
            let (panel_stride, out_stride) = (width, width);
            simd.run(TimesPanel { left, panel, panel_stride, ahead: 0, out, out_stride, adds });
        };
        if seen.is_empty() {
            results.fill(F::ZERO);
            return total_weight;
        }
        // Blocks start at the same keys whichever queries share the panel, and so do the roundings.
        for block in runs(seen.start - seen.start % block_keys..seen.end, block_keys) {
            let block = block.start.max(seen.start)..block.end;
            let ([k, v], is_later) = (keys.block(block.clone()), block.start > seen.start);
            let scores = self.scores.take(block.len() * width);
            times(k, panel, scores, false);

            self.seen_by.clear();
            if !keys.sight.is_clear(queries.clone(), block.clone()) {
                let lane = |query: usize| query.saturating_mul(group).saturating_sub(slots.start);
                let seers = block.map(|key| keys.sight.queries_of(key));
                self.seen_by.extend(seers.map(|it| lane(it.start)..lane(it.end)));
            }
            let weighted_values = if is_later { &mut *results } else { &mut [] };
            let seen_by = &self.seen_by;
            simd.run(Weigh { scores, seen_by, scale, highest, total_weight, weighted_values });
            times(v.transposed(), scores, results, is_later);
        }
        total_weight
    }
}

//! Attention for a row with few queries and many keys, as in decoding.
//!
//! Memory sets the speed here. So the keys and then the values are read once, in place and nearly
//! in order: a block of keys at a time, through every head. A *slot* is one head of one query, and
//! those that share a key head are taken together:
//!
//! ```text
//! scores [slots, keys]  =  queries [slots, d]     dot    k [keys, d]
//! results   [slots, e]  =  weights [slots, keys]  times  v [keys, e]
//! ```

use std::ops::Range;

use super::reader::gather;
use super::row::{Row, Sharing};
use super::sight::Sight;
use crate::arithmetic::job::runs;
use crate::arithmetic::matrix::Matrix;
use crate::arithmetic::number::{Float, Stored};
use crate::arithmetic::passes::copy::{CopyRows, Move};
use crate::arithmetic::passes::dots::{Dots, TILE_QUERIES};
use crate::arithmetic::passes::staggered::Staggered;
use crate::arithmetic::passes::tile::{STREAMED_DEPTH, TimesPanel, fetcher_steps};
use crate::arithmetic::room::Room;
use crate::kernels::Kernels;
use crate::simd::{Fetcher, MAX_LANES, Supported};

/// Each room has a row for every slot of the first key head, then of the next, and so on.
pub struct Decoder<F> {
    simd: Supported,
    sharing: Sharing,
    scale: F,
    queries: Room<F>,
    scores: Room<F>,
    weights: Room<F>,
    sums: Room<F>,
}

impl<F: Float> Decoder<F> {
    pub fn new(kernels: &Kernels, sharing: Sharing, scale: f64) -> Self {
        let (queries, scores, weights, sums) = Default::default();
        Self { simd: kernels.simd, sharing, scale: F::of(scale), queries, scores, weights, sums }
    }

    /// Whether it can take a row whose queries see this many keys, and sooner than panels would.
    /// Each score costs a sum across lanes, which only a long vector repays for many slots.
    pub fn suits(&self, queries: usize, keys: usize) -> bool {
        let Sharing { group, key_size, value_size, .. } = self.sharing;
        let lanes = self.simd.lanes::<F>();
        keys > 4 * queries
            && queries * group <= lanes.max(key_size / 8)
            && [key_size, value_size].iter().all(|&size| size > 0 && size.is_multiple_of(lanes))
    }

    /// `seen` has every key that any of the queries sees.
    pub fn attend<T: Stored<Wide = F>>(&mut self, row: Row<T>, seen: Range<usize>) {
        let (simd, Sharing { key_heads, group, key_size, value_size }) = (self.simd, self.sharing);
        let [k, v] = [(row.k, key_size), (row.v, value_size)]
            .map(|(all, size)| &all[seen.start * key_heads * size..seen.end * key_heads * size]);
        let slots = row.queries * group;
        // For each slot, the vector of `q` that it reads and of `out` that it writes.
        let places = (0..key_heads).flat_map(|head| {
            let firsts = (0..row.queries).map(move |query| (query * key_heads + head) * group);
            firsts.flat_map(move |first| first..first + group)
        });

        let queries = self.queries.take(key_heads * slots * key_size);
        gather(simd, row.q, key_size, places.clone(), queries, key_size);
        let scores = self.scores.take(key_heads * slots * seen.len());
        score(simd, self.sharing, self.scale, queries, k, scores);
        hide_unseen(row.sight, &seen, [row.queries, group], scores);

        let (weights, spare) =
            self.weights.take(scores.len() + seen.len() + MAX_LANES).split_at_mut(scores.len());
        let bounds = &Vec::from_iter((0..=scores.len()).step_by(seen.len()));
        simd.run(Staggered { bounds, values: scores, weights: spare, out: weights });

        let sums = self.sums.take(key_heads * slots * value_size);
        sum(simd, self.sharing, weights, v, sums);
        let moves = places.enumerate().map(|(slot, place)| Move {
            from: slot * value_size,
            to: place * value_size,
            factor: F::ONE,
        });
        simd.run(CopyRows { from: sums, to: row.out, size: value_size, moves });
    }
}

fn score<F: Float, T: Stored<Wide = F>>(
    simd: Supported,
    Sharing { key_heads, key_size: size, .. }: Sharing,
    scale: F,
    queries: &[F],
    k: &[T],
    scores: &mut [F],
) {
    let key_stride = key_heads * size;
    let (slots, keys) = (queries.len() / key_stride, k.len() / key_stride);
    let steps = slots.div_ceil(TILE_QUERIES) * key_stride.div_ceil(simd.lanes::<T>());
    for block in runs(0..keys, STREAMED_DEPTH) {
        let k = &k[block.start * key_stride..block.end * key_stride];
        let fetcher = &mut Fetcher::after(k, steps * block.len());
        for head in 0..key_heads {
            simd.run(Dots {
                size,
                queries: &queries[head * slots * size..][..slots * size],
                keys: &k[head * size..],
                key_count: block.len(),
                key_stride,
                scale,
                out: &mut scores[head * slots * keys + block.start..],
                out_stride: keys,
                fetcher,
            });
        }
    }
}

fn hide_unseen<F: Float>(
    sight: Sight,
    seen: &Range<usize>,
    [queries, group]: [usize; 2],
    scores: &mut [F],
) {
    for (slot, scores) in scores.chunks_mut(seen.len()).enumerate() {
        let query = slot / group % queries;
        let own = sight.keys_of(query..query + 1);
        scores[..own.start - seen.start].fill(F::LOWEST);
        scores[own.end - seen.start..].fill(F::LOWEST);
    }
}

fn sum<F: Float, T: Stored<Wide = F>>(
    simd: Supported,
    Sharing { key_heads, value_size: size, .. }: Sharing,
    weights: &[F],
    v: &[T],
    sums: &mut [F],
) {
    let value_stride = key_heads * size;
    let (slots, keys) = (sums.len() / value_stride, v.len() / value_stride);
    let steps = fetcher_steps::<T>(simd, slots, value_stride);
    for block in runs(0..keys, STREAMED_DEPTH) {
        let v = &v[block.start * value_stride..block.end * value_stride];
        let fetcher = &mut Fetcher::after(v, steps * block.len());
        for head in 0..key_heads {
            let weights = &weights[head * slots * keys + block.start..];
            simd.run(TimesPanel {
                left: Matrix::strided(weights, [slots, block.len()], keys),
                diagonal: block.len(),
                panel: &v[head * size..],
                panel_stride: value_stride,
                columns: size,
                out: &mut sums[head * slots * size..],
                out_stride: size,
                adds: block.start > 0,
                is_deep: false,
                fetcher,
            });
        }
    }
}

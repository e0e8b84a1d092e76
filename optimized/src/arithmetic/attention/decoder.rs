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

use super::row::{Row, Sharing};
use super::sight::Sight;
use crate::arithmetic::factors::Factors;
use crate::arithmetic::job::runs;
use crate::arithmetic::matrix::Matrix;
use crate::arithmetic::number::{Float, Stored};
use crate::arithmetic::passes::copy::{CopyRows, Move};
use crate::arithmetic::passes::dots::{Dots, TILE_QUERIES};
use crate::arithmetic::passes::staggered::Staggered;
use crate::arithmetic::passes::tile::{TimesPanel, fetcher_steps, streamed_depth};
use crate::arithmetic::room::Room;
use crate::kernels::Kernels;
use crate::simd::{Fetcher, MAX_LANES, Supported};

/// Each room has a row for every slot of the first key head, then of the next, and so on.
pub struct Decoder<F> {
    products: Products<F>,
    queries: Room<F>,
    scores: Room<F>,
    weights: Room<F>,
    sums: Room<F>,
}

/// What the two products need to know.
#[derive(Clone, Copy)]
struct Products<F> {
    simd: Supported,
    block_bytes: usize,
    sharing: Sharing,
    scale: F,
}

impl<F: Float> Decoder<F> {
    pub fn new(kernels: &Kernels, sharing: Sharing, scale: f64) -> Self {
        let (simd, block_bytes) = (kernels.simd, kernels.block_bytes());
        let products = Products { simd, block_bytes, sharing, scale: F::of(scale) };
        let (queries, scores, weights, sums) = Default::default();
        Self { products, queries, scores, weights, sums }
    }

    /// Whether it is quicker than panels, for a row whose queries see this many keys. Each score costs
    /// a sum across lanes, which only long keys repay for many slots.
    pub fn suits(&self, queries: usize, keys: usize) -> bool {
        let Products { simd, sharing: Sharing { group, key_size, .. }, .. } = self.products;
        keys > 4 * queries && queries * group <= simd.lanes::<F>().clamp(key_size / 8, key_size)
    }

    /// `seen` has every key that any of the queries sees.
    pub fn attend<T: Stored<Wide = F>>(&mut self, row: Row<T>, seen: Range<usize>) {
        let products @ Products { simd, sharing, .. } = self.products;
        let Sharing { key_heads, group, key_size, value_size } = sharing;
        let k = &row.k[seen.start * key_heads * key_size..seen.end * key_heads * key_size];
        let v = &row.v[seen.start * key_heads * value_size..];
        let slots = row.queries * group;
        // For each slot, the vector of `q` that it reads and of `out` that it writes.
        let places = (0..key_heads).flat_map(|head| {
            let firsts = (0..row.queries).map(move |query| (query * key_heads + head) * group);
            firsts.flat_map(move |first| first..first + group)
        });

        let queries = self.queries.take(key_heads * slots * key_size);
        Factors::Wide(simd).gather(row.q, key_size, places.clone(), queries, key_size);
        let scores = self.scores.take(key_heads * slots * seen.len());
        products.score(queries, k, scores);
        hide_unseen(row.sight, &seen, [row.queries, group], scores);

        let (weights, spare) =
            self.weights.take(scores.len() + seen.len() + MAX_LANES).split_at_mut(scores.len());
        let bounds = &Vec::from_iter((0..=scores.len()).step_by(seen.len()));
        simd.run(Staggered { bounds, values: scores, weights: spare, out: weights });

        let sums = self.sums.take(key_heads * slots * value_size);
        products.sum(weights, v, sums);
        let moves = places.enumerate().map(|(slot, place)| Move {
            from: slot * value_size,
            to: place * value_size,
            factor: F::ONE,
        });
        simd.run(CopyRows { from: sums, to: row.out, size: value_size, moves });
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

impl<F: Float> Products<F> {
    fn score<T: Stored<Wide = F>>(self, queries: &[F], k: &[T], scores: &mut [F]) {
        let Self { simd, block_bytes, scale, .. } = self;
        let Sharing { key_heads, key_size: size, .. } = self.sharing;
        let key_stride = key_heads * size;
        let (slots, keys) = (queries.len() / key_stride, k.len() / key_stride);
        let steps = slots.div_ceil(TILE_QUERIES) * key_stride.div_ceil(simd.lanes::<T>());
        for block in runs(0..keys, streamed_depth::<T>(block_bytes, key_stride)) {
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

    /// `v` may go on past the keys that have weights.
    fn sum<T: Stored<Wide = F>>(self, weights: &[F], v: &[T], sums: &mut [F]) {
        let Self { simd, block_bytes, .. } = self;
        let Sharing { key_heads, value_size: size, .. } = self.sharing;
        let (value_stride, spare) = (key_heads * size, size.wrapping_neg() % simd.lanes::<F>());
        let slots = sums.len() / value_stride;
        let keys = weights.len() / (key_heads * slots);
        let steps = fetcher_steps::<T>(simd, slots, value_stride);
        for block in runs(0..keys, streamed_depth::<T>(block_bytes, value_stride)) {
            let own = block.start * value_stride..block.end * value_stride;
            let fetcher = &mut Fetcher::after(&v[own.clone()], steps * block.len());
            // Values are read in whole vectors, and the last of the tensor may not be one.
            let v = match v.get(own.start..own.end + spare) {
                Some(in_place) => in_place,
                None => &[&v[own], &[T::zeroed(); MAX_LANES]].concat(),
            };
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
}

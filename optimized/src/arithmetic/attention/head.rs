//! Attention over one key head of one row, a panel of queries at a time.
//!
//! Each lane of a panel is a *slot*: one head of one query. Only the queries need transposing:
//!
//! ```text
//! scores [keys, slots]  =  k [keys, d]              times  queries [d, slots]
//! results   [slots, e]  =  weights [keys, slots]^T  times  v [keys, e]
//! ```

use std::iter::zip;

use bytemuck::{cast_slice, cast_slice_mut};

use super::panel::{Keys, Panel};
use super::sight::Sight;
use crate::arithmetic::job::runs;
use crate::arithmetic::number::Float;
use crate::arithmetic::passes::copy::{CopyRows, Move};
use crate::arithmetic::passes::tile::TILE_ROWS;
use crate::arithmetic::stage::{Room, Stage, Stored, widen};
use crate::kernels::Kernels;
use crate::simd::{Fetcher, LEAD_BYTES, Supported};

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
    copier: Copier<T>,
    keys: Room<T::Wide>,
    values: Room<T::Wide>,
    queries: Room<T::Wide>,
    /// For each slot of a panel, the vector of `q` that it reads and of `out` that it writes.
    places: Vec<usize>,
    panel: Panel<T::Wide>,
    /// One for each tensor. A panel has two products, so they take turns in pairs.
    fetchers: [Fetcher; 4],
    turn: usize,
}

impl<T: Stored<Wide: Float>> Workspace<T> {
    pub fn new(kernels: &Kernels, sharing: Sharing, scale: f64) -> Self {
        let (keys, values, queries, places) = Default::default();
        let copier = Copier { simd: kernels.simd, stage: Stage::new(kernels.simd) };
        let panel = Panel::new(kernels, sharing.group, scale);
        Self {
            sharing,
            copier,
            keys,
            values,
            queries,
            places,
            panel,
            fetchers: [Fetcher::IDLE; 4],
            turn: 0,
        }
    }

    /// Has the start of what is `later` in each tensor fetched during a row of this many queries,
    /// which see `pairs` keys in all.
    pub fn look_ahead(&mut self, later: [&[T]; 4], queries: usize, pairs: usize) {
        let Sharing { key_heads, group, key_size, value_size } = self.sharing;
        let products = pairs.saturating_mul(key_heads * group * (key_size + value_size));
        let steps = products / self.panel.lanes() / TILE_ROWS / later.len();
        let lead = (queries * key_heads * key_size).max(LEAD_BYTES / 2 / size_of::<T>());
        for (fetcher, later) in zip(&mut self.fetchers, later) {
            fetcher.aim_at(&later[..lead.min(later.len())], steps);
        }
    }

    pub fn attend(&mut self, head: Head<T>) {
        let Sharing { key_heads, group, key_size, value_size } = self.sharing;
        // The passes take whole vectors. What they find in the spare cells reaches no result.
        let lanes = self.panel.lanes();
        let [key_room, value_room] = [key_size, value_size].map(|it| it.next_multiple_of(lanes));

        // Keys that lay a power of two apart would crowd into a few sets of the cache.
        let seen = head.sight.keys_of(0..head.queries);
        let places = seen.clone().map(|key| key * key_heads);
        let k = self.keys.take(seen.len() * key_size);
        let v = self.values.take(seen.len() * value_room);
        self.copier.gather(head.k, key_size, places.clone(), k, key_size);
        self.copier.gather(head.v, value_size, places, v, value_room);
        let keys = Keys { k, v, key_size, value_room, first: seen.start, sight: head.sight };

        let (width, mut place, mut in_group) = (self.panel.width(seen.len()), 0, 0);
        for slots in runs(0..head.queries * group, width) {
            self.places.clear();
            self.places.extend(slots.clone().map(|_| {
                let own = place + in_group;
                in_group += 1;
                if in_group == group {
                    (place, in_group) = (place + key_heads * group, 0);
                }
                own
            }));
            let queries = self.queries.take(slots.len().next_multiple_of(lanes) * key_room);
            self.copier.gather(head.q, key_size, self.places.iter().copied(), queries, key_room);
            self.turn ^= 1;
            let fetchers = &mut self.fetchers.as_chunks_mut().0[self.turn];
            let (sums, factors) = self.panel.attend(&keys, slots, queries, fetchers);
            let moves = zip(&self.places, factors).enumerate().map(|(slot, (place, &factor))| {
                Move { from: slot * value_room, to: place * value_size, factor }
            });
            self.copier.scatter(sums, value_size, moves, head.out);
        }
    }
}

/// Moves vectors of `size` elements between a tensor and scratch memory.
struct Copier<T: Stored> {
    simd: Supported,
    stage: Stage<T>,
}

impl<T: Stored<Wide: Float>> Copier<T> {
    /// Widens those at these `places`, into one every `stride` of `to`.
    fn gather(
        &mut self,
        from: &[T],
        size: usize,
        places: impl Iterator<Item = usize>,
        to: &mut [T::Wide],
        stride: usize,
    ) {
        let moves = places.enumerate();
        let moves =
            moves.map(|(at, it)| Move { from: it * size, to: at * stride, factor: Float::ONE });
        if T::IS_WIDE {
            return self.simd.run(CopyRows { from: cast_slice(from), to, size, moves });
        }
        for it in moves {
            widen(self.simd, &from[it.from..][..size], &mut to[it.to..][..size]);
        }
    }

    fn scatter(
        &mut self,
        from: &[T::Wide],
        size: usize,
        moves: impl Iterator<Item = Move<T::Wide>>,
        to: &mut [T],
    ) {
        if T::IS_WIDE {
            return self.simd.run(CopyRows { from, to: cast_slice_mut(to), size, moves });
        }
        for it in moves {
            self.stage.write(&mut to[it.to..][..size], |out| {
                zip(out, &from[it.from..]).for_each(|(out, &sum)| *out = sum * it.factor);
            });
        }
    }
}

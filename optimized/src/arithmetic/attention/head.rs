//! Attention over one key head of one row, a panel of queries at a time.
//!
//! Each lane of a panel is a *slot*: one head of one query. Only the queries need transposing:
//!
//! ```text
//! scores [keys, slots]  =  k [keys, d]              times  queries [d, slots]
//! results   [slots, e]  =  weights [keys, slots]^T  times  v [keys, e]
//! ```

use std::iter::zip;

use super::panel::{Keys, Panel};
use super::reader::HeadReader;
use super::row::{Row, Sharing};
use crate::arithmetic::factors::Factors;
use crate::arithmetic::job::runs;
use crate::arithmetic::number::{Float, Stored};
use crate::arithmetic::passes::copy::{CopyRows, Move};
use crate::arithmetic::passes::tile::TILE_ROWS;
use crate::arithmetic::room::Room;
use crate::kernels::Kernels;
use crate::simd::{Fetcher, LEAD_BYTES, Supported};

/// What one thread needs, from one head to the next.
pub struct Workspace<T: Stored> {
    sharing: Sharing,
    simd: Supported,
    /// Those of the scores. The weights have all the bits of a wide number.
    factors: Factors,
    keys: HeadReader<T>,
    values: HeadReader<T>,
    queries: Room<T::Wide>,
    /// For each slot of a panel, the vector of `q` that it reads and of `out` that it writes.
    places: Vec<usize>,
    panel: Panel<T::Wide>,
    /// One for each tensor. They take turns at the two products of a head.
    fetchers: [Fetcher; 4],
    turn: usize,
}

impl<T: Stored<Wide: Float>> Workspace<T> {
    pub fn new(kernels: &Kernels, sharing: Sharing, scale: f64) -> Self {
        let Sharing { key_heads, group, key_size, value_size } = sharing;
        let (simd, factors) = (kernels.simd, Factors::quickest::<T>(kernels.simd));
        let panel = Panel::new(kernels, factors, group, scale);
        let keys = HeadReader::new(factors, key_heads, key_size, factors.steps(key_size));
        let value_room = value_size.next_multiple_of(panel.lanes());
        let values = HeadReader::new(Factors::Wide(simd), key_heads, value_size, value_room);
        let (queries, places) = Default::default();
        Self {
            sharing,
            simd,
            factors,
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

    pub fn attend(&mut self, row: Row<T>) {
        let Sharing { key_heads, group, key_size, value_size } = self.sharing;
        for head in 0..key_heads {
            self.attend_head(Row {
                q: &row.q[head * group * key_size..],
                k: &row.k[head * key_size..],
                v: &row.v[head * value_size..],
                out: &mut row.out[head * group * value_size..],
                ..row
            });
        }
    }

    /// Each slice starts at this key head's first element, and holds the other heads in between.
    fn attend_head(&mut self, head: Row<T>) {
        let Sharing { key_heads, group, key_size, value_size } = self.sharing;
        // The passes take whole vectors. What they find in the spare cells reaches no result.
        let (lanes, key_steps) = (self.panel.lanes(), self.factors.steps(key_size));
        let [key_room, value_room] = [key_steps, value_size].map(|it| it.next_multiple_of(lanes));

        let seen = head.sight.keys_of(0..head.queries);
        let k = self.keys.read(head.k, seen.clone());
        let v = self.values.read(head.v, seen.clone());
        let keys = Keys { k, v, key_steps, value_room, first: seen.start, sight: head.sight };

        self.turn = (self.turn + 1) % self.fetchers.len();
        let (width, mut place, mut in_group) = (self.panel.width(seen.len()), 0, 0);
        // The panel that is not full goes first, where a causal mask leaves it the fewest keys.
        let (count, spare) = (head.queries * group, head.queries * group % width);
        for slots in runs(0..spare, width).chain(runs(spare..count, width)) {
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
            self.factors.gather(head.q, key_size, self.places.iter().copied(), queries, key_room);
            let fetchers = self.fetchers.get_disjoint_mut([self.turn, self.turn ^ 2]);
            let (sums, reciprocals) =
                self.panel.attend(&keys, slots, queries, fetchers.expect("two of four"));
            let moves =
                zip(&self.places, reciprocals).enumerate().map(|(slot, (place, &factor))| Move {
                    from: slot * value_room,
                    to: place * value_size,
                    factor,
                });
            self.simd.run(CopyRows { from: sums, to: head.out, size: value_size, moves });
        }
    }
}

//! Moving lanes. Each way of doing so is a rule on the bits of their index.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use crate::tile::lanes::{Lane, Tile, with_values};

/// A run of fewer values is not worth a loop of its own.
pub const SHORTEST_RUN_BITS: usize = 3;
/// Where there are no runs, the places of this many bits' worth of values are tabulated.
const TABLE_BITS: usize = 6;

/// For each bit of an index, from the lowest, how far it moves among the values of a tile.
pub type Steps = SmallVec<[u32; 20]>;

impl Tile {
    /// Its steps for these bits. One along which it does not vary has a step of 0.
    pub fn steps(&self, bits: u32) -> Steps {
        set_bits(bits).map(|bit| self.step(bit)).collect()
    }

    /// With a value for each setting of `bits`, which include its own.
    pub fn expand(&self, bits: u32) -> Cow<'_, Self> {
        if bits == self.varies {
            Cow::Borrowed(self)
        } else {
            Cow::Owned(self.gather(bits, 0, &self.steps(bits)))
        }
    }

    /// The lanes whose index agrees with `index` on `bits`. It no longer varies along those.
    pub fn fix(&self, bits: u32, index: u32) -> Self {
        if self.varies & bits == 0 {
            return self.clone();
        }
        let varies = self.varies & !bits;
        self.gather(varies, self.steps(bits & index).iter().sum(), &self.steps(varies))
    }

    /// With each bit of its index in another place. No two may get the same.
    pub fn move_bits(&self, place_of: impl Fn(u32) -> u32) -> Self {
        let mut moves: SmallVec<[_; 20]> =
            set_bits(self.varies).map(|bit| (place_of(bit), self.step(bit))).collect();
        let varies = moves.iter().fold(0, |mask, (place, _)| mask | 1 << place);
        if moves.is_sorted() {
            return Self { varies, values: self.values.clone() };
        }
        moves.sort_unstable();
        self.gather(varies, 0, &moves.iter().map(|&(_, step)| step).collect::<Steps>())
    }

    /// Without a run of bits, along which it does not vary.
    pub fn remove_bits(&self, shift: u32, count: u32) -> Self {
        self.move_bits(|bit| if bit < shift { bit } else { bit - count })
    }

    fn step(&self, bit: u32) -> u32 {
        (self.varies >> bit & 1) << (self.varies % (1 << bit)).count_ones()
    }

    fn gather(&self, varies: u32, start: u32, steps: &[u32]) -> Self {
        with_values!(self, values => {
            Self::build(varies, |gathered| gather(&values[start as usize..], steps, gathered))
        })
    }
}

/// The place of each index, in order.
pub fn places(steps: &[u32]) -> SmallVec<[u32; 64]> {
    let mut places = smallvec![0; 1 << steps.len()];
    for (bit, step) in steps.iter().enumerate() {
        let (clear, set) = places.split_at_mut(1 << bit);
        set.iter_mut().zip(clear).for_each(|(set, clear)| *set = *clear + step);
    }
    places
}

/// How many of the lowest bits move by `step` values for each lane.
pub fn run_bits(steps: &[u32], step: u32) -> usize {
    (0..).zip(steps).take_while(|&(bit, &own)| own == step << bit).count()
}

pub fn set_bits(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

fn gather<T: Lane>(values: &[T], steps: &[u32], gathered: &mut [T]) {
    let step = steps.first().copied().unwrap_or(0);
    let run = run_bits(steps, step);
    let has_runs = run >= SHORTEST_RUN_BITS.min(steps.len());
    let (inner, outer) = steps.split_at(if has_runs { run } else { TABLE_BITS.min(steps.len()) });
    let table = if has_runs { SmallVec::new() } else { places(inner) };
    for (chunk, &start) in gathered.chunks_exact_mut(1 << inner.len()).zip(&places(outer)) {
        let values = &values[start as usize..];
        match step as usize {
            _ if !has_runs => {
                chunk.iter_mut().zip(&table).for_each(|(it, &place)| *it = values[place as usize])
            }
            0 => chunk.fill(values[0]),
            1 => chunk.copy_from_slice(&values[..chunk.len()]),
            step => (0..).zip(chunk).for_each(|(at, it)| *it = values[at * step]),
        }
    }
}

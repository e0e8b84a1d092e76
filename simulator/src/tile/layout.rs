//! Moving lanes. Each way of doing so is a rule on the bits of their index.

use std::borrow::Cow;

use multiversion::multiversion;

use crate::ir::types::MOST_BITS;
use crate::tile::lanes::{Lane, Tile, with_values};

/// A run of fewer values is not worth a loop of its own.
pub const SHORTEST_RUN_BITS: usize = 3;
/// Where there are no runs, the places of this many bits' worth of values are tabulated.
const TABLE_BITS: usize = 5;

/// For each bit of an index, from the lowest, how far it moves among the values of a tile.
#[derive(Default)]
pub struct Steps {
    all: [u32; MOST_BITS as usize],
    count: usize,
}

impl Tile {
    /// Its steps for these bits. One along which it does not vary has a step of 0.
    #[inline]
    pub fn steps(&self, bits: u32) -> Steps {
        let (mut steps, mut step) = (Steps::default(), 1);
        for bit in set_bits(bits | self.varies) {
            let varies = self.varies >> bit & 1;
            if bits >> bit & 1 == 1 {
                steps.push(step * varies);
            }
            step <<= varies;
        }
        steps
    }

    /// With a value for each setting of `bits`, which include its own.
    #[inline]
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
        let (mut varies, mut is_in_order, mut step_at) = (0, true, [0; MOST_BITS as usize]);
        for (rank, place) in set_bits(self.varies).map(place_of).enumerate() {
            is_in_order &= varies >> place == 0;
            varies |= 1 << place;
            step_at[place as usize] = 1 << rank;
        }
        if is_in_order {
            return Self { varies, values: self.values.clone() };
        }
        let mut steps = Steps::default();
        set_bits(varies).for_each(|place| steps.push(step_at[place as usize]));
        self.gather(varies, 0, &steps)
    }

    /// Without a run of bits, along which it does not vary.
    pub fn remove_bits(&self, shift: u32, count: u32) -> Self {
        self.move_bits(|bit| if bit < shift { bit } else { bit - count })
    }

    fn gather(&self, varies: u32, start: u32, steps: &[u32]) -> Self {
        with_values!(self, values => {
            Self::build(varies, |gathered| gather(&values[start as usize..], steps, gathered))
        })
    }
}

impl Steps {
    fn push(&mut self, step: u32) {
        self.all[self.count] = step;
        self.count += 1;
    }
}

impl std::ops::Deref for Steps {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.all[..self.count]
    }
}

/// The place of each index, in order and for ever. Counting up clears a run of low bits, and sets
/// the one above.
#[inline(always)]
pub fn places(steps: &[u32]) -> impl Iterator<Item = usize> {
    let (mut changes, mut below) = ([0; 33], 0);
    for (change, &step) in changes.iter_mut().zip(steps) {
        *change = step.wrapping_sub(below);
        below += step;
    }
    (0_u32..).scan(0_u32, move |place, index| {
        let next = place.wrapping_add(changes[index.trailing_ones() as usize]);
        Some(std::mem::replace(place, next) as usize)
    })
}

/// How many of the lowest bits move evenly, by the first one's step for each lane.
#[inline]
pub fn run_bits(steps: &[u32]) -> usize {
    (0..).zip(steps).take_while(|&(bit, &own)| own == steps[0] << bit).count()
}

pub fn set_bits(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn gather<T: Lane>(values: &[T], steps: &[u32], gathered: &mut [T]) {
    let run = run_bits(steps);
    if run < SHORTEST_RUN_BITS.min(steps.len()) {
        let (inner, outer) = steps.split_at(TABLE_BITS.min(steps.len()));
        let mut table = [0; 1 << TABLE_BITS];
        table.iter_mut().zip(places(inner)).for_each(|(entry, place)| *entry = place);
        for (chunk, start) in gathered.chunks_exact_mut(1 << inner.len()).zip(places(outer)) {
            chunk.iter_mut().zip(&table).for_each(|(it, place)| *it = values[start + place]);
        }
        return;
    }
    for (chunk, start) in gathered.chunks_exact_mut(1 << run).zip(places(&steps[run..])) {
        let values = &values[start..];
        match steps.first().map_or(0, |&step| step as usize) {
            0 => chunk.fill(values[0]),
            1 => chunk.copy_from_slice(&values[..chunk.len()]),
            step => (0..).zip(chunk).for_each(|(at, it)| *it = values[at * step]),
        }
    }
}

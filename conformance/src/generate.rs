//! The one source of random inputs, for the command line, proptest and libFuzzer alike.
//!
//! A few bytes decide an input's structure; its bulk comes from a seed among them.

mod nest;
mod partition;
mod ragged;
mod shape;
mod sizes;
mod values;
mod variant;

use std::ops::RangeInclusive;

use arbitrary::Unstructured;
use jagcheck_types::IndexType;

pub use self::nest::all_small_nests;
pub use self::partition::PaddingOptions;
pub use self::ragged::{Ragged, all_corruptions};
pub use self::shape::all_small_shapes;
pub use self::values::all_special_values;
pub use self::variant::all_small_variants;
use crate::case::Setup;
use crate::memory::Placement;
use crate::{Capabilities, Column};

/// The most pieces, samples or other things that each cost an allocation. No kernel works on
/// these in blocks, so more would only be slower.
pub const MAX_OBJECTS: usize = 2049;

/// What the plan of a run asks of one generated case.
#[derive(Clone, Copy, Default)]
pub enum Aim<'a> {
    #[default]
    Anything,
    /// Anything with no long size.
    Small,
    /// A valid input with one size at a boundary.
    Boundary(Stretch),
    /// Some rows of real data.
    Batch(&'a Column),
    /// A valid input with all of the data.
    Whole(&'a Column),
}

/// One size of an input that is long while the rest stay short, which keeps cases quick.
#[derive(Clone, Copy)]
pub struct Stretch {
    /// Which of the op's sizes.
    pub place: usize,
    pub size: usize,
}

impl Stretch {
    /// Each place at each size.
    pub fn all(places: usize, sizes: impl Iterator<Item = usize>) -> impl Iterator<Item = Self> {
        sizes.flat_map(move |size| (0..places).map(move |place| Self { place, size }))
    }
}

/// Choices, read from bytes. When they run out, every choice is the first and simplest.
pub struct Source<'a> {
    bytes: Unstructured<'a>,
    aim: Aim<'a>,
    stretch: Option<Stretch>,
    /// Choices stay within these where that is easy, so that few cases have to be drawn again.
    pub capabilities: &'a Capabilities,
}

impl<'a> Source<'a> {
    pub fn new(bytes: &'a [u8], aim: Aim<'a>, capabilities: &'a Capabilities) -> Self {
        Self { bytes: Unstructured::new(bytes), aim, stretch: None, capabilities }
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        let first = *range.start();
        self.bytes.int_in_range(range).unwrap_or(first)
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.within(0..=count.saturating_sub(1))
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// Positions at either end are where mistakes gather.
    pub fn position(&mut self, length: usize) -> usize {
        match self.below(4) {
            0 => 0,
            1 => length.saturating_sub(1),
            _ => self.below(length),
        }
    }

    pub fn bulk(&mut self) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.bytes.arbitrary::<u32>().unwrap_or(0).into())
    }

    /// Decides whether one of an op's `places` is to be long. Call it before drawing any size.
    pub fn stretch(&mut self, places: usize) {
        let aim = self.aim;
        self.stretch = match aim {
            Aim::Boundary(stretch) => Some(stretch),
            Aim::Anything if self.one_in(3) => {
                let size = match self.below(32) {
                    0..20 => self.within(5..=72),
                    20..26 => (1 << self.within(3..=8)) + self.below(3) - 1,
                    26..31 => self.within(73..=300),
                    _ => self.within(301..=2200),
                };
                Some(Stretch { place: self.below(places), size })
            }
            _ => None,
        };
    }

    /// The long size, if it is at `place`.
    pub fn stretched(&self, place: usize) -> Option<usize> {
        self.stretch.filter(|stretch| stretch.place == place).map(|stretch| stretch.size)
    }

    /// Whether the input is already so long that its other sizes have to be minimal.
    pub fn is_crowded(&self) -> bool {
        self.stretch.is_some_and(|stretch| stretch.size > 600) || self.column().is_some()
    }

    /// A size up to `most`, seldom 0; beside a long size never, so that it is not wasted.
    pub fn short(&mut self, most: usize) -> usize {
        if self.stretch.is_none() && self.one_in(10) {
            return 0;
        }
        // The first choice is 2, the least at which an axis can be confused with another.
        let most = if self.is_crowded() { most.min(2) } else { most };
        1 + self.within(1..=most) % most
    }

    pub fn size(&mut self, place: usize, most: usize) -> usize {
        self.stretched(place).unwrap_or_else(|| self.short(most))
    }

    /// Which of `count` flaws to give the input, if any.
    pub fn flaw(&mut self, count: usize) -> Option<usize> {
        (self.may_stray() && !self.capabilities.valid_only && self.one_in(4))
            .then(|| self.below(count))
    }

    /// Whether the input may be invalid, or cut down from what was aimed at.
    pub fn may_stray(&self) -> bool {
        matches!(self.aim, Aim::Anything | Aim::Small | Aim::Batch(_))
    }

    pub fn is_whole_column(&self) -> bool {
        matches!(self.aim, Aim::Whole(_))
    }

    fn column(&self) -> Option<&'a Column> {
        if let Aim::Batch(column) | Aim::Whole(column) = self.aim { Some(column) } else { None }
    }

    /// `axis`, counted from either end.
    pub fn spelled(&mut self, axis: usize, rank: usize) -> i64 {
        axis as i64 - if self.one_in(2) { rank as i64 } else { 0 }
    }

    /// An axis counted from either end, which is sometimes out of range.
    pub fn axis(&mut self, rank: usize) -> i64 {
        let axis = self.position(rank);
        if self.one_in(6) { self.bad_axis(rank) } else { self.spelled(axis, rank) }
    }

    pub fn bad_axis(&mut self, rank: usize) -> i64 {
        let rank = rank as i64;
        self.pick(&[rank, -rank - 1, rank + 1, 1 << 32, i64::MAX, i64::MIN])
    }

    pub fn index_type(&mut self) -> IndexType {
        self.pick(&self.capabilities.index_dtypes)
    }

    pub fn setup(&mut self) -> Setup {
        if !self.capabilities.has_setup {
            return Setup::default();
        }
        let placement = match self.below(5) {
            0 => Placement::Allocated,
            1 => Placement::GuardAfter,
            2 => Placement::GuardBefore,
            _ => Placement::Misaligned(self.within(1..=63) as u8),
        };
        let mut setup = Setup { placement, ..Setup::default() };
        if self.one_in(8) {
            setup.bytes_per_thread = self.pick(&[1, 1, 16, 200]);
            setup.threads = self.within(2..=5) as u8;
        }
        Setup { wide_offsets: self.one_in(3), ..setup }
    }
}

/// One below, at and one above each power of two up to 2^16.
pub fn boundary_sizes() -> impl Iterator<Item = usize> {
    (2..=16).flat_map(|power| (1 << power) - 1..=(1 << power) + 1)
}

/// Every list of `items` with one of these lengths, shorter ones first.
pub fn all_lists<T: Clone>(items: &[T], lengths: RangeInclusive<usize>) -> Vec<Vec<T>> {
    let of_length = |length: usize| {
        (0..items.len().pow(length as u32)).map(move |number| {
            let digits = crate::tensors::unravel(number, &vec![items.len(); length]);
            digits.into_iter().map(|digit| items[digit].clone()).collect()
        })
    };
    lengths.flat_map(of_length).collect()
}

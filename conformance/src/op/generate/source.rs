//! Choices, and the sizes, axes and row lengths that every kind of input is made of.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;
use jagcheck_types::IndexType;

use crate::model::capabilities::{Capabilities, Cost};
use crate::model::case::{Placement, Setup};
use crate::op::ragged::Ragged;

/// The most pieces, samples or other things that each cost an allocation. No kernel works on
/// these in blocks, so more would only be slower.
pub const MAX_OBJECTS: usize = 2049;

/// Enough for every choice that a generator makes.
pub const RANDOM_BYTES: usize = 384;

/// What the plan of a run asks of one generated case.
#[derive(Clone, Copy, Debug, Default)]
pub enum Aim<'a> {
    #[default]
    Anything,
    /// Anything with no long size.
    Small,
    /// A valid input with one size at a boundary.
    Boundary(LongSize),
    /// Some rows of real data.
    Batch(&'a Ragged),
    /// A valid input with all of the data.
    Whole(&'a Ragged),
}

/// What the plan of a run asks of the values of one case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Values {
    #[default]
    Any,
    /// Every row is to be judged, so none is given NaN or an overflow on purpose.
    Sound,
    /// Sound, and such that no result can do without the last item of its row. In a long row of
    /// other values, the loss of one item is within the bound.
    LastItemCounts,
    /// Independent normal numbers, on which errors are held to the noise of rounding.
    Random,
    /// Sound, and such that a product or a sum on the way leaves float16.
    Large,
    /// Sound, with one item so far above the rest that a sum in 16 bits loses the same part of each.
    Swamped,
}

/// One size of an input that is long while the rest stay short, which keeps cases quick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LongSize {
    /// Which of the op's sizes.
    pub place: usize,
    pub size: usize,
}

impl LongSize {
    /// Each place at each size.
    pub fn all(places: usize, sizes: impl Iterator<Item = usize>) -> impl Iterator<Item = Self> {
        sizes.flat_map(move |size| (0..places).map(move |place| Self { place, size }))
    }
}

/// Draws the parts of an input.
///
/// Each choice is read from bytes, which come from a seed or from a fuzzer. When they run out,
/// every choice is the first and simplest.
#[derive(Debug)]
pub struct Source<'a> {
    pub(super) bytes: Unstructured<'a>,
    pub(super) aim: Aim<'a>,
    pub(super) long_size: Option<LongSize>,
    /// How many cases the run has drawn before this one, for an op that plans its own sizes.
    pub(crate) turn: Option<u64>,
    pub(crate) values: Values,
    /// Choices stay within these where that is easy, so that few cases have to be drawn again.
    pub(crate) capabilities: &'a Capabilities,
}

impl<'a> Source<'a> {
    pub(crate) fn new(bytes: &'a [u8], aim: Aim<'a>, capabilities: &'a Capabilities) -> Self {
        Self {
            bytes: Unstructured::new(bytes),
            aim,
            long_size: None,
            turn: None,
            values: Values::Any,
            capabilities,
        }
    }

    /// Draws one part from bytes of its own, so that any number of parts can be drawn.
    pub(crate) fn apart<T>(&mut self, draw: impl FnOnce(&mut Source) -> T) -> T {
        let mut bytes = [0; RANDOM_BYTES];
        self.bulk().fill(&mut bytes);
        let part = Source::new(&bytes, self.aim, self.capabilities);
        draw(&mut Source { values: self.values, ..part })
    }

    /// What the target takes. An input outside it is drawn again.
    pub fn capabilities(&self) -> &'a Capabilities {
        self.capabilities
    }

    /// How many of the bytes are still unread.
    pub(crate) fn unread(&self) -> usize {
        self.bytes.len()
    }

    /// A number in `range`.
    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        let first = *range.start();
        self.bytes.int_in_range(range).unwrap_or(first)
    }

    /// A number below `count`, or 0 if there is none.
    pub fn below(&mut self, count: usize) -> usize {
        self.within(0..=count.saturating_sub(1))
    }

    /// True about once in `count` times.
    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    /// One of `options`, of which the first is the simplest.
    ///
    /// # Panics
    /// If there is none.
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// A position among `length` items, or 0 if there is none. It is often at an end, where
    /// mistakes gather.
    pub fn position(&mut self, length: usize) -> usize {
        match self.below(4) {
            0 => 0,
            1 => length.saturating_sub(1),
            _ => self.below(length),
        }
    }

    pub(crate) fn bulk(&mut self) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.bytes.arbitrary::<u32>().unwrap_or(0).into())
    }

    /// Decides whether one of an op's `places` is to be long. Call it before drawing any size.
    pub(crate) fn choose_long_size(&mut self, places: usize) {
        let aim = self.aim;
        self.long_size = match aim {
            _ if places == 0 || self.capabilities.cost == Cost::Slow => None,
            Aim::Boundary(long) => Some(long),
            Aim::Anything if self.one_in(3) => {
                let size = match self.below(32) {
                    0..20 => self.within(5..=72),
                    20..26 => (1 << self.within(3..=8)) + self.below(3) - 1,
                    26..31 => self.within(73..=300),
                    _ => self.within(301..=2200),
                };
                Some(LongSize { place: self.below(places), size })
            }
            _ => None,
        };
    }

    pub(crate) fn long_size(&self) -> Option<LongSize> {
        self.long_size
    }

    /// The long size, if it is at `place`.
    pub(crate) fn long_size_at(&self, place: usize) -> Option<usize> {
        self.long_size.filter(|long| long.place == place).map(|long| long.size)
    }

    /// Whether the input is already so long that its other sizes have to be minimal.
    pub(crate) fn is_crowded(&self) -> bool {
        self.long_size.is_some_and(|long| long.size > 600) || self.column().is_some()
    }

    /// A size up to `most`, seldom 0; beside a long size never, so that it is not wasted.
    pub fn short(&mut self, most: usize) -> usize {
        if self.long_size.is_none() && self.one_in(10) {
            return 0;
        }
        // The first choice is 2, the least at which an axis can be confused with another.
        let most = if self.is_crowded() { most.min(2) } else { most };
        1 + self.within(1..=most) % most
    }

    /// The size numbered `place` among the op's [long sizes](crate::kit::Profile::long_sizes):
    /// long if the harness has chosen it, and otherwise [short](Self::short).
    pub fn size(&mut self, place: usize, most: usize) -> usize {
        self.long_size_at(place).unwrap_or_else(|| self.short(most))
    }

    /// Which of `count` flaws to give the input, about one time in four. It is always `None` for
    /// a target that takes only valid input.
    pub fn flaw(&mut self, count: usize) -> Option<usize> {
        (self.may_stray() && !self.capabilities.valid_only && self.one_in(4))
            .then(|| self.below(count))
    }

    /// Whether the input may be invalid, or cut down from what was aimed at.
    pub(crate) fn may_stray(&self) -> bool {
        matches!(self.aim, Aim::Anything | Aim::Small | Aim::Batch(_))
    }

    pub(crate) fn last_item_counts(&self) -> bool {
        self.values == Values::LastItemCounts
    }

    /// Whether no size may be long.
    pub(crate) fn is_small(&self) -> bool {
        matches!(self.aim, Aim::Small)
    }

    pub(crate) fn is_whole_column(&self) -> bool {
        matches!(self.aim, Aim::Whole(_))
    }

    pub(crate) fn column(&self) -> Option<&'a Ragged> {
        if let Aim::Batch(column) | Aim::Whole(column) = self.aim { Some(column) } else { None }
    }

    /// `axis`, counted from either end.
    pub(crate) fn spelled(&mut self, axis: usize, rank: usize) -> i64 {
        axis as i64 - if self.one_in(2) { rank as i64 } else { 0 }
    }

    /// An axis counted from either end, which is sometimes out of range.
    pub(crate) fn axis(&mut self, rank: usize) -> i64 {
        let axis = self.position(rank);
        if self.one_in(6) { self.bad_axis(rank) } else { self.spelled(axis, rank) }
    }

    pub(crate) fn bad_axis(&mut self, rank: usize) -> i64 {
        let rank = rank as i64;
        self.pick(&[rank, -rank - 1, rank + 1, 1 << 32, i64::MAX, i64::MIN])
    }

    /// A width of indices that the target takes.
    pub fn index_type(&mut self) -> IndexType {
        self.pick(&self.capabilities.index_dtypes)
    }

    pub(crate) fn setup(&mut self) -> Setup {
        if !self.capabilities.has_setup {
            return Setup::default();
        }
        if self.capabilities.cost == Cost::Slow {
            let placement =
                if self.one_in(5) { Placement::GuardBefore } else { Placement::Allocated };
            return Setup { placement, ..Setup::default() };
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

/// Kernels work in blocks of these sizes. The first are listed twice, since they are affordable
/// together.
const BLOCKS: [usize; 11] = [16, 32, 64, 16, 32, 64, 128, 192, 256, 512, 1024];

impl Source<'_> {
    /// One below, at or one above the size of a block, and not above `most`, which is at least 17.
    pub(crate) fn block_edge(&mut self, most: usize) -> usize {
        let blocks: Vec<_> = BLOCKS.into_iter().filter(|&block| block < most).collect();
        self.pick(&blocks) + self.pick(&[1, 0, 2]) - 1
    }

    /// Enough for one of these blocks, and some or all of a second.
    pub(crate) fn past_a_block(&mut self, blocks: &[usize]) -> usize {
        let block = self.pick(blocks);
        block + self.within(1..=block + 1)
    }

    /// The lengths of rows, of which one is the `longest` and the rest are at most `typical`.
    pub(crate) fn row_lengths(
        &mut self,
        rows: usize,
        longest: usize,
        typical: usize,
    ) -> Vec<usize> {
        let (style, mut bulk, typical) = (self.below(8), self.bulk(), typical.min(longest));
        let length = |_| match style {
            0 | 1 => bulk.usize(1..=typical),
            2 => typical,
            3 => typical - bulk.usize(..typical.min(3)),
            4 | 5 => bulk.usize(0..=typical),
            6 if bulk.bool() => bulk.usize(1..=typical),
            6 => 0,
            _ if bulk.u8(..4) == 0 => 0,
            _ => typical,
        };
        let mut lengths: Vec<_> = (0..rows).map(length).collect();
        if rows == 0 || (self.may_stray() && self.one_in(64)) {
            return vec![0; rows];
        }
        if self.one_in(4) {
            lengths[self.position(rows)] = 0;
        }
        // The first choice is the last row, which does not start at 0.
        lengths[rows - 1 - self.position(rows)] = longest;
        lengths
    }
}

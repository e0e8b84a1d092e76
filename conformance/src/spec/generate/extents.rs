//! The sizes of a case of arithmetic. Several can be at the edge of a block at once, as long as the
//! work stays within a budget.

use crate::spec::generate::source::Source;

/// Kernels work in blocks of these sizes. The first are listed twice, since they are affordable
/// together.
const BLOCKS: [usize; 11] = [16, 32, 64, 16, 32, 64, 128, 192, 256, 512, 1024];

/// One size of a case.
#[derive(Clone, Copy)]
pub struct Extent {
    /// The most that it is when short.
    pub short: usize,
    /// The most that it is for any target, and for one that takes corner cases.
    pub most: [usize; 2],
    /// Whether 0 is a corner case of it. The length of a row is not, and gets its zeros later.
    pub can_be_zero: bool,
    /// Whether a kernel carries a result from block to block along it.
    pub is_summed: bool,
}

impl Extent {
    pub const ROWS: Self =
        Self { short: 4, most: [1025, 65_537], can_be_zero: true, is_summed: false };
    pub const LENGTH: Self =
        Self { short: 6, most: [4097, 65_537], can_be_zero: false, is_summed: false };
    pub const INNER: Self = Self { short: 3, most: [1025, 4097], ..Self::ROWS };

    pub const fn summed(self) -> Self {
        Self { is_summed: true, ..self }
    }
}

impl Source<'_> {
    /// A size for each extent, numbered as the op's long sizes are. `work` is about how many terms
    /// the reference would add up.
    pub(crate) fn extents<const N: usize>(
        &mut self,
        extents: [Extent; N],
        work: impl Fn([usize; N]) -> usize,
    ) -> [usize; N] {
        let budget = self.budget();
        let has_corners = self.capabilities.corner_cases;
        let most = extents.map(|it| it.most[usize::from(has_corners)]);
        // The first choice is 2, the least at which an axis can be confused with another.
        let mut sizes = extents.map(|it| 1 + self.within(1..=it.short) % it.short);

        let aimed = (0..N).find_map(|place| Some((place, self.long_size_at(place)?)));
        let summed: Vec<_> = (0..N).filter(|&place| extents[place].is_summed).collect();
        let aimed = aimed.or_else(|| {
            let is_deep = !summed.is_empty() && !self.is_small() && self.one_in(8);
            is_deep.then(|| (self.pick(&summed), self.past_a_block(&[64, 128, 256, 512, 1024])))
        });
        if let Some((place, size)) = aimed {
            sizes[place] = if size <= most[place] { size } else { self.block_edge(most[place]) };
            for other in (0..N).rev().filter(|&other| other != place) {
                if work(sizes) > 2 * budget {
                    sizes[other] = sizes[other].min(2);
                }
            }
        }
        if self.is_small() {
            return sizes;
        }
        for _ in 0..self.pick(&[0, 0, 1, 2, 3, 5]) {
            let (place, mut larger) = (self.below(N), sizes);
            larger[place] = sizes[place].max(match self.below(4) {
                0 => self.within(5..=40),
                _ => self.block_edge(most[place]),
            });
            if work(larger) <= budget {
                sizes = larger;
            }
        }
        if has_corners && aimed.is_none() && self.one_in(12) {
            let place = self.below(N);
            sizes[place] *= usize::from(!extents[place].can_be_zero);
        }
        sizes
    }

    /// Most cases are cheap, so that a few can be large on every axis.
    fn budget(&mut self) -> usize {
        match self.below(64) {
            0..48 => 1 << 12,
            48..61 => 1 << 15,
            61..63 => 1 << 17,
            _ => 1 << 19,
        }
    }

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

/// The items in rows that [`Source::row_lengths`] draws, at most.
pub fn items(rows: usize, longest: usize, typical: usize) -> usize {
    longest.saturating_add(rows.saturating_sub(1).saturating_mul(typical.min(longest)))
}

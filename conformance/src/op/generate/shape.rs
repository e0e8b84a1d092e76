//! Partial shapes, and the sizes of SplitV's pieces.

use jagcheck_types::{Dim, Shape};

use crate::op::generate::source::Source;
use crate::op::laws::all_lists;

/// Sizes where narrower arithmetic, or a detour through floats, goes wrong.
const LARGE_SIZES: [u64; 8] = [
    1 << 16,
    (1 << 31) - 1,
    1 << 31,
    1 << 32,
    (1 << 32) + 1,
    (1 << 53) + 1,
    1 << 62,
    i64::MAX as u64,
];

impl Source<'_> {
    pub(crate) fn dim(&mut self) -> Dim {
        match self.below(16) {
            0..8 => Dim::Known(self.pick(&[1, 2, 3, 0, 1, 2, 5, 12])),
            8..11 => Dim::Unknown,
            // "#0" looks like a name that the harness would make up.
            11..15 => self.pick(&["n", "m", "n", "batch", "#0"]).into(),
            _ => Dim::Known(self.pick(&LARGE_SIZES)),
        }
    }

    /// A partial shape, whose sizes may be unknown, named or vast.
    pub fn shape(&mut self) -> Shape {
        match self.below(16) {
            14 => Shape::UNKNOWN,
            15 => (0..self.within(6..=18)).map(|_| self.dim()).collect(),
            rank => (0..rank % 5).map(|_| self.dim()).collect(),
        }
    }

    /// A shape that mostly agrees with `other`: unrelated ones would nearly always conflict.
    pub(crate) fn shape_like(&mut self, other: &Shape) -> Shape {
        let Some(dims) = other.dims().filter(|_| !self.one_in(6)) else { return self.shape() };
        let skipped = if self.one_in(6) { self.below(dims.len() + 1) } else { 0 };
        let similar = dims[skipped..].iter().map(|dim| match (self.below(12), dim) {
            (0..6, _) => dim.clone(),
            (6 | 7, _) => Dim::Unknown,
            (8, Dim::Known(size)) => Dim::Known(size ^ self.pick(&[1, 1 << 32])),
            _ => self.dim(),
        });
        similar.collect()
    }

    /// A shape that `sizes` fit.
    pub(crate) fn shape_over(&mut self, sizes: &[u64]) -> Shape {
        let blurred = sizes.iter().map(|&size| match self.below(6) {
            0..3 => Dim::Known(size),
            3 | 4 => Dim::Unknown,
            _ => format!("n{size}").as_str().into(),
        });
        let shape = blurred.collect();
        if self.one_in(8) { Shape::UNKNOWN } else { shape }
    }

    /// A size for inference alone, which no tensor has to hold.
    pub(crate) fn static_size(&mut self) -> u64 {
        if self.one_in(10) { self.pick(&LARGE_SIZES) } else { self.below(13) as u64 }
    }
}

/// Unknown rank, and every shape up to rank 2 over 0, 1, 2, an anonymous and a named unknown.
pub fn all_small_shapes() -> Vec<Shape> {
    let dims = [Dim::Known(0), Dim::Known(1), Dim::Known(2), Dim::Unknown, "n".into()];
    all_lists(&dims, 0..=2).into_iter().map(Shape::from_iter).chain([Shape::UNKNOWN]).collect()
}

impl Source<'_> {
    /// `count` sizes that add up to `total`, one of them perhaps written as the rest.
    pub(crate) fn cut(&mut self, total: u64, count: usize) -> Vec<i64> {
        let (style, mut bulk) = (self.below(6), self.bulk());
        let boundary = |piece: u64| match style {
            0 => total / count as u64 * piece,
            // One piece takes nearly all, so that a long axis gives a long piece.
            1 => total.min(bulk.u64(..=2)),
            _ => bulk.u64(..=total),
        };
        let mut boundaries: Vec<u64> = (1..count as u64).map(boundary).chain([0, total]).collect();
        boundaries.sort_unstable();
        let mut sizes: Vec<_> = boundaries.windows(2).map(|it| (it[1] - it[0]) as i64).collect();
        if self.one_in(3) {
            sizes[self.position(count)] = -1;
        }
        sizes
    }

    /// Changes one thing in valid sizes, which nearly always makes them invalid.
    pub(crate) fn corrupt_sizes(&mut self, sizes: &mut Vec<i64>) {
        let at = self.position(sizes.len());
        match self.below(9) {
            0 => sizes[at] = sizes[at].saturating_add(1),
            1 => sizes[at] -= 1,
            2 => sizes[at] = self.pick(&[-2, i64::MIN, i64::MAX]),
            3 => sizes.extend([-1, -1]),
            4 => sizes.clear(),
            // These four keep the sum, if it wraps at 64 or 32 bits or takes in negative sizes.
            5 => sizes.extend([i64::MAX, i64::MAX, 2]),
            6 => sizes.extend([1 << 31, 1 << 31]),
            7 => sizes.extend([-2, 2]),
            _ => sizes.extend([-1, 1]),
        }
    }
}

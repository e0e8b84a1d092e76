//! Which innermost ragged rows land on which rows of the dense tensor.
//!
//! Seen as a matrix whose rows are its last ragged axis, the dense tensor is runs of ragged rows
//! with gaps of padding between them. Only the outer levels are needed to find the runs.

use std::ops::Range;

use jagcheck_types::{Side, Sides};
use smallvec::{SmallVec, smallvec};

use crate::partition::{Level, WINDOW_ROWS, WindowBuffer};

/// `count` consecutive rows of a level, from `ragged`, that are the dense rows from `dense`.
#[derive(Clone, Copy)]
pub struct Run {
    pub ragged: usize,
    pub dense: usize,
    pub count: usize,
}

impl Run {
    pub fn ragged_rows(self) -> Range<usize> {
        self.ragged..self.ragged + self.count
    }

    /// The run in pieces that each fit one window of splits.
    pub fn windows(self) -> impl Iterator<Item = Self> {
        (0..self.count).step_by(WINDOW_ROWS).map(move |done| Self {
            ragged: self.ragged + done,
            dense: self.dense + done,
            count: WINDOW_ROWS.min(self.count - done),
        })
    }
}

/// Ascending on both sides.
pub type Runs = SmallVec<[Run; 1]>;

/// The values of one ragged row that its dense row has room for.
#[derive(Clone, Copy)]
pub struct Kept {
    pub first_value: usize,
    pub count: usize,
    pub column: usize,
}

/// How a row of the last ragged axis holds values.
#[derive(Clone, Copy)]
pub struct Fit {
    pub width: usize,
    pub sides: Sides,
}

impl Fit {
    #[inline(always)]
    pub fn keep(self, start: i64, end: i64) -> Kept {
        let (start, end) = (start as usize, end as usize);
        let count = self.width.min(end - start);
        Kept {
            first_value: if self.sides.cut == Side::Left { end - count } else { start },
            count,
            column: if self.sides.pad == Side::Left { self.width - count } else { 0 },
        }
    }
}

pub struct Plan<'a> {
    pub innermost: &'a Level<'a>,
    pub fit: Fit,
    /// The elements in one value: the product of the inner sizes.
    pub cell_elements: usize,
    pub dense_rows: usize,
    runs: Runs,
}

impl<'a> Plan<'a> {
    /// Plans for a `dense` shape with at least one element, which bounds the number of runs.
    pub fn new(levels: &'a [Level<'a>], dense: &[usize], sides: Sides) -> Self {
        Self::with_holes(levels, dense, sides, |_, runs| runs)
    }

    /// `trim(level, runs)` can take out rows, which then count as empty whatever they span.
    pub fn with_holes(
        levels: &'a [Level<'a>],
        dense: &[usize],
        sides: Sides,
        trim: impl Fn(usize, Runs) -> Runs,
    ) -> Self {
        let last_axis = levels.len();
        let count = levels[0].extent.rows.min(dense[0]);
        let mut runs = trim(0, smallvec![Run { ragged: 0, dense: 0, count }]);
        for axis in 1..last_axis {
            runs = trim(axis, descend(&runs, &levels[axis - 1], dense[axis]));
        }
        Self {
            innermost: &levels[last_axis - 1],
            fit: Fit { width: dense[last_axis], sides },
            cell_elements: dense[last_axis + 1..].iter().product(),
            dense_rows: dense[..last_axis].iter().product(),
            runs,
        }
    }

    /// Visits each dense row that has a ragged row on it, in order, until `visit` fails.
    pub fn try_for_each_row<E>(
        &self,
        mut visit: impl FnMut(usize, Kept) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut buffer: WindowBuffer = [0; _];
        self.runs.iter().flat_map(|run| run.windows()).try_for_each(|run| {
            let splits = self.innermost.window(run.ragged_rows(), &mut buffer).windows(2);
            splits
                .zip(run.dense..)
                .try_for_each(|(it, row)| visit(row, self.fit.keep(it[0], it[1])))
        })
    }

    pub fn for_each_row(&self, mut visit: impl FnMut(usize, Kept)) {
        let Ok(()) = self.try_for_each_row(|row, kept| {
            visit(row, kept);
            Ok::<_, std::convert::Infallible>(())
        });
    }

    /// The parts of runs that fall on these dense rows.
    pub fn runs_within(&self, rows: Range<usize>) -> impl Iterator<Item = Run> {
        let first = self.runs.partition_point(|run| run.dense + run.count <= rows.start);
        self.runs[first..].iter().take_while(move |run| run.dense < rows.end).map(move |run| {
            let dense = run.dense.max(rows.start);
            let count = rows.end.min(run.dense + run.count) - dense;
            Run { ragged: run.ragged + (dense - run.dense), dense, count }
        })
    }
}

/// Each row of `level` in `runs` is a run of the rows below, cut to `size`.
fn descend(runs: &[Run], level: &Level, size: usize) -> Runs {
    let mut below = SmallVec::with_capacity(runs.iter().map(|run| run.count).sum());
    let mut buffer: WindowBuffer = [0; _];
    for run in runs.iter().flat_map(|run| run.windows()) {
        let splits = level.window(run.ragged_rows(), &mut buffer);
        below.extend(splits.windows(2).zip(run.dense..).map(|(bounds, dense_row)| Run {
            ragged: bounds[0] as usize,
            dense: dense_row * size,
            count: size.min((bounds[1] - bounds[0]) as usize),
        }));
    }
    below
}

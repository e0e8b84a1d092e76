//! Which innermost ragged rows land on which rows of the dense tensor.
//!
//! Seen as a matrix whose rows are its last ragged axis, the dense tensor is runs of ragged rows
//! with gaps of padding between them. Only the outer levels are needed to find the runs.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::Partitions;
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

pub struct Plan<'a> {
    pub innermost: &'a Level<'a>,
    /// The bytes of one value, inner axes included.
    pub cell_bytes: usize,
    /// The cells in a dense row.
    pub width: usize,
    pub dense_rows: usize,
    /// Ascending on both sides.
    runs: SmallVec<[Run; 1]>,
}

impl<'a> Plan<'a> {
    /// Plans for a `dense` shape with at least one element, which bounds the number of runs.
    pub fn new(partitions: &'a Partitions, dense: &[usize], element_bytes: usize) -> Self {
        let last_axis = partitions.ragged_rank();
        let count = partitions.row_count().min(dense[0]);
        let mut runs: SmallVec<[Run; 1]> = smallvec![Run { ragged: 0, dense: 0, count }];
        for (level, &size) in partitions.levels().iter().zip(&dense[1..last_axis]) {
            runs = descend(&runs, level, size);
        }
        Self {
            innermost: partitions.innermost(),
            cell_bytes: dense[last_axis + 1..].iter().product::<usize>() * element_bytes,
            width: dense[last_axis],
            dense_rows: dense[..last_axis].iter().product(),
            runs,
        }
    }

    pub fn row_bytes(&self) -> usize {
        self.width * self.cell_bytes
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
fn descend(runs: &[Run], level: &Level, size: usize) -> SmallVec<[Run; 1]> {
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

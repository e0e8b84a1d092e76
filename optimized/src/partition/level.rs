//! One validated level. Whatever its type, it serves its boundaries as row splits.

use std::ops::Range;

use jagcheck_types::PartitionType::*;
use jagcheck_types::{Indices, Result};

use super::extent::{Entry, Extent, Ordered};
use super::row_ids;
use super::scan::LargestStep;
use crate::simd::Supported;

/// Kernels take rows in windows this long, so that converted splits stay in the first cache.
pub const WINDOW_ROWS: usize = 256;

pub type WindowBuffer = [i64; WINDOW_ROWS + 1];

#[derive(Clone, Debug)]
pub struct Level<'a> {
    pub extent: Extent,
    given: Indices<'a>,
    /// The running totals of `ROW_LENGTHS`; empty for other types.
    totals: Vec<i64>,
    largest_step: usize,
}

impl Ordered for Level<'_> {
    fn extent(&self) -> &Extent {
        &self.extent
    }

    fn extent_mut(&mut self) -> &mut Extent {
        &mut self.extent
    }

    fn longest_row(&self) -> usize {
        let Extent { entry, rows, items } = self.extent;
        match (entry.kind, self.given) {
            (ValueRowIds, Indices::Int32(ids)) => row_ids::longest_run(ids),
            (ValueRowIds, Indices::Int64(ids)) => row_ids::longest_run(ids),
            _ if rows == 0 => 0,
            // Limits have no step into the first row, and starts none out of the last.
            _ => self.largest_step.max(self.split(1)).max(items - self.split(rows - 1)),
        }
    }
}

impl<'a> Level<'a> {
    /// Checks what can be checked without the level below. With the `largest_step` that a scan of
    /// row splits gave, they are not scanned again.
    pub fn read(
        simd: Supported,
        entry: Entry,
        given: Indices<'a>,
        rows: usize,
        largest_step: Option<usize>,
    ) -> Result<Self> {
        let totals = if entry.kind == RowLengths { wrapping_totals(given) } else { Vec::new() };
        let ascending = if entry.kind == RowLengths { Indices::Int64(&totals) } else { given };
        let largest_step = largest_step.or_else(|| simd.run(LargestStep(ascending)));
        let largest_step = largest_step.ok_or_else(|| entry.disorder(given.iter()))?;
        let ends = [ascending.iter().next(), ascending.iter().next_back()];
        let extent = Extent::new(entry, rows, ends.map(Option::unwrap_or_default))?;
        Ok(Self { extent, given, totals, largest_step })
    }

    /// The first item of `row`, or the number of items if `row` is the number of rows.
    pub fn split(&self, row: usize) -> usize {
        match (self.extent.entry.kind, self.ascending()) {
            (ValueRowIds, Indices::Int32(ids)) => ids.partition_point(|&id| (id as usize) < row),
            (ValueRowIds, Indices::Int64(ids)) => ids.partition_point(|&id| (id as usize) < row),
            _ if row == self.extent.rows => self.extent.items,
            (RowLimits, limits) => row.checked_sub(1).map_or(0, |above| limits.at(above) as usize),
            (_, starts) => starts.at(row) as usize,
        }
    }

    /// The splits around `rows`, of which there are at most [`WINDOW_ROWS`].
    #[inline(always)]
    pub fn window<'w>(&'w self, rows: Range<usize>, buffer: &'w mut WindowBuffer) -> &'w [i64] {
        let window = &mut buffer[..=rows.len()];
        if self.extent.entry.kind == ValueRowIds {
            let items = self.split(rows.start)..self.split(rows.end);
            match self.given {
                Indices::Int32(ids) => row_ids::splits(ids, items, rows.start, window),
                Indices::Int64(ids) => row_ids::splits(ids, items, rows.start, window),
            }
            return window;
        }
        let first = rows.start.wrapping_sub(usize::from(self.extent.entry.kind == RowLimits));
        let stored = first..first.saturating_add(window.len());
        match self.ascending() {
            // The start of the first limit and the end of the last start are not stored.
            all if stored.end > all.len() => {
                for (split, row) in window.iter_mut().zip(rows.start..) {
                    *split = self.split(row) as i64;
                }
            }
            Indices::Int64(all) => return &all[stored],
            Indices::Int32(all) => {
                for (wide, &split) in window.iter_mut().zip(&all[stored]) {
                    *wide = split.into();
                }
            }
        }
        window
    }

    /// The numbers that must be non-negative and in order.
    #[inline(always)]
    fn ascending(&self) -> Indices<'_> {
        if self.extent.entry.kind == RowLengths { Indices::Int64(&self.totals) } else { self.given }
    }
}

/// Levels of which only some rows are in view. They can be planned with, but not measured.
#[cfg(feature = "arrow")]
impl<'a> Level<'a> {
    /// Offsets that may start anywhere. The caller checks those of the rows that it will use.
    pub fn unchecked(offsets: Indices<'a>) -> Self {
        let (entry, rows) =
            (Entry { position: 0, kind: RowSplits, count: offsets.len() }, offsets.len() - 1);
        let extent = Extent { entry, rows, items: offsets.at(rows) as usize };
        Self { extent, given: offsets, totals: Vec::new(), largest_step: 0 }
    }

    pub fn uniform(rows: usize, length: usize) -> Self {
        let entry = Entry { position: 0, kind: RowLengths, count: rows };
        let totals = (0..=rows).map(|row| (row * length) as i64).collect();
        let extent = Extent { entry, rows, items: rows * length };
        Self { extent, given: Indices::Int64(&[]), totals, largest_step: length }
    }
}

/// A total that wraps is negative, which the scan then detects.
fn wrapping_totals(lengths: Indices) -> Vec<i64> {
    let mut totals = vec![0_i64; lengths.len() + 1];
    let mut total = 0_i64;
    for (slot, length) in totals[1..].iter_mut().zip(lengths.iter()) {
        total = total.wrapping_add(length);
        *slot = total;
    }
    totals
}

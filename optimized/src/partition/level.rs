//! One validated level. Whatever its type, it serves its boundaries as row splits.

use std::ops::Range;

use jagcheck_types::PartitionType::{self, *};
use jagcheck_types::{Error, Indices, PartitionFault as Fault, Result, RowPartition};

use super::scan::LargestStep;
use crate::simd::Supported;

/// Kernels take rows in windows this long, so that converted splits stay in the first cache.
pub const WINDOW_ROWS: usize = 256;

pub type WindowBuffer = [i64; WINDOW_ROWS + 1];

#[derive(Clone, Debug)]
pub struct Level<'a> {
    pub rows: usize,
    pub items: usize,
    /// The place in the caller's list, for messages.
    position: usize,
    kind: PartitionType,
    given: Indices<'a>,
    /// The running totals of `ROW_LENGTHS`; empty for other types.
    totals: Vec<i64>,
    largest_step: usize,
}

impl<'a> Level<'a> {
    /// Checks what can be checked without the level below; [`Self::close`] does the rest.
    pub fn read(
        simd: Supported,
        position: usize,
        partition: RowPartition<'a>,
        rows_above: usize,
    ) -> Result<Self> {
        let RowPartition { kind, indices: given } = partition;
        let totals = if kind == RowLengths { wrapping_totals(given) } else { Vec::new() };
        let mut level = Self { rows: 0, items: 0, position, kind, given, totals, largest_step: 0 };
        let ascending = level.ascending();
        let largest_step = simd.run(LargestStep(ascending));
        let largest_step = largest_step.ok_or_else(|| level.blame(level.find_disorder()))?;
        let (first, last) = (ascending.iter().next(), ascending.iter().next_back());
        let end = last.unwrap_or(0) as usize;
        (level.rows, level.items) = match (kind, first) {
            (RowSplits, None) => return Err(level.blame(Fault::Empty)),
            (RowSplits | RowStarts, Some(first @ 1..)) => {
                return Err(level.blame(Fault::NonZeroStart { first }));
            }
            (ValueRowIds, Some(_)) if end >= rows_above => {
                return Err(level.blame(Fault::NoSuchRow { row: end as i64, rows: rows_above }));
            }
            (ValueRowIds, _) => (rows_above, given.len()),
            (RowSplits, _) => (given.len() - 1, end),
            _ => (given.len(), end),
        };
        Ok(Self { largest_step, ..level })
    }

    /// Checks the level against the number of items below, which ends the last of `ROW_STARTS`.
    pub fn close(&mut self, items: usize) -> Result<()> {
        if self.kind == RowStarts && self.rows > 0 {
            self.items = self.items.max(items);
        }
        self.check_items(items)
    }

    pub fn check_items(&self, items: usize) -> Result<()> {
        if self.items == items {
            Ok(())
        } else {
            Err(self.blame(Fault::Coverage { covered: self.items, items }))
        }
    }

    pub fn longest_row(&self) -> usize {
        match (self.kind, self.given) {
            (ValueRowIds, Indices::Int32(ids)) => longest_run(ids),
            (ValueRowIds, Indices::Int64(ids)) => longest_run(ids),
            _ if self.rows == 0 => 0,
            // Limits have no step into the first row, and starts none out of the last.
            _ => self.largest_step.max(self.split(1)).max(self.items - self.split(self.rows - 1)),
        }
    }

    /// The first item of `row`, or the number of items if `row` is the number of rows.
    pub fn split(&self, row: usize) -> usize {
        match (self.kind, self.ascending()) {
            (ValueRowIds, Indices::Int32(ids)) => ids.partition_point(|&id| (id as usize) < row),
            (ValueRowIds, Indices::Int64(ids)) => ids.partition_point(|&id| (id as usize) < row),
            _ if row == self.rows => self.items,
            (RowLimits, limits) => row.checked_sub(1).map_or(0, |above| limits.at(above) as usize),
            (_, starts) => starts.at(row) as usize,
        }
    }

    /// The splits around `rows`, of which there are at most [`WINDOW_ROWS`].
    #[inline(always)]
    pub fn window<'w>(&'w self, rows: Range<usize>, buffer: &'w mut WindowBuffer) -> &'w [i64] {
        let window = &mut buffer[..=rows.len()];
        if self.kind == ValueRowIds {
            self.count_row_ids(rows, window);
            return window;
        }
        let first = rows.start.wrapping_sub(usize::from(self.kind == RowLimits));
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

    /// Marks where each row's last item ends, then carries those ends across the empty rows.
    fn count_row_ids(&self, rows: Range<usize>, window: &mut [i64]) {
        let items = self.split(rows.start)..self.split(rows.end);
        window.fill(items.start as i64);
        for item in items {
            window[self.given.at(item) as usize - rows.start + 1] = item as i64 + 1;
        }
        for row in 1..window.len() {
            window[row] = window[row].max(window[row - 1]);
        }
    }

    /// The numbers that must be non-negative and in order.
    #[inline(always)]
    fn ascending(&self) -> Indices<'_> {
        if self.kind == RowLengths { Indices::Int64(&self.totals) } else { self.given }
    }

    /// Finds, slowly, what the scan only detected.
    #[cold]
    fn find_disorder(&self) -> Fault {
        let mut before = 0;
        for (index, value) in self.given.iter().enumerate() {
            if value < 0 {
                return Fault::Negative { index, value };
            } else if value < before && self.kind != RowLengths {
                return Fault::Decreasing { index, before, after: value };
            }
            before = value;
        }
        Fault::Overflow
    }

    fn blame(&self, fault: Fault) -> Error {
        Error::Partition { level: self.position, kind: self.kind, fault }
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

fn longest_run<I: PartialEq>(ids: &[I]) -> usize {
    // The ids are sorted, so a run longer than the best so far shows at that distance.
    let mut longest = 0;
    for (position, id) in ids.iter().enumerate() {
        if ids[position - longest] == *id {
            longest += 1;
        }
    }
    longest
}

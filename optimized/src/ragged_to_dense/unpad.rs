//! The kernel that gathers flat values from a dense tensor.

use std::ops::Range;

use jagcheck_types::{Side, Sides};

use super::plan::{Fit, Plan};
use crate::kernels::Kernels;
use crate::partition::{Partitions, WindowBuffer};
use crate::reach::{ByReach, Windows, WindowsMut, by_reach};
use crate::rows::Source;
use crate::simd::{Kernel, Simd, prefetch_past};

/// Fills `out` with the values of `source`, a tensor of shape `dense`.
pub fn unpad(
    kernels: &Kernels,
    source: Source,
    partitions: &Partitions,
    dense: &[usize],
    sides: Sides,
    mut out: &mut [u8],
) {
    if source.values.is_empty() {
        return out.fill(0);
    }
    let plan = &Plan::new(partitions.levels(), dense, sides);
    let cell_bytes = plan.cell_elements * source.element_bytes;
    let rows_each = plan.dense_rows.div_ceil(kernels.task_count(out.len()));
    let mut next_value = 0;
    let tasks = (0..plan.dense_rows).step_by(rows_each).map(|first_row| {
        let rows = first_row..plan.dense_rows.min(first_row + rows_each);
        // A task owns the values up to the first one that a later dense row holds.
        let later = plan.runs_within(rows.end..plan.dense_rows).next();
        let end = plan.innermost.split(later.map_or(plan.innermost.extent.rows, |run| run.ragged));
        let first_value = std::mem::replace(&mut next_value, end);
        let (own, rest) = std::mem::take(&mut out).split_at_mut((end - first_value) * cell_bytes);
        out = rest;
        Unpad { plan, cell_bytes, dense: source.values, rows, first_value, out: own }
    });
    kernels.threads.run(tasks, |task| kernels.simd.run(task));
}

struct Unpad<'a> {
    plan: &'a Plan<'a>,
    cell_bytes: usize,
    dense: &'a [u8],
    rows: Range<usize>,
    first_value: usize,
    out: &'a mut [u8],
}

impl Kernel for Unpad<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        by_reach(simd, self.plan.fit.width * self.cell_bytes, self);
    }
}

impl ByReach for Unpad<'_> {
    #[inline(always)]
    fn short<S: Simd, const REACH: usize>(self, _: S) {
        match self.plan.fit.sides.pad {
            Side::Left => self.gather::<REACH>(Side::Left),
            Side::Right => self.gather::<REACH>(Side::Right),
        }
    }

    #[inline(always)]
    fn long(self) {
        let pad = self.plan.fit.sides.pad;
        self.gather::<0>(pad);
    }
}

impl Unpad<'_> {
    /// With a `REACH` of 0, every row is copied exactly.
    #[inline(always)]
    fn gather<const REACH: usize>(self, pad: Side) {
        let Self { plan, cell_bytes, dense, rows, first_value, out } = self;
        let fit = Fit { sides: Sides { pad, ..plan.fit.sides }, ..plan.fit };
        let (row_bytes, whole_rows) = (fit.width * cell_bytes, Windows::<REACH>::new(dense));
        let offset_of = |split: i64| (split as usize - first_value) * cell_bytes;
        let mut buffer: WindowBuffer = [0; _];
        let mut written = 0;
        for run in plan.runs_within(rows).flat_map(|run| run.windows()) {
            let splits = plan.innermost.window(run.ragged_rows(), &mut buffer);
            out[written..offset_of(splits[0])].fill(0);
            written = offset_of(splits[0]);
            let (mut bounds, mut row_start) = (splits.array_windows(), run.dense * row_bytes);
            // The inner loop makes no call, so that it keeps everything in registers.
            'run: loop {
                let mut places = WindowsMut::<REACH>::new(out);
                let (first, end, length) = loop {
                    let Some(&[first, end]) = bounds.next() else { break 'run };
                    let length = (end - first) as usize * cell_bytes;
                    if REACH > 0
                        && let Some(gap) = row_bytes.checked_sub(length)
                        && let Some(from) =
                            whole_rows.at(row_start + if pad == Side::Left { gap } else { 0 })
                        && let Some(to) = places.at(written)
                    {
                        prefetch_past(from);
                        *to = *from;
                        (written, row_start) = (written + length, row_start + row_bytes);
                    } else {
                        break (first, end, length);
                    }
                };
                let kept = fit.keep(first, end);
                let from =
                    &dense[row_start + kept.column * cell_bytes..][..kept.count * cell_bytes];
                let skipped = (kept.first_value - first as usize) * cell_bytes;
                copy_exactly(from, skipped, &mut out[written..][..length]);
                (written, row_start) = (written + length, row_start + row_bytes);
            }
        }
        out[written..].fill(0);
    }
}

/// Writes `kept` after `skipped` bytes of `row`, and zeros around it.
#[inline(never)]
fn copy_exactly(kept: &[u8], skipped: usize, row: &mut [u8]) {
    if row.len() > kept.len() {
        row[..skipped].fill(0);
        row[skipped + kept.len()..].fill(0);
    }
    row[skipped..][..kept.len()].copy_from_slice(kept);
}

//! The kernel that gathers flat values from a dense tensor.

use std::ops::Range;

use jagcheck_types::Sides;

use super::plan::Plan;
use crate::kernels::run_tasks;
use crate::partition::WindowBuffer;
use crate::rows::{SHORT_ROW, Source};
use crate::simd::{Kernel, Simd};
use crate::{Kernels, Partitions};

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
    run_tasks(tasks, |task| kernels.simd.run(task));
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
    fn run<S: Simd>(self, _: S) {
        // A constant reach makes the inner loop disappear; with 0, every row is copied exactly.
        match self.plan.fit.width * self.cell_bytes {
            bytes if bytes <= S::Half::BYTES => self.gather::<S::Half>(S::Half::BYTES),
            bytes if bytes <= S::BYTES => self.gather::<S>(S::BYTES),
            bytes if bytes <= SHORT_ROW => self.gather::<S>(bytes.next_multiple_of(S::BYTES)),
            _ => self.gather::<S>(0),
        }
    }
}

impl Unpad<'_> {
    /// Copies `reach` bytes for each row that fits in them, whatever its length: the excess is
    /// overwritten by the rows that follow.
    #[inline(always)]
    fn gather<S: Simd>(self, reach: usize) {
        let Self { plan, cell_bytes, dense, rows, first_value, out } = self;
        let (fit, row_bytes) = (plan.fit, plan.fit.width * cell_bytes);
        let offset_of = |split: i64| (split as usize - first_value) * cell_bytes;
        let longest_whole = reach.min(row_bytes);
        let mut buffer: WindowBuffer = [0; _];
        let mut written = 0;
        for run in plan.runs_within(rows).flat_map(|run| run.windows()) {
            let splits = plan.innermost.window(run.ragged_rows(), &mut buffer);
            out[written..offset_of(splits[0])].fill(0);
            written = offset_of(splits[0]);
            for ((&first, &end), row) in splits.iter().zip(&splits[1..]).zip(run.dense..) {
                let (kept, length) = (fit.keep(first, end), offset_of(end) - written);
                let start = row * row_bytes + kept.column * cell_bytes;
                if length <= longest_whole
                    && let Some(from) = dense.get(start..start + reach)
                    && let Some(to) = out.get_mut(written..written + reach)
                {
                    for offset in (0..reach / S::BYTES).map(|vector| vector * S::BYTES) {
                        S::store(S::load(&from[offset..]), &mut to[offset..]);
                    }
                } else {
                    let skipped = (kept.first_value - first as usize) * cell_bytes;
                    let (cut_left, rest) = out[written..][..length].split_at_mut(skipped);
                    let (to, cut_right) = rest.split_at_mut(kept.count * cell_bytes);
                    to.copy_from_slice(&dense[start..][..to.len()]);
                    if length > row_bytes {
                        cut_left.fill(0);
                        cut_right.fill(0);
                    }
                }
                written += length;
            }
        }
        out[written..].fill(0);
    }
}

//! The padding kernel.

use super::plan::Plan;
use crate::kernels::run_tasks;
use crate::partition::WindowBuffer;
use crate::rows::{Fill, RowWriter, Source, Span};
use crate::simd::{Kernel, Simd};
use crate::{Kernels, Partitions};

/// Fills `out`, a non-empty tensor of shape `dense`.
pub fn pad(
    kernels: &Kernels,
    source: Source,
    partitions: &Partitions,
    dense: &[usize],
    out: &mut [u8],
) {
    let plan = &Plan::new(partitions, dense, source.element_bytes);
    let fill = &Fill::new(source.fill, out.len());
    let writer = RowWriter { values: source.values, fill, row_bytes: plan.row_bytes() };
    let rows_each = plan.dense_rows.div_ceil(kernels.task_count(out.len()));
    run_tasks(out.chunks_mut(rows_each * writer.row_bytes).enumerate(), |(task, out)| {
        kernels.simd.run(Pad { plan, writer, first_row: task * rows_each, out });
    });
}

struct Pad<'a> {
    plan: &'a Plan<'a>,
    writer: RowWriter<'a>,
    first_row: usize,
    out: &'a mut [u8],
}

impl Kernel for Pad<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { plan, writer, first_row, out } = self;
        let (cell_bytes, width, row_bytes) = (plan.cell_bytes, plan.width, writer.row_bytes);
        let mut buffer: WindowBuffer = [0; _];
        let mut written = 0;
        let rows = first_row..first_row + out.len() / row_bytes;
        for run in plan.runs_within(rows).flat_map(|run| run.windows()) {
            let at = (run.dense - first_row) * row_bytes;
            writer.fill.write(&mut out[written..at]);
            let splits = plan.innermost.window(run.ragged_rows(), &mut buffer);
            let spans = splits.iter().zip(&splits[1..]).map(|(&start, &end)| Span {
                start: start as usize * cell_bytes,
                length: width.min((end - start) as usize) * cell_bytes,
            });
            writer.write(simd, spans, &mut out[at..]);
            written = at + run.count * row_bytes;
        }
        writer.fill.write(&mut out[written..]);
    }
}

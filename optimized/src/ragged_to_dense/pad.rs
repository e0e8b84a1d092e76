//! The padding kernel.

use jagcheck_types::Sides;

use super::plan::{Fit, Plan};
use crate::kernels::Kernels;
use crate::partition::WindowBuffer;
use crate::rows::{Fill, RowWriter, Source, Span};
use crate::simd::{Kernel, Simd};

/// Fills `out`, the non-empty dense tensor of `plan`.
pub fn pad(kernels: &Kernels, source: Source, plan: &Plan, out: &mut [u8]) {
    let cell_bytes = plan.cell_elements * source.element_bytes;
    write_rows(kernels, source, plan, Cells { bytes: cell_bytes, stride: cell_bytes }, out);
}

/// Fills `out` with a byte per cell: 1 where [`pad`] puts a value, and else 0.
pub fn mask(kernels: &Kernels, plan: &Plan, out: &mut [u8]) {
    let source = Source { values: &vec![1; plan.fit.width], fill: &[], element_bytes: 1 };
    write_rows(kernels, source, plan, Cells { bytes: 1, stride: 0 }, out);
}

#[derive(Clone, Copy)]
struct Cells {
    bytes: usize,
    /// With 0, every row takes its values from the start of the source.
    stride: usize,
}

fn write_rows(kernels: &Kernels, source: Source, plan: &Plan, cells: Cells, out: &mut [u8]) {
    let (fill, row_bytes) = (&Fill::new(source.fill, out.len()), plan.fit.width * cells.bytes);
    let (pad, stores) = (plan.fit.sides.pad, kernels.stores(out.len(), row_bytes));
    let writer = RowWriter { values: source.values, fill, row_bytes, pad, stores };
    let rows_each = plan.dense_rows.div_ceil(kernels.task_count(out.len()));
    kernels.threads.run(out.chunks_mut(rows_each * row_bytes).enumerate(), |(task, out)| {
        kernels.simd.run(Pad { plan, cells, writer, first_row: task * rows_each, out });
    });
}

struct Pad<'a> {
    plan: &'a Plan<'a>,
    cells: Cells,
    writer: RowWriter<'a>,
    first_row: usize,
    out: &'a mut [u8],
}

impl Kernel for Pad<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        // As a constant, the usual choice costs the rows nothing.
        match self.plan.fit.sides {
            Sides::RIGHT => self.write(simd, Sides::RIGHT),
            sides => self.write(simd, sides),
        }
    }
}

impl Pad<'_> {
    #[inline(always)]
    fn write<S: Simd>(self, simd: S, sides: Sides) {
        let Self { plan, cells, writer, first_row, out } = self;
        let (fit, writer) = (Fit { sides, ..plan.fit }, RowWriter { pad: sides.pad, ..writer });
        let row_bytes = writer.row_bytes;
        let mut buffer: WindowBuffer = [0; _];
        let mut written = 0;
        let rows = first_row..first_row + out.len() / row_bytes;
        for run in plan.runs_within(rows).flat_map(|run| run.windows()) {
            let at = (run.dense - first_row) * row_bytes;
            writer.fill.write(&mut out[written..at]);
            let splits = plan.innermost.window(run.ragged_rows(), &mut buffer);
            let spans = splits.array_windows().map(|&[start, end]| {
                let kept = fit.keep(start, end);
                Span { start: kept.first_value * cells.stride, length: kept.count * cells.bytes }
            });
            writer.write(simd, spans, &mut out[at..]);
            written = at + run.count * row_bytes;
        }
        writer.fill.write(&mut out[written..]);
    }
}

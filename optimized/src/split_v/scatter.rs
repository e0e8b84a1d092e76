//! The kernel that deals the columns of a matrix of bytes out to several narrower ones.

use std::mem::take;

use jagcheck_types::Side;

use crate::Kernels;
use crate::kernels::run_tasks;
use crate::rows::{Fill, RowWriter, Span};
use crate::shape::PerAxis;
use crate::simd::{Kernel, Simd};

/// Every piece takes its columns from a block this large before the next block is read, so the
/// input crosses the memory bus once.
const BLOCK_BYTES: usize = 16 << 10;

/// Fewer rows than this per block would spend more on changing pieces than on copying.
const MIN_BLOCK_ROWS: usize = 8;

/// Fills `outs`, which have `rows` rows each and are together as large as `matrix`.
pub fn scatter(kernels: &Kernels, matrix: &[u8], rows: usize, outs: &mut [&mut [u8]]) {
    let task_count = kernels.task_count(matrix.len());
    if rows < task_count {
        return scatter_few_rows(kernels, matrix, rows, outs);
    }
    let stride = matrix.len() / rows;
    let fill = &Fill::new(&[], 0);
    let mut pieces: PerAxis<Piece> = PerAxis::new();
    let mut column = 0;
    for out in outs.iter_mut().filter(|out| !out.is_empty()) {
        let row_bytes = out.len() / rows;
        pieces.push(Piece { column, row_bytes, out });
        column += row_bytes;
    }
    let tasks = matrix.chunks(rows.div_ceil(task_count) * stride).map(|matrix| {
        let pieces =
            pieces.iter_mut().map(|piece| piece.take_rows(matrix.len() / stride)).collect();
        Scatter { matrix, stride, fill, pieces }
    });
    run_tasks(tasks, |task| kernels.simd.run(task));
}

/// Threads cannot share out the rows, so they share each row of each piece.
fn scatter_few_rows(kernels: &Kernels, mut matrix: &[u8], rows: usize, outs: &mut [&mut [u8]]) {
    for row in 0..rows {
        for out in outs.iter_mut().filter(|out| !out.is_empty()) {
            let row_bytes = out.len() / rows;
            let from;
            (from, matrix) = matrix.split_at(row_bytes);
            let share = row_bytes.div_ceil(kernels.task_count(row_bytes));
            let tasks = out[row * row_bytes..].chunks_mut(share).zip(from.chunks(share));
            run_tasks(tasks, |(to, from)| to[..from.len()].copy_from_slice(from));
        }
    }
}

struct Piece<'a> {
    column: usize,
    row_bytes: usize,
    out: &'a mut [u8],
}

impl<'a> Piece<'a> {
    fn take_rows(&mut self, rows: usize) -> Self {
        let out;
        (out, self.out) = take(&mut self.out).split_at_mut(rows * self.row_bytes);
        Self { out, ..*self }
    }
}

struct Scatter<'a> {
    matrix: &'a [u8],
    stride: usize,
    fill: &'a Fill,
    pieces: PerAxis<Piece<'a>>,
}

impl Kernel for Scatter<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { matrix, stride, fill, mut pieces } = self;
        let rows = matrix.len() / stride;
        let block_rows = MIN_BLOCK_ROWS.max(BLOCK_BYTES / stride);
        for first_row in (0..rows).step_by(block_rows) {
            for &mut Piece { column, row_bytes, ref mut out } in &mut pieces {
                let spans = (first_row..rows.min(first_row + block_rows))
                    .map(|row| Span { start: row * stride + column, length: row_bytes });
                let writer = RowWriter { values: matrix, fill, row_bytes, pad: Side::Right };
                writer.write(simd, spans, &mut out[first_row * row_bytes..]);
            }
        }
    }
}

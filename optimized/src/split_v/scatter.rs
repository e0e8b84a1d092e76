//! The kernel that deals the columns of a matrix of bytes out to several narrower ones.

use std::iter::zip;
use std::mem::take;

use crate::kernels::Kernels;
use crate::reach::{ByReach, SHORT_ROW, Windows, WindowsMut, by_reach};
use crate::shape::PerAxis;
use crate::simd::{Kernel, LINE_BYTES, Simd, prefetch_past};

/// Every piece takes its columns from a block this large before the next block is read, so the
/// input crosses the memory bus once.
const BLOCK_BYTES: usize = 4 << 10;

/// Fewer rows than this per block would spend more on changing pieces than on copying.
const MIN_BLOCK_ROWS: usize = 8;

/// Fills `outs`, which have `rows` rows each and are together as large as `matrix`.
pub fn scatter(kernels: &Kernels, matrix: &[u8], rows: usize, outs: &mut [&mut [u8]]) {
    let task_count = kernels.task_count(matrix.len());
    if rows < task_count {
        return scatter_few_rows(kernels, matrix, rows, outs);
    }
    let stride = matrix.len() / rows;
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
        Scatter { matrix, stride, pieces, most_looped: kernels.block_bytes() / 2 }
    });
    kernels.threads.run(tasks, |task| kernels.simd.run(task));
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
            kernels.threads.run(tasks, |(to, from)| to[..from.len()].copy_from_slice(from));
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
    pieces: PerAxis<Piece<'a>>,
    /// Up to this many bytes, a loop that fetches ahead beats `memcpy`, which starts afresh on each row.
    most_looped: usize,
}

impl Kernel for Scatter<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { matrix, stride, mut pieces, most_looped } = self;
        let rows = matrix.len() / stride;
        // Long pieces cost little to change between, and then the input is read in order.
        let are_long = stride > SHORT_ROW * pieces.len();
        let block_rows = if are_long { 1 } else { MIN_BLOCK_ROWS.max(BLOCK_BYTES / stride) };
        for first_row in (0..rows).step_by(block_rows) {
            for &mut Piece { column, row_bytes, ref mut out } in &mut pieces {
                let (from, to) =
                    (&matrix[first_row * stride + column..], &mut out[first_row * row_bytes..]);
                let rows = block_rows.min(rows - first_row);
                let columns = Columns { from, to, rows, stride, row_bytes };
                match row_bytes > most_looped.max(SHORT_ROW) {
                    true => columns.copy_exactly(0),
                    false => by_reach(simd, row_bytes, columns),
                }
            }
        }
    }
}

/// One piece's share of a block. Both slices may go on past it.
struct Columns<'a> {
    from: &'a [u8],
    to: &'a mut [u8],
    rows: usize,
    stride: usize,
    row_bytes: usize,
}

impl ByReach for Columns<'_> {
    #[inline(always)]
    fn short<S: Simd, const REACH: usize>(self, _: S) {
        let Self { from, to, rows, stride, row_bytes } = self;
        let (sources, mut places) = (Windows::<REACH>::new(from), WindowsMut::<REACH>::new(to));
        let mut row = 0;
        while row < rows
            && let Some(from) = sources.at(row * stride)
            && let Some(to) = places.at(row * row_bytes)
        {
            *to = *from;
            row += 1;
        }
        Self { from, to, rows, stride, row_bytes }.copy_exactly(row);
    }

    #[inline(always)]
    fn long(self) {
        let Self { from, to, rows, stride, row_bytes } = self;
        for row in 0..rows {
            let (from, to) =
                (&from[row * stride..][..row_bytes], &mut to[row * row_bytes..][..row_bytes]);
            for (to, from) in zip(to.as_chunks_mut::<LINE_BYTES>().0, from.as_chunks().0) {
                prefetch_past(to);
                *to = *from;
            }
            let last_line = row_bytes - LINE_BYTES;
            to[last_line..].copy_from_slice(&from[last_line..]);
        }
    }
}

impl Columns<'_> {
    #[inline(always)]
    fn copy_exactly(self, first_row: usize) {
        let Self { from, to, rows, stride, row_bytes } = self;
        for row in first_row..rows {
            to[row * row_bytes..][..row_bytes].copy_from_slice(&from[row * stride..][..row_bytes]);
        }
    }
}

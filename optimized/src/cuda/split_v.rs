//! SplitV on the device.

#![allow(unsafe_code)]

use jagcheck_types::{Element, Result};

use super::arguments::Divisor;
use super::gpu::Gpu;
use super::job::{BLOCK_ITEMS, Job, threads_for};
use super::operand::{Input, Output};
use super::region::{Region, vector_count};
use super::tensor::DeviceTensor;
use crate::split_v::Cut;

/// As in `cuda/split_v.cuh`.
const MAX_PIECES: usize = 8;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Piece {
    out: Region,
    row_bytes: Divisor,
    column: usize,
    vectors_per_band: usize,
}

#[repr(C)]
struct SplitArgs {
    matrix: Region,
    stride: usize,
    piece_count: usize,
    pieces: [Piece; MAX_PIECES],
}

impl Gpu {
    /// As [`Kernels::split_v`](crate::Kernels::split_v).
    ///
    /// # Errors
    /// As that.
    pub fn split_v<'a, T: Element>(
        &self,
        value: impl Into<Input<'a, T>>,
        sizes: &[i64],
        axis: i64,
    ) -> Result<Vec<DeviceTensor<T>>> {
        let value = value.into();
        let cut = Cut::new(value.shape(), sizes, axis)?;
        let pieces = cut.shapes(value.shape()).map(|shape| self.unwritten(&shape));
        let mut pieces = pieces.collect::<Result<Vec<_>>>()?;
        self.split_v_into(value, sizes, axis, &mut pieces)?;
        Ok(pieces)
    }

    /// As [`Self::split_v`], into one buffer per piece.
    ///
    /// # Errors
    /// Also if the buffers are not as many or as large as the pieces.
    pub fn split_v_into<'a, 'o, T: Element>(
        &self,
        value: impl Into<Input<'a, T>>,
        sizes: &[i64],
        axis: i64,
        outs: impl IntoIterator<Item: Into<Output<'o, T>>>,
    ) -> Result<()> {
        let (value, outs): (_, Vec<_>) = (value.into(), outs.into_iter().map(Into::into).collect());
        let cut = Cut::new(value.shape(), sizes, axis)?;
        cut.check_outs(outs.iter().map(Output::len))?;
        self.run(|job| {
            let matrix = job.read(value.bytes()?)?;
            let outs =
                outs.into_iter().filter(|out| out.len() > 0).map(|out| job.write(out.bytes()?));
            let outs = outs.collect::<Result<Vec<_>>>()?;
            job.scatter(matrix, cut.outer, &outs)
        })
    }
}

impl Job<'_> {
    /// Fills `outs`, which have `rows` rows each, are not empty, and together are all of `matrix`.
    fn scatter(&self, matrix: Region, rows: usize, outs: &[Region]) -> Result<()> {
        let (kernel, mut column) = (self.sized("split", [matrix; 2]), 0);
        for outs in outs.chunks(MAX_PIECES) {
            let most_vectors = outs.iter().map(|&out| vector_count(out)).max().unwrap_or_default();
            let bands = most_vectors.div_ceil(BLOCK_ITEMS);
            let mut pieces = [Piece::default(); MAX_PIECES];
            for (piece, &out) in pieces.iter_mut().zip(outs) {
                let (row_bytes, vectors_per_band) =
                    (out.bytes / rows, vector_count(out).div_ceil(bands));
                *piece =
                    Piece { out, row_bytes: Divisor::new(row_bytes), column, vectors_per_band };
                column += row_bytes;
            }
            let args =
                SplitArgs { matrix, stride: matrix.bytes / rows, piece_count: outs.len(), pieces };
            // SAFETY: the columns of the pieces add up to the stride, and each has `rows` rows.
            unsafe {
                self.launch_blocks(&kernel, bands * outs.len(), threads_for(most_vectors), args)?
            };
        }
        Ok(())
    }
}

//! Matrix products, one panel of the right matrix at a time.

use super::job::runs;
use super::matrix::{Matrix, holds};
use super::number::Float;
use super::passes::copy::{CopyRows, Move};
use super::passes::tile::{TILE_ROWS, TimesPanel, panel_width};
use super::stage::Room;
use crate::kernels::Kernels;
use crate::simd::{Fetcher, Supported};

/// A panel of this many blocks leaves most of the second cache to the left matrix.
const BLOCKS_IN_A_PANEL: usize = 8;

/// How many items of a long row to widen and multiply at a time.
pub fn items_at_a_time(kernels: &Kernels) -> usize {
    (kernels.block_bytes() / 32).max(4 * TILE_ROWS)
}

/// Multiplies matrices, one after another.
pub struct Multiplier<F> {
    simd: Supported,
    block_bytes: usize,
    packed: Room<F>,
    fetcher: Fetcher,
}

/// Writes `left` times `right` to `out`, or adds it. The rows of `right` and `out` lie end to end.
pub struct Product<'a, F> {
    pub left: Matrix<'a, F>,
    pub right: &'a [F],
    pub columns: usize,
    pub out: &'a mut [F],
    pub adds: bool,
    /// What later products will read.
    pub upcoming: &'a [u8],
}

impl<F: Float> Multiplier<F> {
    pub fn new(kernels: &Kernels) -> Self {
        let (simd, block_bytes) = (kernels.simd, kernels.block_bytes());
        Self { simd, block_bytes, packed: Room::default(), fetcher: Fetcher::IDLE }
    }

    pub fn multiply(&mut self, product: Product<F>) {
        let Product { left, right, columns, out, adds, upcoming } = product;
        let (simd, [rows, depth]) = (self.simd, left.shape());
        let (width, lanes) = (panel_width::<F>(simd), simd.lanes::<F>());
        let block_depth = (BLOCKS_IN_A_PANEL * self.block_bytes / size_of::<F>() / width).max(1);
        let steps = rows.div_ceil(TILE_ROWS) * depth * columns.div_ceil(lanes);
        let fetcher = &mut self.fetcher;
        fetcher.aim_at(upcoming, steps);
        // A panel that is read again and again is quicker to read once it is in one piece.
        let is_worth_packing = rows > 2 * TILE_ROWS && size_of_val(right) > self.block_bytes;
        for start in (0..depth.max(1)).step_by(block_depth) {
            let (left, adds) = (left.columns(start, block_depth), adds || start > 0);
            let depth = left.shape()[1];
            for own in runs(0..columns, width) {
                let mut panel = right.get(start * columns + own.start..).unwrap_or_default();
                let (room, mut panel_stride) = (own.len().next_multiple_of(lanes), columns);
                if is_worth_packing || !holds(panel, [depth, room], columns) {
                    let packed = self.packed.take(depth * room);
                    let moves = (0..depth).map(|row| Move {
                        from: row * columns,
                        to: row * room,
                        factor: F::ONE,
                    });
                    simd.run(CopyRows { from: panel, to: packed, size: own.len(), moves });
                    (panel, panel_stride) = (packed, room);
                }
                simd.run(TimesPanel {
                    left,
                    diagonal: depth,
                    panel,
                    panel_stride,
                    columns: own.len(),
                    out: &mut out[own.start..],
                    out_stride: columns,
                    adds,
                    is_deep: depth > self.block_bytes / 128,
                    fetcher,
                });
            }
        }
    }
}

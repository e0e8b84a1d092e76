//! Matrix products, one block of the right matrix at a time.

use super::factors::Factors;
use super::job::runs;
use super::left::Left;
use super::matrix::holds;
use super::number::{Float, Stored};
use super::passes::tile::{TILE_ROWS, TimesPanel, fetcher_steps, panel_width, streamed_depth};
use super::room::Room;
use crate::kernels::Kernels;
use crate::simd::{Fetcher, Supported};

/// A panel of this many blocks leaves most of the second cache to the left matrix.
const BLOCKS_IN_A_PANEL: usize = 8;

/// So few rows on the left do not repay a copy of the right matrix.
const FEW_ROWS: usize = 5 * TILE_ROWS;
/// Pairs halve the work, so a small matrix repays their copy sooner.
const FEW_ROWS_TO_PAIR: usize = 3 * TILE_ROWS;

/// How many items of a long row to widen and multiply at a time.
pub fn items_at_a_time(kernels: &Kernels) -> usize {
    (kernels.block_bytes() / 32).max(4 * TILE_ROWS)
}

/// Multiplies matrices, one after another.
pub struct Multiplier<F> {
    simd: Supported,
    block_bytes: usize,
    left: Room<F>,
    packed: Room<F>,
    fetcher: Fetcher,
}

/// Writes `left` times `right` to `out`, or adds it. The rows of `right` and `out` lie end to end.
pub struct Product<'a, T: Stored> {
    pub left: Left<'a, T>,
    /// The rows of the matrix that `left` was cut from. Only they may decide the order of a sum.
    pub all_rows: usize,
    pub right: &'a [T],
    pub columns: usize,
    pub out: &'a mut [T::Wide],
    pub adds: bool,
    /// What later products will read.
    pub upcoming: &'a [T],
}

impl<F: Float> Multiplier<F> {
    pub fn new(kernels: &Kernels) -> Self {
        let (simd, block_bytes) = (kernels.simd, kernels.block_bytes());
        let (left, packed) = Default::default();
        Self { simd, block_bytes, left, packed, fetcher: Fetcher::IDLE }
    }

    /// Under many rows, each panel of `right` is read again and again, and so is first copied into
    /// one piece, as [`Factors`]. Under few, a large `right` is streamed from memory in shallow blocks.
    pub fn multiply<T: Stored<Wide = F>>(&mut self, product: Product<T>) {
        let Product { left, all_rows, right, columns, out, adds, upcoming } = product;
        let (simd, all_terms) = (self.simd, left.depth());
        let (width, lanes) = (panel_width::<F>(simd), simd.lanes::<F>());
        let is_large = size_of_val(right) > self.block_bytes;
        let is_streamed = all_rows <= FEW_ROWS && is_large;
        // Less than a vector is slow to pair.
        let quickest =
            if columns < lanes { Factors::Wide(simd) } else { Factors::quickest::<T>(simd) };
        let is_packed = match quickest {
            Factors::Paired(_) if !is_large => all_rows > FEW_ROWS_TO_PAIR,
            _ => all_rows > FEW_ROWS && (is_large || !T::IS_WIDE),
        };
        let factors = if is_packed { quickest } else { Factors::Wide(simd) };
        let left = left.into_matrix(factors, &mut self.left);
        let [rows, depth] = left.shape();
        let block_depth = match is_streamed {
            true => streamed_depth::<T>(self.block_bytes, columns),
            false => (BLOCKS_IN_A_PANEL * self.block_bytes / size_of::<F>() / width).max(1),
        };
        let steps = match is_packed {
            true => fetcher_steps::<F>(simd, rows, columns),
            false => fetcher_steps::<T>(simd, rows, columns),
        };
        let fetcher = &mut self.fetcher;
        fetcher.aim_at(upcoming, steps * depth);
        for start in (0..depth.max(1)).step_by(block_depth) {
            let (left, adds) = (left.columns(start, block_depth), adds || start > 0);
            let (depth, first_term) = (left.shape()[1], start * factors.terms_in_a_step());
            let right = &right[first_term * columns..];
            let terms = (depth * factors.terms_in_a_step()).min(all_terms - first_term);
            if is_streamed {
                *fetcher = Fetcher::after(&right[..depth * columns], steps * depth);
            }
            let is_deep = depth > self.block_bytes / 128;
            // A last vector that would run past the end of `right` needs a copy too.
            let in_place = match holds(right, [depth, columns.next_multiple_of(lanes)], columns) {
                _ if is_packed => 0,
                true => columns,
                false => columns - columns % lanes,
            };
            if in_place > 0 {
                simd.run(TimesPanel {
                    left,
                    diagonal: depth,
                    panel: right,
                    panel_stride: columns,
                    columns: in_place,
                    out,
                    out_stride: columns,
                    adds,
                    is_deep,
                    fetcher,
                });
            }
            for own in runs(in_place..columns, width) {
                let room = own.len().next_multiple_of(lanes);
                let packed = self.packed.take(depth * room);
                let from = right.get(own.start..).unwrap_or_default();
                factors.pack((from, columns), [terms, own.len()], (packed, room));
                factors.multiply(TimesPanel {
                    left,
                    diagonal: depth,
                    panel: packed,
                    panel_stride: room,
                    columns: own.len(),
                    out: &mut out[own.start..],
                    out_stride: columns,
                    adds,
                    is_deep,
                    fetcher,
                });
            }
        }
    }
}

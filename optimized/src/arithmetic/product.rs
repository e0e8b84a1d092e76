//! Matrix products: small ones in place, and large ones by the `matrixmultiply` crate.

mod large;

use std::iter::zip;

use super::number::Float;
use super::passes::tile::{Matrix, TimesPanel, panel_width};
use super::stage::Room;
use crate::kernels::Kernels;
use crate::simd::{Isa, Supported};

/// How many items of a long row to widen and multiply at a time.
pub fn items_at_a_time(kernels: &Kernels) -> usize {
    (kernels.block_bytes() / 32).max(8)
}

/// Multiplies matrices, one after another.
pub struct Multiplier<F> {
    simd: Supported,
    block_bytes: usize,
    panel: Room<F>,
    edge: Room<F>,
}

/// Writes `left` times `right` to `out`, or adds it. The rows of `right` and `out` lie end to end.
pub struct Product<'a, F> {
    pub left: Matrix<'a, F>,
    pub right: &'a [F],
    pub columns: usize,
    pub out: &'a mut [F],
    pub adds: bool,
    /// The rows of the whole product that this is a share of. They choose the method, so that the
    /// bits do not depend on the shares.
    pub whole_rows: usize,
}

impl<F: Float> Multiplier<F> {
    pub fn new(kernels: &Kernels) -> Self {
        let (simd, block_bytes) = (kernels.simd, kernels.block_bytes());
        Self { simd, block_bytes, panel: Room::default(), edge: Room::default() }
    }

    pub fn multiply(&mut self, product: Product<F>) {
        let Product { left, right, columns, out, adds, whole_rows } = product;
        let [_, depth] = left.shape();
        if self.is_large(whole_rows, size_of_val(right)) {
            return large::multiply(left, Matrix::new(right, [depth, columns]), out, adds);
        }
        let width = panel_width::<F>(self.simd);
        let block_depth = (self.block_bytes / size_of::<F>() / width).max(1);
        for start in (0..depth.max(1)).step_by(block_depth) {
            let (left, adds) = (left.columns(start, block_depth), adds || start > 0);
            let right = &right[start * columns..][..left.shape()[1] * columns];
            for first in (0..columns).step_by(width) {
                let panel = right.get(first..).unwrap_or_default();
                let (out, ahead) = (&mut out[first..], right.len());
                let whole = TimesPanel {
                    left,
                    panel,
                    panel_stride: columns,
                    ahead,
                    out,
                    out_stride: columns,
                    adds,
                };
                match columns - first {
                    few if few < width => self.times_edge(whole, few),
                    _ => self.simd.run(whole),
                }
            }
        }
    }

    /// The crate chooses its own instructions, which the portable back end must not use.
    fn is_large(&self, rows: usize, right_bytes: usize) -> bool {
        rows >= 8 && right_bytes > 4 * self.block_bytes && self.simd.isa() != Isa::Scalar
    }

    /// The last `few` columns, through copies that are a whole panel wide.
    fn times_edge(&mut self, narrow: TimesPanel<F>, few: usize) {
        let (width, [rows, depth]) = (panel_width::<F>(self.simd), narrow.left.shape());
        let panel = self.panel.filled(depth * width, F::ZERO);
        for (to, from) in zip(panel.chunks_mut(width), narrow.panel.chunks(narrow.panel_stride)) {
            to[..few].copy_from_slice(&from[..few]);
        }
        let edge = self.edge.take(rows * width);
        self.simd.run(TimesPanel {
            left: narrow.left,
            panel,
            panel_stride: width,
            ahead: 0,
            out: edge,
            out_stride: width,
            adds: false,
        });
        for (to, from) in zip(narrow.out.chunks_mut(narrow.out_stride), edge.chunks(width)) {
            for (to, &from) in zip(&mut to[..few], from) {
                *to = if narrow.adds { from.plus(*to) } else { from };
            }
        }
    }
}

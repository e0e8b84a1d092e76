//! Cutting rows into blocks that stay in cache, for the operations that treat each column alone.

use std::ops::Range;

use jagcheck_types::{Indices, Result};

use super::checks::{Cover, split_values};
use super::job::{Cuts, Offsets, Operand, first_where};
use super::passes::Rows;
use crate::kernels::Kernels;

/// A row of up to this many blocks still fits in the second cache, and so is not cut into pieces.
const BLOCKS_IN_A_PIECE: usize = 16;

/// Values whose items, of `width` elements each, are divided into rows.
#[derive(Clone, Copy)]
pub struct Ragged<'a> {
    pub values: Operand<'a>,
    pub offsets: Offsets<'a>,
    pub width: usize,
}

impl<'a> Ragged<'a> {
    pub fn new(kernels: &Kernels, values: Operand<'a>, offsets: Indices<'a>) -> Result<Self> {
        let (items, inner) = split_values(values.shape)?;
        let offsets = Offsets::new(kernels, offsets, Cover::of_values(items))?;
        Ok(Self { values, offsets, width: inner.iter().product() })
    }

    /// Shares of whole rows, where an element takes as long as moving `bytes`.
    pub fn cuts(&self, kernels: &Kernels, bytes: usize) -> Cuts {
        let Self { offsets, width, .. } = *self;
        let cost_before = |row| ((offsets.start(row) + row) * width).saturating_mul(bytes);
        kernels.even_cuts(offsets.rows(), &cost_before)
    }

    pub fn elements_before(&self, row: usize) -> usize {
        self.offsets.start(row) * self.width
    }

    /// Calls `work` on each block of `rows` in order, for elements that are computed as `N`.
    /// A block that is read only once need not fit the first cache.
    pub fn for_each_block<N>(
        &self,
        kernels: &Kernels,
        mut rows: Range<usize>,
        is_reread: bool,
        work: &mut dyn FnMut(Block),
    ) {
        let Self { offsets, width, .. } = *self;
        let items_in = |bytes: usize| (bytes / size_of::<N>() / width).max(1);
        let piece_items = items_in(kernels.block_bytes() * BLOCKS_IN_A_PIECE);
        let block_items = if is_reread { items_in(kernels.block_bytes()) } else { piece_items };
        let block_rows = items_in(kernels.block_bytes() / 4);
        let mut bounds = Vec::new();
        while !rows.is_empty() {
            let first_item = offsets.start(rows.start);
            let later = rows.start + 1..rows.end.min(rows.start + block_rows);
            let is_too_much = |end| offsets.start(end) - first_item > block_items;
            let end = match is_too_much(later.end) {
                true => first_where(later, |row| is_too_much(row + 1)),
                false => later.end,
            };
            offsets.rebase(kernels.simd, rows.start..end, &mut bounds);
            work(Block { rows: Rows { bounds: &bounds, width }, first_item, piece_items });
            rows.start = end;
        }
    }
}

/// Whole rows: many short ones, or one of any length.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub rows: Rows<'a>,
    first_item: usize,
    piece_items: usize,
}

impl Block<'_> {
    /// The elements of the values that it holds.
    pub fn elements(&self) -> Range<usize> {
        self.first_item * self.rows.width..(self.first_item + self.rows.items()) * self.rows.width
    }

    pub fn is_one_piece(&self) -> bool {
        self.rows.items() <= self.piece_items
    }

    /// Calls `work` with the rows of each piece, and the elements of the values that they hold.
    /// Only a block of one long row has more than one piece.
    pub fn for_each_piece(&self, mut work: impl FnMut(Rows, Range<usize>)) {
        let (items, width) = (self.rows.items(), self.rows.width);
        for start in (0..items.max(1)).step_by(self.piece_items) {
            let (first, count) = (self.first_item + start, self.piece_items.min(items - start));
            let bounds = if self.is_one_piece() { self.rows.bounds } else { &[0, count] };
            work(Rows { bounds, width }, first * width..(first + count) * width);
        }
    }
}

//! Sums of bools and narrow integers, which give 64 bits as NumPy's do.
//!
//! The kernels keep their dtype, so the items are widened for them, a block at a time. Where a row
//! goes on from the block before, its sum so far is added to the block's first item.

use bytemuck::cast_slice_mut;
use jagcheck_optimized::{DType, Indices, Kernels, Reduction, Result, TensorView};

use crate::number::Conversion;

/// A block of this size stays in the L2 cache once it is widened.
const BLOCK_ELEMENTS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq)]
pub enum Sums {
    OfRows,
    Running,
}

/// The dtype of sums of this one, unless it is their own.
pub fn sum_dtype(dtype: DType) -> Option<&'static str> {
    match dtype {
        DType::Bool | DType::Int8 | DType::Int16 | DType::Int32 => Some("int64"),
        DType::UInt8 | DType::UInt16 | DType::UInt32 => Some("uint64"),
        _ => None,
    }
}

/// Packed items of a dtype that has a [`sum_dtype`].
pub struct Narrow<'a> {
    pub bytes: &'a [u8],
    pub dtype: DType,
    pub count: usize,
    /// The number of elements in an item.
    pub width: usize,
}

impl Narrow<'_> {
    /// `out` must start as zeros. Unsigned sums have the same bits as signed ones.
    pub fn add_up(
        &self,
        kernels: Kernels,
        sums: Sums,
        offsets: Indices,
        out: &mut [i64],
    ) -> Result<()> {
        let Self { count, width, .. } = *self;
        // With no elements, this only validates the offsets.
        kernels.row_cumsum_into::<i64>(TensorView::new(&[count, 0], &[])?, offsets, &mut [])?;
        if self.bytes.is_empty() {
            return Ok(());
        }
        let conversion = Conversion::between(self.dtype, DType::Int64);
        let (block_items, item_bytes) = (BLOCK_ELEMENTS.div_ceil(width), self.bytes.len() / count);
        let start_of = |row: usize| offsets.at(row) as usize;
        let (mut block, mut own_offsets, mut row) = (Vec::new(), Vec::new(), 0);
        for start in (0..count).step_by(block_items) {
            let end = count.min(start + block_items);
            block.resize((end - start) * width, 0_i64);
            let narrow = &self.bytes[start * item_bytes..end * item_bytes];
            conversion.write(narrow, cast_slice_mut(&mut block), 0).expect("int64 holds them");

            let first_row = row;
            own_offsets.clear();
            own_offsets.push(0);
            while start_of(row + 1) < end {
                row += 1;
                own_offsets.push((start_of(row) - start) as i64);
            }
            own_offsets.push((end - start) as i64);

            if start_of(first_row) < start {
                let so_far = if sums == Sums::OfRows { first_row } else { start - 1 };
                for (first, &carry) in block.iter_mut().zip(&out[so_far * width..][..width]) {
                    *first = first.wrapping_add(carry);
                }
            }
            let shape = [end - start, width];
            let values = TensorView::new(&shape, &block)?;
            match sums {
                Sums::OfRows => {
                    let out = &mut out[first_row * width..(row + 1) * width];
                    kernels.row_reduce_into(values, &own_offsets[..], Reduction::Sum, out)?;
                }
                Sums::Running => {
                    let out = &mut out[start * width..end * width];
                    kernels.row_cumsum_into(values, &own_offsets[..], out)?;
                }
            }
            // The next block must not write over a row that has ended.
            row += usize::from(start_of(row + 1) == end);
        }
        Ok(())
    }
}

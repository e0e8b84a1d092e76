//! Reading the elements of an array of any strides, in row-major order.

use std::ops::Range;

use smallvec::SmallVec;

use super::Layout;
use crate::number::{Conversion, Number};

/// An array of any strides, which can be read without the GIL.
pub struct Strided<'a> {
    bytes: &'a [u8],
    /// Where in `bytes` the first element is.
    origin: usize,
    item_bytes: usize,
    /// The last axes lie end to end, in blocks of this many elements.
    block: usize,
    /// The size and the stride of each other axis, the last first.
    axes: SmallVec<[(usize, isize); 4]>,
}

impl<'a> Strided<'a> {
    /// `bytes` are those of the layout's extent.
    pub(super) fn new(layout: &Layout, bytes: &'a [u8]) -> Self {
        let (item_bytes, mut origin, mut block, mut axes) =
            (layout.item_bytes, 0, 1, SmallVec::new());
        for (&size, &step) in layout.shape.iter().zip(&layout.strides).rev() {
            origin += size.saturating_sub(1) * step.min(0).unsigned_abs();
            match axes.is_empty() && (size == 1 || step == (block * item_bytes) as isize) {
                true => block *= size,
                false => axes.push((size, step)),
            }
        }
        Self { bytes, origin, item_bytes, block, axes }
    }

    /// Writes these elements to `out`, from its element `to` on.
    pub fn copy(
        &self,
        elements: Range<usize>,
        conversion: Conversion,
        out: &mut [u8],
        to: usize,
    ) -> Result<(), Number> {
        let (size, step) = self.axes.first().copied().unwrap_or((1, 0));
        let mut next = elements.start;
        while next < elements.end {
            let (block, mut skipped) = (next / self.block, next % self.block);
            let mut start = self.start_of(block);
            for _ in block % size..size {
                let count = (self.block - skipped).min(elements.end - next);
                let from =
                    &self.bytes[start + skipped * self.item_bytes..][..count * self.item_bytes];
                conversion.write(from, out, to + next - elements.start)?;
                (next, skipped, start) = (next + count, 0, start.wrapping_add_signed(step));
                if next == elements.end {
                    break;
                }
            }
        }
        Ok(())
    }

    fn start_of(&self, mut block: usize) -> usize {
        self.axes.iter().fold(self.origin, |start, &(size, step)| {
            let index = block % size;
            block /= size;
            start.wrapping_add_signed(index as isize * step)
        })
    }
}

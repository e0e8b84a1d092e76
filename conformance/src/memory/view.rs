//! A tensor in a guarded buffer.

use std::iter::zip;

use jagcheck_types::DType;

use crate::memory::buffer::Buffer;
use crate::memory::violation::item_bytes;
use crate::model::layout::{Layout, Strides};

/// A tensor in a buffer.
#[derive(Clone, Debug)]
pub struct View {
    /// Its memory.
    pub buffer: Buffer,
    /// Its element type.
    pub dtype: DType,
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// Where its elements lie.
    pub strides: Strides,
}

impl View {
    /// Swaps its last items with as many in `elements`, which are in row-major order.
    pub(crate) fn swap(&self, elements: &mut [u8]) {
        let (mut buffer, size) = (self.buffer.lock(), item_bytes(self.dtype));
        let bytes = buffer.bytes();
        if self.strides == Layout::Contiguous.strides(&self.shape) {
            let start = bytes.len() - elements.len();
            return bytes[start..].swap_with_slice(elements);
        }
        let places = self.strides.places(&self.shape).into_iter().rev();
        for (place, element) in zip(places, elements.rchunks_mut(size)) {
            bytes[place * size..][..size].swap_with_slice(element);
        }
    }
}

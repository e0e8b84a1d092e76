//! Taking the vectors of one head out of a tensor.

use std::ops::Range;

use bytemuck::cast_slice;

use crate::arithmetic::factors::Factors;
use crate::arithmetic::number::{Float, Stored};
use crate::arithmetic::room::Room;

/// More vectors than this, lying a power of two apart, would crowd into a few sets of the cache.
const MOST_IN_PLACE: usize = 32;

/// Vectors that start every `stride` elements.
#[derive(Clone, Copy)]
pub struct Strided<'a, F> {
    pub data: &'a [F],
    pub stride: usize,
}

impl<'a, F> Strided<'a, F> {
    pub fn onward(self, vector: usize) -> &'a [F] {
        &self.data[vector * self.stride..]
    }
}

/// Reads one head of the keys, or of the values.
pub struct HeadReader<T: Stored> {
    factors: Factors,
    heads: usize,
    size: usize,
    /// How much of each vector must be there to read.
    room: usize,
    packed: Room<T::Wide>,
}

impl<T: Stored<Wide: Float>> HeadReader<T> {
    pub fn new(factors: Factors, heads: usize, size: usize, room: usize) -> Self {
        Self { factors, heads, size, room, packed: Room::default() }
    }

    /// The vectors of these `keys`, in place if that is as good as a copy.
    #[inline]
    pub fn read<'a>(&'a mut self, from: &'a [T], keys: Range<usize>) -> Strided<'a, T::Wide> {
        let Self { factors, heads, size, room, .. } = *self;
        if T::IS_WIDE && size == room && keys.len() <= MOST_IN_PLACE {
            let stride = heads * size;
            return Strided { data: cast_slice(&from[keys.start * stride..]), stride };
        }
        let packed = self.packed.take(keys.len() * room);
        factors.gather(from, size, keys.map(|key| key * heads), packed, room);
        Strided { data: packed, stride: room }
    }
}

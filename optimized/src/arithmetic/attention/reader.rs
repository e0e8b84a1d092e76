//! Taking the vectors of one head out of a tensor.

use std::ops::Range;

use bytemuck::cast_slice;

use crate::arithmetic::number::{Float, Stored};
use crate::arithmetic::passes::copy::{CopyRows, Move};
use crate::arithmetic::room::Room;
use crate::simd::Supported;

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
    heads: usize,
    size: usize,
    /// How much of each vector must be there to read.
    room: usize,
    packed: Room<T::Wide>,
}

impl<T: Stored<Wide: Float>> HeadReader<T> {
    pub fn new(heads: usize, size: usize, room: usize) -> Self {
        Self { heads, size, room, packed: Room::default() }
    }

    /// The vectors of these `keys`, in place if that is as good as a copy.
    #[inline]
    pub fn read<'a>(
        &'a mut self,
        simd: Supported,
        from: &'a [T],
        keys: Range<usize>,
    ) -> Strided<'a, T::Wide> {
        let Self { heads, size, room, .. } = *self;
        if T::IS_WIDE && size == room && keys.len() <= MOST_IN_PLACE {
            let stride = heads * size;
            return Strided { data: cast_slice(&from[keys.start * stride..]), stride };
        }
        let packed = self.packed.take(keys.len() * room);
        gather(simd, from, size, keys.map(|key| key * heads), packed, room);
        Strided { data: packed, stride: room }
    }
}

/// Widens the vectors of `size` elements at these `places`, into one every `stride` of `to`.
pub fn gather<T: Stored<Wide: Float>>(
    simd: Supported,
    from: &[T],
    size: usize,
    places: impl Iterator<Item = usize>,
    to: &mut [T::Wide],
    stride: usize,
) {
    let moves = places.enumerate();
    let moves = moves.map(|(at, it)| Move { from: it * size, to: at * stride, factor: Float::ONE });
    simd.run(CopyRows { from, to, size, moves });
}

//! Wide copies of 16-bit floats, for where a pass would convert each many times.

use bytemuck::{cast_slice, cast_slice_mut};

use super::number::{Float, Stored};
use super::passes::copy::{CopyRows, Move};
use super::room::Room;
use crate::simd::Supported;

/// Room for one such copy. Other types pass through it uncopied.
pub struct Stage<T: Stored> {
    simd: Supported,
    room: Room<T::Wide>,
}

impl<T: Stored<Wide: Float>> Stage<T> {
    pub fn new(simd: Supported) -> Self {
        Self { simd, room: Room::default() }
    }

    pub fn read<'a>(&'a mut self, values: &'a [T]) -> &'a [T::Wide] {
        if T::IS_WIDE {
            return cast_slice(values);
        }
        let wide = self.room.take(values.len());
        convert(self.simd, values, wide);
        wide
    }

    /// Lets `fill` write every element of `out`, and rounds each once.
    pub fn write(&mut self, out: &mut [T], fill: impl FnOnce(&mut [T::Wide])) {
        if T::IS_WIDE {
            return fill(cast_slice_mut(out));
        }
        let wide = self.room.take(out.len());
        fill(wide);
        convert(self.simd, wide, out);
    }
}

fn convert<A: Stored<Wide: Float>, B: Stored<Wide = A::Wide>>(
    simd: Supported,
    from: &[A],
    to: &mut [B],
) {
    let moves = [Move { from: 0, to: 0, factor: Float::ONE }].into_iter();
    simd.run(CopyRows { from, to, size: from.len(), moves });
}

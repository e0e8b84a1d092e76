//! Choosing the loop for rows of a given size.
//!
//! Short rows are bound by mispredicted branches on their lengths. So their loops have none: each
//! moves a constant *reach* of bytes whatever the length, and what spills past a row is overwritten
//! by the next. Only rows near the end of a buffer are copied exactly.

mod windows;

pub use self::windows::{Windows, WindowsMut};
use crate::simd::{Scalar, Simd};

/// Up to this many bytes, moving whole vectors beats calling `memcpy` with a varying length.
pub const SHORT_ROW: usize = 256;

/// A loop over rows, compiled once for each reach. Its methods must be `#[inline(always)]`.
pub trait ByReach {
    /// `REACH` is whole vectors, and at least a row.
    fn short<S: Simd, const REACH: usize>(self, simd: S);

    fn long(self);
}

#[inline(always)]
pub fn by_reach<S: Simd>(simd: S, row_bytes: usize, rows: impl ByReach) {
    match row_bytes {
        ..=16 => rows.short::<_, 16>(Scalar),
        17..=32 => rows.short::<_, 32>(simd.half()),
        33..=64 => rows.short::<_, 64>(simd),
        65..=128 => rows.short::<_, 128>(simd),
        129..=192 => rows.short::<_, 192>(simd),
        193..=SHORT_ROW => rows.short::<_, SHORT_ROW>(simd),
        _ => rows.long(),
    }
}

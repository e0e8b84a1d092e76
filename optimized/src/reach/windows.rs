//! Overlapping windows on a buffer, at one comparison each.
//!
//! Slicing costs two or three, which is a third of the work of a short row.

#![allow(unsafe_code)]

/// The `REACH` bytes from any position.
#[derive(Clone, Copy)]
pub struct Windows<'a, const REACH: usize> {
    bytes: &'a [u8],
    count: usize,
}

impl<'a, const REACH: usize> Windows<'a, REACH> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, count: (bytes.len() + 1).saturating_sub(REACH) }
    }

    #[inline(always)]
    pub fn at(self, start: usize) -> Option<&'a [u8; REACH]> {
        // SAFETY: below `count`, `start + REACH` is at most the length.
        (start < self.count).then(|| unsafe { &*self.bytes.as_ptr().add(start).cast() })
    }
}

/// As [`Windows`], for writing.
pub struct WindowsMut<'a, const REACH: usize> {
    bytes: &'a mut [u8],
    count: usize,
}

impl<'a, const REACH: usize> WindowsMut<'a, REACH> {
    #[inline(always)]
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { count: (bytes.len() + 1).saturating_sub(REACH), bytes }
    }

    #[inline(always)]
    pub fn at(&mut self, start: usize) -> Option<&mut [u8; REACH]> {
        // SAFETY: below `count`, `start + REACH` is at most the length.
        (start < self.count).then(|| unsafe { &mut *self.bytes.as_mut_ptr().add(start).cast() })
    }
}

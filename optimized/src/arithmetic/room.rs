//! Scratch memory.

use super::number::Number;
use crate::simd::LINE_BYTES;

/// Scratch memory that grows to the most that was asked of it.
#[derive(Default)]
pub struct Room<N>(Vec<N>);

impl<N: Number> Room<N> {
    /// `count` numbers of no particular value. They start a cache line, so no vector spans two.
    #[inline]
    pub fn take(&mut self, count: usize) -> &mut [N] {
        let needed = count + LINE_BYTES / size_of::<N>();
        if self.0.len() < needed {
            self.grow(needed);
        }
        let skipped = self.0.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<N>();
        &mut self.0[skipped..][..count]
    }

    #[cold]
    fn grow(&mut self, count: usize) {
        self.0.resize(count, N::ZERO);
    }

    pub fn filled(&mut self, count: usize, value: N) -> &mut [N] {
        let taken = self.take(count);
        taken.fill(value);
        taken
    }
}

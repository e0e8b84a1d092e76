//! Counting offsets from the first of them.

use std::iter::zip;

use crate::simd::{Kernel, Simd};

/// A plain loop. It is a pass only so that the compiler gives it the widest vectors.
pub struct Rebase<'a, I> {
    pub offsets: &'a [I],
    pub bounds: &'a mut [usize],
}

impl<I: Copy + Into<i64>> Kernel for Rebase<'_, I> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let first = self.offsets[0].into();
        for (bound, &offset) in zip(self.bounds, self.offsets) {
            *bound = (offset.into() - first) as usize;
        }
    }
}

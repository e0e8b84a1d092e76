//! Copying rows that are too short to be worth a call each.

use std::iter::zip;

use crate::arithmetic::number::{Float, Stored};
use crate::simd::{Floats, Kernel, Simd};

/// Where a row starts and where it goes, and what it is multiplied by on the way.
pub struct Move<F> {
    pub from: usize,
    pub to: usize,
    pub factor: F,
}

/// Widens or rounds on the way, if the types differ.
pub struct CopyRows<'a, A, B, I> {
    pub from: &'a [A],
    pub to: &'a mut [B],
    pub size: usize,
    pub moves: I,
}

impl<F: Float, A: Stored<Wide = F>, B: Stored<Wide = F>, I: Iterator<Item = Move<F>>> Kernel
    for CopyRows<'_, A, B, I>
{
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        // As constants, the usual sizes of a head or a panel need no loop.
        let lanes = F::Vector::<S>::LANES;
        match self.size {
            size if size == 2 * lanes => self.copy(simd, 2 * lanes),
            size if size == 4 * lanes => self.copy(simd, 4 * lanes),
            size => self.copy(simd, size),
        }
    }
}

impl<F: Float, A: Stored<Wide = F>, B: Stored<Wide = F>, I: Iterator<Item = Move<F>>>
    CopyRows<'_, A, B, I>
{
    #[inline(always)]
    fn copy<S: Simd>(self, simd: S, size: usize) {
        let lanes = F::Vector::<S>::LANES;
        let whole = size - size % lanes;
        for Move { from, to, factor } in self.moves {
            let factor = F::Vector::<S>::splat(simd, factor);
            let (from, from_rest) = self.from[from..].split_at(whole);
            let (to, to_rest) = self.to[to..][..size].split_at_mut(whole);
            for (to, from) in zip(to.chunks_exact_mut(lanes), from.chunks_exact(lanes)) {
                B::store(simd, factor * A::load(simd, from), to);
            }
            if whole < size {
                B::store_up_to(simd, factor * A::load_up_to(simd, from_rest), to_rest);
            }
        }
    }
}

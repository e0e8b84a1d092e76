//! Putting two bfloat16 in the place of each float32, for a product that takes two terms in a step.
//!
//! A pair holds neighbours along the axis that is summed over. An odd one out is paired with 0.

use std::iter::zip;

use crate::simd::{Kernel, MAX_LANES, Simd};

/// Pairs the elements within each row, which only takes a copy.
pub struct PairAlong<'a, I> {
    pub from: &'a [u16],
    /// Where each row starts.
    pub starts: I,
    pub size: usize,
    pub to: &'a mut [u16],
    pub to_stride: usize,
}

impl<I: Iterator<Item = usize>> Kernel for PairAlong<'_, I> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Self { from, starts, size, to, to_stride } = self;
        for (row, start) in starts.enumerate() {
            let (to, odd) = to[row * to_stride..][..size + size % 2].split_at_mut(size);
            // As constants, the usual sizes of a head need no call.
            match size {
                32 => to.copy_from_slice(&from[start..][..32]),
                64 => to.copy_from_slice(&from[start..][..64]),
                _ => to.copy_from_slice(&from[start..][..size]),
            }
            if let [odd] = odd {
                *odd = 0;
            }
        }
    }
}

/// Pairs each even row with the next.
pub struct PairDown<'a> {
    pub from: &'a [u16],
    pub from_stride: usize,
    /// That of `from`.
    pub shape: [usize; 2],
    pub to: &'a mut [u32],
    pub to_stride: usize,
}

impl Kernel for PairDown<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Self { from, from_stride, shape: [rows, columns], to, to_stride } = self;
        let row = |row: usize| &from[row * from_stride..][..columns];
        for pair in 0..rows / 2 {
            let (to, to_rest) = to[pair * to_stride..][..columns].as_chunks_mut::<MAX_LANES>();
            let (even, even_rest) = row(2 * pair).as_chunks::<MAX_LANES>();
            let (odd, odd_rest) = row(2 * pair + 1).as_chunks::<MAX_LANES>();
            for (to, (&even, &odd)) in zip(to, zip(even, odd)) {
                interleave(&even, &odd, to);
            }
            interleave(even_rest, odd_rest, to_rest);
        }
        if rows % 2 == 1 {
            zip(&mut to[rows / 2 * to_stride..], row(rows - 1))
                .for_each(|(to, &it)| *to = it.into());
        }
    }
}

#[inline(always)]
fn interleave(even: &[u16], odd: &[u16], to: &mut [u32]) {
    for (to, (&even, &odd)) in zip(to, zip(even, odd)) {
        *to = u32::from(even) | u32::from(odd) << 16;
    }
}

//! The dot products of a few queries with many keys, each summed across the lanes of a vector.

use std::iter::zip;
use std::ops::Range;

use super::fold::{Sum, across};
use crate::arithmetic::job::runs;
use crate::arithmetic::number::{Float, Stored};
use crate::simd::{Fetcher, Floats, Kernel, MAX_LANES, Simd};

/// A key is widened once for this many queries, if a vector has the lanes.
pub const TILE_QUERIES: usize = 4;

/// Writes each query times each key, times `scale`, as a row of `out` for each query.
pub struct Dots<'a, T: Stored> {
    /// The elements of a query or a key.
    pub size: usize,
    pub queries: &'a [T::Wide],
    pub keys: &'a [T],
    pub key_count: usize,
    pub key_stride: usize,
    pub scale: T::Wide,
    pub out: &'a mut [T::Wide],
    pub out_stride: usize,
    /// It takes a step for each vector's bytes of the keys and each tile of queries.
    pub fetcher: &'a mut Fetcher,
}

impl<F: Float, T: Stored<Wide = F>> Kernel for Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        match F::Vector::<S>::LANES {
            2 => self.tiles::<S, 2, 1>(simd),
            4 => self.tiles::<S, TILE_QUERIES, 1>(simd),
            8 => self.tiles::<S, TILE_QUERIES, 2>(simd),
            _ => self.tiles::<S, TILE_QUERIES, 4>(simd),
        }
    }
}

impl<F: Float, T: Stored<Wide = F>> Dots<'_, T> {
    /// A tile has a product for each lane.
    #[inline(always)]
    fn tiles<S: Simd, const QUERIES: usize, const KEYS: usize>(self, simd: S) {
        let Self { size, queries, keys, key_count, key_stride, scale, out, out_stride, .. } = self;
        let (lanes, mut fetcher) = (F::Vector::<S>::LANES, *self.fetcher);
        let (zero, whole) = (F::Vector::<S>::splat(simd, F::ZERO), size - size % lanes);
        for rows in runs(0..queries.len() / size, QUERIES) {
            let (left, left_rest) = split_each::<_, QUERIES>(queries, size, &rows, whole);
            for columns in runs(0..key_count, KEYS) {
                let (right, right_rest) = split_each::<_, KEYS>(keys, key_stride, &columns, whole);
                let mut sums = [zero; MAX_LANES];
                for at in (0..whole / lanes).map(|vector| vector * lanes) {
                    for key in 0..KEYS {
                        let right = T::load(simd, &right[key][at..]);
                        for query in 0..QUERIES {
                            let sum = &mut sums[query * KEYS + key];
                            *sum = F::load(simd, &left[query][at..]).mul_add(right, *sum);
                        }
                    }
                    fetcher.steps((KEYS * lanes * size_of::<T>()).div_ceil(S::BYTES));
                }
                if whole < size {
                    for key in 0..KEYS {
                        let right =
                            T::load_up_to(simd, right_rest[key]).first_then(size - whole, zero);
                        for query in 0..QUERIES {
                            let left = F::load_up_to(simd, left_rest[query])
                                .first_then(size - whole, zero);
                            sums[query * KEYS + key] =
                                left.mul_add(right, sums[query * KEYS + key]);
                        }
                    }
                }
                let products = across::<Sum, S, _>(&sums) * Floats::splat(simd, scale);
                for (query, products) in zip(rows.clone(), products.lanes().chunks_exact(KEYS)) {
                    let out = &mut out[query * out_stride + columns.start..];
                    match columns.len() == KEYS {
                        true => out[..KEYS].copy_from_slice(products),
                        false => out[..columns.len()].copy_from_slice(&products[..columns.len()]),
                    }
                }
            }
        }
        *self.fetcher = fetcher;
    }
}

/// The first `count` elements of each `wanted` row, and all that follows them. The last row repeats
/// if too few are wanted.
#[inline(always)]
fn split_each<'a, T, const ROWS: usize>(
    all: &'a [T],
    stride: usize,
    wanted: &Range<usize>,
    count: usize,
) -> ([&'a [T]; ROWS], [&'a [T]; ROWS]) {
    let (mut firsts, mut rests) = ([all; ROWS], [all; ROWS]);
    for at in 0..ROWS {
        let row = (wanted.start + at).min(wanted.end - 1);
        (firsts[at], rests[at]) = all[row * stride..].split_at(count);
    }
    (firsts, rests)
}

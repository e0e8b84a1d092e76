//! Folding rows whose items are several floats.

use std::iter::zip;
use std::marker::PhantomData;

use super::operator::Operator;
use crate::arithmetic::job::runs;
use crate::arithmetic::matrix::holds;
use crate::arithmetic::number::{Float, Stored, Vector};
use crate::arithmetic::passes::Rows;
use crate::simd::{Fetcher, Floats, Kernel, LINE_BYTES, Simd};

/// Items of about this many bytes in all are folded in registers, a band of columns at a time. They
/// are few, so that the bands of wide items still read memory nearly in order.
const GROUP_BYTES: usize = 8 << 10;

pub struct Wide<'a, O, T: Stored> {
    pub operator: PhantomData<O>,
    pub rows: Rows<'a>,
    pub values: &'a [T],
    pub totals: &'a mut [T::Wide],
}

impl<O: Operator, F: Float, T: Stored<Wide = F>> Kernel for Wide<'_, O, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (Rows { bounds, width }, lanes) = (self.rows, F::Vector::<S>::LANES);
        let group_items = (GROUP_BYTES / size_of::<T>() / width).clamp(16, 64);
        for (&[start, end], totals) in zip(bounds.array_windows(), self.totals.chunks_mut(width)) {
            for group in runs(start..end, group_items) {
                let (values, mut column) = (&self.values[group.start * width..], 0);
                while column < width {
                    // Whatever the order of the bands, memory is quickest if asked for in order.
                    let passed = values.as_ptr().wrapping_add(column * group.len());
                    let (values, totals) = (&values[column..], &mut totals[column..]);
                    let shape = [group.len(), width];
                    column += match totals.len().div_ceil(lanes) {
                        8.. => band::<O, S, F, T, 8>(simd, values, shape, totals, passed),
                        4.. => band::<O, S, F, T, 4>(simd, values, shape, totals, passed),
                        2.. => band::<O, S, F, T, 2>(simd, values, shape, totals, passed),
                        _ => band::<O, S, F, T, 1>(simd, values, shape, totals, passed),
                    };
                }
            }
        }
    }
}

/// Folds the first `VECTORS` of each item into `totals`, and gives their width. The last vector
/// may run into the next item, in lanes that `totals` is too short for. It fetches as if it read
/// in order from `passed` on.
#[inline(always)]
fn band<O: Operator, S: Simd, F: Float, T: Stored<Wide = F>, const VECTORS: usize>(
    simd: S,
    values: &[T],
    [items, width]: [usize; 2],
    totals: &mut [F],
    passed: *const T,
) -> usize {
    let lanes = F::Vector::<S>::LANES;
    let lines = (VECTORS * lanes * size_of::<T>()).div_ceil(LINE_BYTES);
    let mut fetcher = Fetcher::ahead_of(passed, VECTORS * lanes / lines);
    let mut folded = [F::Vector::<S>::splat(simd, O::identity()); VECTORS];
    // With AVX-512, asking for 16-bit items that are read in order costs a Zen 5 a sixth of its speed.
    let is_fetched = S::BYTES == LINE_BYTES && !T::IS_WIDE && width <= VECTORS * lanes;
    // Except at the end of the values, a constant length spares every check.
    if holds(values, [items, VECTORS * lanes], width) {
        for item in 0..items {
            if !is_fetched {
                fetcher.steps(lines);
            }
            let whole = &values[item * width..][..VECTORS * lanes];
            combine::<O, S, T, VECTORS>(simd, whole, &mut folded);
        }
    } else {
        for item in 0..items {
            combine::<O, S, T, VECTORS>(simd, &values[item * width..], &mut folded);
        }
    }
    for (at, folded) in folded.into_iter().enumerate() {
        let totals = &mut totals[at * lanes..];
        O::lanewise(Floats::load_up_to(simd, totals), folded).store_up_to(totals);
    }
    VECTORS * lanes
}

#[inline(always)]
fn combine<O: Operator, S: Simd, T: Stored<Wide: Float>, const VECTORS: usize>(
    simd: S,
    values: &[T],
    folded: &mut [Vector<T, S>; VECTORS],
) {
    for (at, folded) in folded.iter_mut().enumerate() {
        let values = &values[at * Vector::<T, S>::LANES..];
        *folded = O::lanewise(*folded, T::load_up_to(simd, values));
    }
}

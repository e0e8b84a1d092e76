//! Folding rows of single floats.

use std::hint::black_box;
use std::iter::zip;
use std::marker::PhantomData;

use bytemuck::cast_slice;

use super::operator::Operator;
use crate::arithmetic::number::{Float, Stored, Vector};
use crate::simd::{Floats, Kernel, MAX_LANES, Simd, prefetch_past};

/// Each row is folded along its length into a vector, which for a short row is
/// one load and no loop. Then as many rows as a vector has lanes are folded across, together.
pub struct Flat<'a, O, T: Stored> {
    pub operator: PhantomData<O>,
    pub bounds: &'a [usize],
    pub values: &'a [T],
    pub totals: &'a mut [T::Wide],
}

impl<O: Operator, F: Float, T: Stored<Wide = F>> Kernel for Flat<'_, O, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let lanes = F::Vector::<S>::LANES;
        let identity = F::Vector::<S>::splat(simd, O::identity());
        let mut vectors = [identity; MAX_LANES];
        for (group, totals) in self.totals.chunks_mut(lanes).enumerate() {
            let bounds = &self.bounds[group * lanes..];
            let folded = match short_rows::<O, S, _>(simd, self.values, bounds, identity) {
                Some(folded) => folded,
                None => {
                    for (vector, &[start, end]) in
                        zip(&mut vectors[..lanes], bounds.array_windows())
                    {
                        *vector =
                            along::<O, S, _>(simd, &self.values[start..], end - start, identity);
                    }
                    across::<O, S, _>(&vectors)
                }
            };
            O::lanewise(Floats::load_up_to(simd, totals), folded).store_up_to(totals);
        }
    }
}

/// A whole group, if each row fits a vector. This unrolls, and keeps the rows in registers.
#[inline(always)]
fn short_rows<O: Operator, S: Simd, T: Stored<Wide: Float>>(
    simd: S,
    values: &[T],
    bounds: &[usize],
    identity: Vector<T, S>,
) -> Option<Vector<T, S>> {
    let lanes = Vector::<T, S>::LANES;
    let (bounds, mut vectors) = (bounds.get(..=lanes)?, [identity; MAX_LANES]);
    let last_start = values.len().checked_sub(lanes)?;
    // A length past the lanes leaves a high bit here. This way the compiler checks all at once.
    let room = zip(bounds, &bounds[1..])
        .fold(0, |all, (start, end)| all | (lanes + start).wrapping_sub(*end));
    if room.cast_signed() < 0 || bounds[lanes - 1] > last_start {
        return None;
    }
    // Reading them afresh is quicker than taking them out of those vectors.
    for (vector, &[start, end]) in
        zip(&mut vectors[..lanes], black_box(bounds)[..=lanes].array_windows())
    {
        let values = &values[start.min(last_start)..];
        prefetch_past(cast_slice(values));
        *vector = T::load(simd, values).first_then(end - start, identity);
    }
    Some(across::<O, S, _>(&vectors))
}

/// Folds the first `length` of `values`. Those after them are loaded too, and then replaced.
#[inline(always)]
pub fn along<O: Operator, S: Simd, T: Stored<Wide: Float>>(
    simd: S,
    values: &[T],
    length: usize,
    identity: Vector<T, S>,
) -> Vector<T, S> {
    let lanes = Vector::<T, S>::LANES;
    if length <= lanes {
        return T::load_up_to(simd, values).first_then(length, identity);
    }
    let mut partial = [identity; 4];
    let mut strides = values[..length].chunks_exact(partial.len() * lanes);
    for stride in &mut strides {
        for (index, partial) in partial.iter_mut().enumerate() {
            *partial = O::lanewise(*partial, T::load(simd, &stride[index * lanes..]));
        }
    }
    let done = length - strides.remainder().len();
    for (index, partial) in partial.iter_mut().enumerate() {
        let start = length.min(done + index * lanes);
        let loaded = T::load_up_to(simd, &values[start..]);
        *partial = O::lanewise(*partial, loaded.first_then(lanes.min(length - start), identity));
    }
    let [a, b, c, d] = partial;
    O::lanewise(O::lanewise(a, b), O::lanewise(c, d))
}

/// Folds the lanes of vector `i` into lane `i`: a transposition that folds what it brings together.
#[inline(always)]
pub fn across<O: Operator, S, V: Floats<S>>(vectors: &[V; MAX_LANES]) -> V {
    let eight = halve::<O, S, V, _, 8>(vectors);
    let four = halve::<O, S, V, _, 4>(&eight);
    let two = halve::<O, S, V, _, 2>(&four);
    halve::<O, S, V, _, 1>(&two)[0]
}

/// One round. Vectors with few lanes skip the first ones.
#[inline(always)]
fn halve<O: Operator, S, V: Floats<S>, const FROM: usize, const TO: usize>(
    from: &[V; FROM],
) -> [V; TO] {
    let mut to = [from[0]; TO];
    for (index, to) in to.iter_mut().enumerate() {
        *to = if FROM > V::LANES {
            from[index]
        } else {
            let (even, odd) = from[2 * index].unzip(from[2 * index + 1], TO == 1);
            O::lanewise(even, odd)
        };
    }
    to
}

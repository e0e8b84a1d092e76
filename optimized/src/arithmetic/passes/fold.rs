//! Reducing each column of each row to one number.

use std::iter::zip;
use std::marker::PhantomData;

use bytemuck::{bytes_of, cast_slice, cast_slice_mut};
use jagcheck_types::DType;

use super::Rows;
use crate::arithmetic::number::{Float, Number};
use crate::simd::{Floats, Kernel, LINE_BYTES, MAX_LANES, Simd, Supported, prefetch_past};

/// A way to combine two numbers that gives the same in any order, but for rounding.
pub trait Operator {
    fn identity<N: Number>() -> N;

    fn apply<N: Number>(a: N, b: N) -> N;

    fn lanewise<S, V: Floats<S>>(a: V, b: V) -> V;
}

macro_rules! operator {
    ($name:ident from $identity:ident: |$a:ident, $b:ident| $apply:expr, $lanewise:expr) => {
        pub struct $name;

        impl Operator for $name {
            #[inline(always)]
            fn identity<N: Number>() -> N {
                N::$identity
            }

            #[inline(always)]
            fn apply<N: Number>($a: N, $b: N) -> N {
                $apply
            }

            #[inline(always)]
            fn lanewise<S, V: Floats<S>>($a: V, $b: V) -> V {
                $lanewise
            }
        }
    };
}

operator!(Sum from ZERO: |a, b| a.plus(b), a + b);
operator!(Max from LOWEST: |a, b| if a > b || a.is_nan() { a } else { b }, a.max(b));
operator!(Min from HIGHEST: |a, b| if a < b || a.is_nan() { a } else { b }, a.min(b));
// A cheaper maximum, which may pass over a NaN.
operator!(Highest from LOWEST: |a, b| if b > a { b } else { a }, a.at_least(b));

/// Combines the items of each row into its item of `totals`.
pub fn fold<O: Operator, N: Number>(simd: Supported, rows: Rows, values: &[N], totals: &mut [N]) {
    let operator = PhantomData::<O>;
    match (N::DTYPE, rows.width) {
        (DType::Float32, 1) => {
            let (values, totals) = (cast_slice::<N, f32>(values), cast_slice_mut(totals));
            simd.run(Flat { operator, bounds: rows.bounds, values, totals });
        }
        (DType::Float64, 1) => {
            let (values, totals) = (cast_slice::<N, f64>(values), cast_slice_mut(totals));
            simd.run(Flat { operator, bounds: rows.bounds, values, totals });
        }
        _ => simd.run(Columns { operator, rows, values, totals }),
    }
}

/// Plain loops, which the compiler may vectorize since they need no reordering of floats.
struct Columns<'a, O, N> {
    operator: PhantomData<O>,
    rows: Rows<'a>,
    values: &'a [N],
    totals: &'a mut [N],
}

impl<O: Operator, N: Number> Kernel for Columns<'_, O, N> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Rows { bounds, width } = self.rows;
        for (&[start, end], totals) in zip(bounds.array_windows(), self.totals.chunks_mut(width)) {
            let mut items = &self.values[start * width..end * width];
            if let [total] = totals {
                *total = items.iter().fold(*total, |total, &item| O::apply(total, item));
                continue;
            }
            while let Some(four) = items.split_off(..4 * width) {
                four.iter()
                    .step_by(LINE_BYTES / size_of::<N>())
                    .for_each(|it| prefetch_past(bytes_of(it)));
                let (ab, cd) = four.split_at(2 * width);
                let ((a, b), (c, d)) = (ab.split_at(width), cd.split_at(width));
                for (total, ((&a, &b), (&c, &d))) in zip(&mut *totals, zip(zip(a, b), zip(c, d))) {
                    *total = O::apply(*total, O::apply(O::apply(a, b), O::apply(c, d)));
                }
            }
            while let Some(item) = items.split_off(..width) {
                for (total, &value) in zip(&mut *totals, item) {
                    *total = O::apply(*total, value);
                }
            }
        }
    }
}

/// Rows of single floats. Each is folded along its length into a vector, which for a short row is
/// one load and no loop. Then as many rows as a vector has lanes are folded across, together.
struct Flat<'a, O, F> {
    operator: PhantomData<O>,
    bounds: &'a [usize],
    values: &'a [F],
    totals: &'a mut [F],
}

impl<O: Operator, F: Float> Kernel for Flat<'_, O, F> {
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
fn short_rows<O: Operator, S: Copy, V: Floats<S>>(
    simd: S,
    values: &[V::Lane],
    bounds: &[usize],
    identity: V,
) -> Option<V> {
    let (bounds, mut vectors) = (bounds.get(..=V::LANES)?, [identity; MAX_LANES]);
    let last_start = values.len().checked_sub(V::LANES)?;
    for (vector, &[start, end]) in zip(&mut vectors[..V::LANES], bounds.array_windows()) {
        if end - start > V::LANES || start > last_start {
            return None;
        }
        *vector = V::load(simd, &values[start..]).first_then(end - start, identity);
    }
    Some(across::<O, S, _>(&vectors))
}

/// Folds the first `length` of `values`. Those after them are loaded too, and then replaced.
#[inline(always)]
fn along<O: Operator, S: Copy, V: Floats<S>>(
    simd: S,
    values: &[V::Lane],
    length: usize,
    identity: V,
) -> V {
    if length <= V::LANES {
        return V::load_up_to(simd, values).first_then(length, identity);
    }
    let mut partial = [identity; 4];
    let mut strides = values[..length].chunks_exact(partial.len() * V::LANES);
    for stride in &mut strides {
        for (index, partial) in partial.iter_mut().enumerate() {
            *partial = O::lanewise(*partial, V::load(simd, &stride[index * V::LANES..]));
        }
    }
    let done = length - strides.remainder().len();
    for (index, partial) in partial.iter_mut().enumerate() {
        let start = length.min(done + index * V::LANES);
        let loaded = V::load_up_to(simd, &values[start..]);
        *partial = O::lanewise(*partial, loaded.first_then(V::LANES.min(length - start), identity));
    }
    let [a, b, c, d] = partial;
    O::lanewise(O::lanewise(a, b), O::lanewise(c, d))
}

/// Folds the lanes of vector `i` into lane `i`: a transposition that folds what it brings together.
#[inline(always)]
fn across<O: Operator, S, V: Floats<S>>(vectors: &[V; MAX_LANES]) -> V {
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

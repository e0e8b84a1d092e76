//! Reducing each column of each row to one number.

mod flat;
mod operator;
mod wide;

use std::iter::zip;
use std::marker::PhantomData;

use bytemuck::bytes_of;

use self::flat::Flat;
pub use self::flat::{across, along};
pub use self::operator::{Highest, Max, Min, Operator, Sum};
use self::wide::Wide;
use super::Rows;
use crate::arithmetic::number::{Float, Number, Stored};
use crate::simd::{Kernel, LINE_BYTES, Simd, Supported, prefetch_past};

/// Combines the items of each row into its item of `totals`.
pub fn fold<O: Operator, T: Stored<Wide: Float>>(
    simd: Supported,
    rows: Rows,
    values: &[T],
    totals: &mut [T::Wide],
) {
    let operator = PhantomData::<O>;
    match rows.width {
        1 => simd.run(Flat { operator, bounds: rows.bounds, values, totals }),
        _ => simd.run(Wide { operator, rows, values, totals }),
    }
}

pub fn fold_integers<O: Operator, N: Number>(
    simd: Supported,
    rows: Rows,
    values: &[N],
    totals: &mut [N],
) {
    simd.run(Columns { operator: PhantomData::<O>, rows, values, totals });
}

/// Plain loops, which the compiler vectorizes.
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

//! The running sums of each row.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use jagcheck_types::{Element, Indices, Result, Tensor, TensorView};

use super::blocks::Ragged;
use super::checks::{check_number, is_float};
use super::job::{Cuts, Job, Operand};
use super::number::{Float, Number, Stored, with_float, with_integer};
use super::passes::Rows;
use super::passes::scan::{FlatScan, IntegerScan, WideScan};
use super::room::Room;
use super::stage::Stage;
use crate::kernels::Kernels;
use crate::shape::Sizes;

impl Kernels {
    /// Adds to each item of `values` `[n, ...]` those before it in its row. Integers wrap.
    ///
    /// # Errors
    /// If the dtype is not a float or an integer; if `values` has no axis; if `offsets` do not rise
    /// from 0 to `n`; past a limit.
    ///
    /// ```
    /// use jagcheck_optimized::Kernels;
    ///
    /// let sums = Kernels::new().row_cumsum(&[1, 2, 3, 4], &[0, 3, 4])?;
    /// assert_eq!(sums.data(), [1, 3, 6, 4]);
    /// # Ok::<(), jagcheck_optimized::Error>(())
    /// ```
    pub fn row_cumsum<'a, T: Element>(
        &self,
        values: impl Into<TensorView<'a, T>>,
        offsets: impl Into<Indices<'a>>,
    ) -> Result<Tensor<T>> {
        let values = values.into();
        self.run_job(&Cumsum::new(self, Operand::new(&values), offsets.into())?)
    }

    /// As [`Self::row_cumsum`], into a buffer of the size of `values`.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn row_cumsum_into<'a, T: Element>(
        &self,
        values: impl Into<TensorView<'a, T>>,
        offsets: impl Into<Indices<'a>>,
        out: &mut [T],
    ) -> Result<()> {
        let values = values.into();
        self.run_job_into(&Cumsum::new(self, Operand::new(&values), offsets.into())?, out)
    }
}

struct Cumsum<'a>(Ragged<'a>);

impl<'a> Cumsum<'a> {
    fn new(kernels: &Kernels, values: Operand<'a>, offsets: Indices<'a>) -> Result<Self> {
        check_number("row_cumsum", values.dtype)?;
        Ragged::new(kernels, values, offsets).map(Self)
    }

    /// Short rows leave most lanes spare, so the sums are rounded afterwards, in full vectors.
    fn flat<T: Stored<Wide: Float>>(
        &self,
        kernels: &Kernels,
        rows: Range<usize>,
        mut out: &mut [T],
    ) {
        let (values, mut writing) = (self.0.values.data::<T>(), Stage::new(kernels.simd));
        self.0.for_each_block::<T::Wide>(kernels, rows, !T::IS_WIDE, &mut |block| {
            let mut carry = T::Wide::ZERO;
            block.for_each_piece(|Rows { bounds, .. }, piece| {
                let out = out.split_off_mut(..piece.len()).expect("one for each value");
                writing.write(out, |out| {
                    kernels.simd.run(FlatScan { bounds, values: &values[piece], carry, out });
                    carry = out.last().copied().unwrap_or(carry);
                });
            });
        });
    }

    fn wide<T: Stored<Wide: Float>>(
        &self,
        kernels: &Kernels,
        rows: Range<usize>,
        mut out: &mut [T],
    ) {
        let (values, mut totals) = (self.0.values.data::<T>(), Room::default());
        self.0.for_each_block::<T>(kernels, rows, false, &mut |block| {
            let out = out.split_off_mut(..block.elements().len()).expect("one for each value");
            let (values, totals) = (&values[block.elements()], totals.take(self.0.width));
            kernels.simd.run(WideScan { rows: block.rows, values, totals, out });
        });
    }

    fn integers<N: Number>(&self, kernels: &Kernels, rows: Range<usize>, mut out: &mut [N]) {
        let values = self.0.values.data::<N>();
        self.0.for_each_block::<N>(kernels, rows, false, &mut |block| {
            let out = out.split_off_mut(..block.elements().len()).expect("one for each value");
            kernels.simd.run(IntegerScan {
                rows: block.rows,
                values: &values[block.elements()],
                out,
            });
        });
    }
}

impl Job for Cumsum<'_> {
    fn shape(&self) -> Sizes {
        self.0.values.shape.into()
    }

    fn cuts(&self, kernels: &Kernels) -> Cuts {
        self.0.cuts(kernels, 4)
    }

    fn elements_before(&self, row: usize) -> usize {
        self.0.elements_before(row)
    }

    fn write(&self, kernels: &Kernels, rows: Range<usize>, out: &mut [u8]) {
        let dtype = self.0.values.dtype;
        if !is_float(dtype) {
            with_integer!(dtype, N => self.integers::<N>(kernels, rows, cast_slice_mut(out)));
        } else if self.0.width == 1 {
            with_float!(dtype, T => self.flat::<T>(kernels, rows, cast_slice_mut(out)));
        } else {
            with_float!(dtype, T => self.wide::<T>(kernels, rows, cast_slice_mut(out)));
        }
    }
}

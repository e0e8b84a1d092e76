//! The running sums of each row.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use jagcheck_types::{Element, Indices, Result, Tensor, TensorView};

use super::blocks::Ragged;
use super::checks::check_number;
use super::job::{Cuts, Job, Operand};
use super::number::Number;
use super::passes::scan::scan;
use super::stage::{Room, Stage, Stored, with_number};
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

    fn write_as<T: Stored>(&self, kernels: &Kernels, rows: Range<usize>, mut out: &mut [T]) {
        let (values, width) = (self.0.values.data::<T>(), self.0.width);
        let (mut reading, mut writing) = (Stage::new(kernels.simd), Stage::new(kernels.simd));
        let mut carry = Room::default();
        let is_reread = !T::IS_WIDE;
        self.0.for_each_block::<T::Wide>(kernels, rows, is_reread, &mut |block| {
            let carry = carry.filled(width, T::Wide::ZERO);
            block.for_each_piece(|rows, piece| {
                let out = out.split_off_mut(..piece.len()).expect("an element for each value");
                writing.write(out, |sums| {
                    scan(kernels.simd, rows, reading.read(&values[piece]), carry, sums);
                    if !block.is_one_piece() {
                        carry.copy_from_slice(&sums[sums.len() - width..]);
                    }
                });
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
        with_number!(self.0.values.dtype, T => self.write_as::<T>(kernels, rows, cast_slice_mut(out)));
    }
}

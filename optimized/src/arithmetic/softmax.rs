//! The softmax along each row.

mod workspace;

use std::ops::Range;

use bytemuck::cast_slice_mut;
use jagcheck_types::{Element, Indices, Result, Tensor, TensorView};

use self::workspace::Workspace;
use super::blocks::Ragged;
use super::checks::check_float;
use super::job::{Cuts, Job, Operand};
use super::number::{Float, Stored, with_float};
use super::passes::packs::are_short;
use super::stage::Stage;
use crate::kernels::Kernels;
use crate::shape::Sizes;

impl Kernels {
    /// The softmax of `values` `[n, ...]` along each row. An element of -inf gives 0, even if its
    /// whole row is -inf.
    ///
    /// # Errors
    /// If the dtype is not a float; if `values` has no axis; if `offsets` do not rise from 0 to `n`;
    /// past a limit.
    ///
    /// ```
    /// use jagcheck_optimized::Kernels;
    ///
    /// let weights = Kernels::new().row_softmax(&[900.0, 900.0, -5.0], &[0, 2, 3])?;
    /// assert_eq!(weights.data(), [0.5, 0.5, 1.0]);
    /// # Ok::<(), jagcheck_optimized::Error>(())
    /// ```
    pub fn row_softmax<'a, T: Element>(
        &self,
        values: impl Into<TensorView<'a, T>>,
        offsets: impl Into<Indices<'a>>,
    ) -> Result<Tensor<T>> {
        let values = values.into();
        self.run_job(&Softmax::new(self, Operand::new(&values), offsets.into())?)
    }

    /// As [`Self::row_softmax`], into a buffer of the size of `values`.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn row_softmax_into<'a, T: Element>(
        &self,
        values: impl Into<TensorView<'a, T>>,
        offsets: impl Into<Indices<'a>>,
        out: &mut [T],
    ) -> Result<()> {
        let values = values.into();
        self.run_job_into(&Softmax::new(self, Operand::new(&values), offsets.into())?, out)
    }
}

struct Softmax<'a>(Ragged<'a>);

impl<'a> Softmax<'a> {
    fn new(kernels: &Kernels, values: Operand<'a>, offsets: Indices<'a>) -> Result<Self> {
        check_float("row_softmax", values.dtype)?;
        Ragged::new(kernels, values, offsets).map(Self)
    }

    fn write_as<T: Stored<Wide: Float>>(
        &self,
        kernels: &Kernels,
        rows: Range<usize>,
        mut out: &mut [T],
    ) {
        let Ragged { values, offsets, width } = self.0;
        let (values, simd) = (values.data::<T>(), kernels.simd);
        let (mut reading, mut writing) = (Stage::new(simd), Stage::new(simd));
        let mut workspace = Workspace::new(simd);
        // All the rows decide, so that the bits do not depend on the blocks.
        let lanes = simd.lanes::<T::Wide>();
        let are_packed = width == 1 && are_short(offsets.rows(), values.len(), lanes);
        // Staggered rows are read again at once, however large the block is.
        let is_reread = width > 1 || are_packed;
        self.0.for_each_block::<T::Wide>(kernels, rows, is_reread, &mut |block| {
            let out = out.split_off_mut(..block.elements().len()).expect("one for each value");
            if !block.is_one_piece() {
                return workspace.in_pieces(block, values, out);
            }
            let values = &values[block.elements()];
            if !are_packed {
                return workspace.whole(block.rows, values, out);
            }
            // Packs overlap, so many values would be converted twice in registers.
            let values = reading.read(values);
            writing.write(out, |out| workspace.in_packs(block.rows.bounds, values, out));
        });
    }
}

impl Job for Softmax<'_> {
    fn shape(&self) -> Sizes {
        self.0.values.shape.into()
    }

    fn cuts(&self, kernels: &Kernels) -> Cuts {
        self.0.cuts(kernels, 16)
    }

    fn elements_before(&self, row: usize) -> usize {
        self.0.elements_before(row)
    }

    fn write(&self, kernels: &Kernels, rows: Range<usize>, out: &mut [u8]) {
        with_float!(self.0.values.dtype, T => self.write_as::<T>(kernels, rows, cast_slice_mut(out)));
    }
}

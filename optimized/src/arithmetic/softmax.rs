//! The softmax along each row.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use jagcheck_types::{Element, Indices, Result, Tensor, TensorView};

use super::blocks::Ragged;
use super::checks::check_float;
use super::job::{Cuts, Job, Operand};
use super::number::{Float, Number};
use super::passes::Rows;
use super::passes::exp::{Exp, reciprocal_of_total};
use super::passes::fold::{Max, Sum, fold};
use super::passes::spread::{Scale, Shift};
use super::stage::{Room, Stage, Stored, with_float};
use crate::kernels::Kernels;
use crate::shape::Sizes;
use crate::simd::Supported;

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

    /// The exponentials have a pass of their own, so that short rows waste no lanes on them. Those
    /// of a row in many pieces are computed twice, which keeps the scratch memory to one piece.
    fn write_as<T: Stored<Wide: Float>>(
        &self,
        kernels: &Kernels,
        rows: Range<usize>,
        mut out: &mut [T],
    ) {
        let (values, simd) = (self.0.values.data::<T>(), kernels.simd);
        let (mut reading, mut writing) = (Stage::new(simd), Stage::new(simd));
        let [mut maxima, mut totals, mut weights] = [(); 3].map(|()| Room::default());
        self.0.for_each_block::<T::Wide>(kernels, rows, &mut |block| {
            // A finite start keeps -inf from being subtracted from itself.
            let maxima = maxima.filled(block.rows.columns(), T::Wide::LOWEST_FINITE);
            block.for_each_piece(|rows, piece| {
                fold::<Max, _>(simd, rows, reading.read(&values[piece]), maxima);
            });

            let totals = totals.filled(block.rows.columns(), T::Wide::ZERO);
            block.for_each_piece(|rows, piece| {
                let weights = weights.take(piece.len());
                weigh(simd, rows, reading.read(&values[piece]), maxima, weights);
                fold::<Sum, _>(simd, rows, weights, totals);
            });
            totals.iter_mut().for_each(|total| *total = reciprocal_of_total(*total));

            block.for_each_piece(|rows, piece| {
                let weights = weights.take(piece.len());
                if !block.is_one_piece() {
                    weigh(simd, rows, reading.read(&values[piece]), maxima, weights);
                }
                let out = out.split_off_mut(..weights.len()).expect("an element for each value");
                writing.write(out, |out| {
                    simd.run(Scale { rows, values: weights, operands: totals, out })
                });
            });
        });
    }
}

fn weigh<F: Float>(simd: Supported, rows: Rows, values: &[F], maxima: &[F], weights: &mut [F]) {
    simd.run(Shift { rows, values, operands: maxima, out: weights });
    simd.run(Exp(weights));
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

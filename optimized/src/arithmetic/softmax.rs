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
use super::passes::fold::{Highest, Sum, fold};
use super::passes::spread::{ExpOfMinus, Minus, Times, spread};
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

    /// The exponentials of a row in many pieces are computed twice, to keep the scratch to one piece.
    fn write_as<T: Stored<Wide: Float>>(
        &self,
        kernels: &Kernels,
        rows: Range<usize>,
        mut out: &mut [T],
    ) {
        let (values, simd) = (self.0.values.data::<T>(), kernels.simd);
        let (mut reading, mut writing) = (Stage::new(simd), Stage::new(simd));
        let [mut maxima, mut totals, mut weights] = [(); 3].map(|()| Room::default());
        let is_reread = true;
        self.0.for_each_block::<T::Wide>(kernels, rows, is_reread, &mut |block| {
            // A finite start keeps -inf from being subtracted from itself.
            let maxima = maxima.filled(block.rows.columns(), T::Wide::LOWEST_FINITE);
            block.for_each_piece(|rows, piece| {
                fold::<Highest, _>(simd, rows, reading.read(&values[piece]), maxima);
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
                writing.write(out, |out| spread::<Times, _>(simd, rows, weights, totals, out));
            });
        });
    }
}

/// Short rows and narrow items would waste most lanes, so their exponentials get a pass of their own.
fn weigh<F: Float>(simd: Supported, rows: Rows, values: &[F], maxima: &[F], weights: &mut [F]) {
    let runs = if rows.width == 1 { maxima.len() } else { rows.items() };
    if size_of_val(values) >= runs * 2 * simd.vector_bytes() {
        spread::<ExpOfMinus, _>(simd, rows, values, maxima, weights);
    } else {
        spread::<Minus, _>(simd, rows, values, maxima, weights);
        simd.run(Exp(weights));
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

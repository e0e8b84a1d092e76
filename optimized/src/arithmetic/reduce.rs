//! The sum, mean, maximum or minimum of each row.

use std::iter::zip;
use std::ops::Range;

use bytemuck::cast_slice_mut;
use jagcheck_types::{Element, Indices, Reduction, Result, Tensor, TensorView};

use super::blocks::Ragged;
use super::checks::{check_reducible, is_float, reduced_sizes};
use super::job::{Cuts, Job, Operand};
use super::number::{Float, Number, Stored, with_float, with_integer};
use super::passes::Rows;
use super::passes::fold::{Max, Min, Operator, Sum, fold, fold_integers};
use super::stage::Stage;
use crate::kernels::Kernels;
use crate::shape::Sizes;

impl Kernels {
    /// Reduces each row of `values` `[n, ...]`, giving `[rows, ...]`. Row `i` is the items from
    /// `offsets[i]` up to `offsets[i + 1]`.
    ///
    /// 16-bit floats are computed as float32 and rounded once, here and in all arithmetic over rows.
    /// The maximum or minimum of a row that holds a NaN is NaN.
    ///
    /// # Errors
    /// If the dtype is not a float or an integer, or a mean is asked of integers; if `values` has no
    /// axis; if `offsets` do not rise from 0 to `n`; past a limit.
    ///
    /// ```
    /// use jagcheck_optimized::{Kernels, Reduction};
    ///
    /// let sums = Kernels::new().row_reduce(&[1, 2, 3], &[0, 2, 2, 3], Reduction::Sum)?;
    /// assert_eq!(sums.data(), [3, 0, 3]);
    /// # Ok::<(), jagcheck_optimized::Error>(())
    /// ```
    pub fn row_reduce<'a, T: Element>(
        &self,
        values: impl Into<TensorView<'a, T>>,
        offsets: impl Into<Indices<'a>>,
        reduction: Reduction,
    ) -> Result<Tensor<T>> {
        let values = values.into();
        self.run_job(&Reduce::new(self, Operand::new(&values), offsets.into(), reduction)?)
    }

    /// As [`Self::row_reduce`], into a buffer of one item for each row.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn row_reduce_into<'a, T: Element>(
        &self,
        values: impl Into<TensorView<'a, T>>,
        offsets: impl Into<Indices<'a>>,
        reduction: Reduction,
        out: &mut [T],
    ) -> Result<()> {
        let values = values.into();
        self.run_job_into(
            &Reduce::new(self, Operand::new(&values), offsets.into(), reduction)?,
            out,
        )
    }
}

struct Reduce<'a> {
    input: Ragged<'a>,
    reduction: Reduction,
}

impl<'a> Reduce<'a> {
    fn new(
        kernels: &Kernels,
        values: Operand<'a>,
        offsets: Indices<'a>,
        reduction: Reduction,
    ) -> Result<Self> {
        check_reducible(values.dtype, reduction)?;
        Ok(Self { input: Ragged::new(kernels, values, offsets)?, reduction })
    }

    fn write_by<O: Operator>(&self, kernels: &Kernels, rows: Range<usize>, out: &mut [u8]) {
        let dtype = self.input.values.dtype;
        if is_float(dtype) {
            with_float!(dtype, T => self.floats::<O, T>(kernels, rows, cast_slice_mut(out)));
        } else {
            with_integer!(dtype, N => self.integers::<O, N>(kernels, rows, cast_slice_mut(out)));
        }
    }

    fn floats<O: Operator, T: Stored<Wide: Float>>(
        &self,
        kernels: &Kernels,
        rows: Range<usize>,
        mut out: &mut [T],
    ) {
        let (values, mut writing) = (self.input.values.data::<T>(), Stage::new(kernels.simd));
        self.input.for_each_block::<T::Wide>(kernels, rows, false, &mut |block| {
            let out = out.split_off_mut(..block.rows.columns()).expect("an item for each row");
            writing.write(out, |totals| {
                totals.fill(O::identity());
                block.for_each_piece(|rows, piece| {
                    fold::<O, T>(kernels.simd, rows, &values[piece], totals)
                });
                if self.reduction == Reduction::Mean {
                    divide_by_lengths(block.rows, totals);
                }
            });
        });
    }

    fn integers<O: Operator, N: Number>(
        &self,
        kernels: &Kernels,
        rows: Range<usize>,
        mut out: &mut [N],
    ) {
        let values = self.input.values.data::<N>();
        self.input.for_each_block::<N>(kernels, rows, false, &mut |block| {
            let totals = out.split_off_mut(..block.rows.columns()).expect("an item for each row");
            totals.fill(O::identity());
            fold_integers::<O, N>(kernels.simd, block.rows, &values[block.elements()], totals);
        });
    }
}

fn divide_by_lengths<F: Float>(Rows { bounds, width }: Rows, sums: &mut [F]) {
    for (&[start, end], sums) in zip(bounds.array_windows(), sums.chunks_mut(width)) {
        let length = F::of((end - start) as f64);
        sums.iter_mut().for_each(|sum| *sum = *sum / length);
    }
}

impl Job for Reduce<'_> {
    fn shape(&self) -> Sizes {
        reduced_sizes(self.input.offsets.rows(), &self.input.values.shape[1..])
    }

    fn cuts(&self, kernels: &Kernels) -> Cuts {
        self.input.cuts(kernels, 2)
    }

    fn elements_before(&self, row: usize) -> usize {
        row * self.input.width
    }

    fn write(&self, kernels: &Kernels, rows: Range<usize>, out: &mut [u8]) {
        match self.reduction {
            Reduction::Sum | Reduction::Mean => self.write_by::<Sum>(kernels, rows, out),
            Reduction::Max => self.write_by::<Max>(kernels, rows, out),
            Reduction::Min => self.write_by::<Min>(kernels, rows, out),
        }
    }
}

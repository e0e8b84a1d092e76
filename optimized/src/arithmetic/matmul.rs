//! Each row times a matrix of its own.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use jagcheck_types::{Element, Indices, Result, Tensor, TensorView};

use super::checks::{Cover, check_float, check_size, sizes_of};
use super::job::{Cuts, Job, Offsets, Operand, PRODUCTS_PER_BYTE, runs};
use super::left::Left;
use super::number::{Float, Stored, with_float};
use super::product::{Multiplier, Product, items_at_a_time};
use super::stage::Stage;
use crate::kernels::Kernels;
use crate::shape::Sizes;
use crate::simd::LEAD_BYTES;

impl Kernels {
    /// Multiplies each row of `values` `[n, k]` by its matrix of `weights` `[rows, k, m]`, giving
    /// `[n, m]`. This is a grouped GEMM.
    ///
    /// # Errors
    /// If the dtype is not a float; if a rank or a size is not as above; if `offsets` do not rise
    /// from 0 to `n`; past a limit.
    ///
    /// ```
    /// use jagcheck_optimized::{Kernels, TensorView};
    ///
    /// let values = TensorView::new(&[3, 1], &[1.0, 2.0, 3.0])?;
    /// let weights = TensorView::new(&[2, 1, 1], &[10.0, 100.0])?;
    /// let products = Kernels::new().row_matmul(values, &[0, 2, 3], weights)?;
    /// assert_eq!(products.data(), [10.0, 20.0, 300.0]);
    /// # Ok::<(), jagcheck_optimized::Error>(())
    /// ```
    pub fn row_matmul<'a, T: Element>(
        &self,
        values: impl Into<TensorView<'a, T>>,
        offsets: impl Into<Indices<'a>>,
        weights: impl Into<TensorView<'a, T>>,
    ) -> Result<Tensor<T>> {
        let (values, weights) = (values.into(), weights.into());
        self.run_job(&Matmul::new(
            self,
            Operand::new(&values),
            offsets.into(),
            Operand::new(&weights),
        )?)
    }

    /// As [`Self::row_matmul`], into a buffer of `n * m` elements.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn row_matmul_into<'a, T: Element>(
        &self,
        values: impl Into<TensorView<'a, T>>,
        offsets: impl Into<Indices<'a>>,
        weights: impl Into<TensorView<'a, T>>,
        out: &mut [T],
    ) -> Result<()> {
        let (values, weights) = (values.into(), weights.into());
        self.run_job_into(
            &Matmul::new(self, Operand::new(&values), offsets.into(), Operand::new(&weights))?,
            out,
        )
    }
}

struct Matmul<'a> {
    values: Operand<'a>,
    offsets: Offsets<'a>,
    weights: Operand<'a>,
    items: usize,
    depth: usize,
    columns: usize,
}

impl<'a> Matmul<'a> {
    fn new(
        kernels: &Kernels,
        values: Operand<'a>,
        offsets: Indices<'a>,
        weights: Operand<'a>,
    ) -> Result<Self> {
        check_float("row_matmul", values.dtype)?;
        let [items, depth] = sizes_of("values", values.shape)?;
        let [matrices, weights_depth, columns] = sizes_of("weights", weights.shape)?;
        let offsets = Offsets::new(kernels, offsets, Cover::of_values(items))?;
        check_size("weights", 0, matrices, offsets.rows())?;
        check_size("weights", 1, weights_depth, depth)?;
        Ok(Self { values, offsets, weights, items, depth, columns })
    }

    fn write_as<T: Stored<Wide: Float>>(
        &self,
        kernels: &Kernels,
        items: Range<usize>,
        mut out: &mut [T],
    ) {
        let Self { offsets, depth, columns, .. } = *self;
        let (values, weights) = (self.values.data::<T>(), self.weights.data::<T>());
        let mut writing = Stage::new(kernels.simd);
        let mut multiplier = Multiplier::new(kernels);
        let lead = LEAD_BYTES / size_of::<T>();
        for (row, items) in offsets.rows_over(items) {
            let (right, later) = weights[row * depth * columns..].split_at(depth * columns);
            let upcoming = &later[..later.len().min(right.len().max(lead))];
            for run in runs(items, items_at_a_time(kernels)) {
                let values = &values[run.start * depth..run.end * depth];
                let left = Left { values, shape: [run.len(), depth], transposed_columns: None };
                let out = out.split_off_mut(..run.len() * columns).expect("an item for each item");
                writing.write(out, |out| {
                    multiplier.multiply(Product {
                        left,
                        all_rows: offsets.items(row).len(),
                        right,
                        columns,
                        out,
                        adds: false,
                        upcoming,
                    });
                });
            }
        }
    }
}

impl Job for Matmul<'_> {
    fn shape(&self) -> Sizes {
        Sizes::from_slice(&[self.items, self.columns])
    }

    fn cuts(&self, kernels: &Kernels) -> Cuts {
        let item_cost = self.columns * (self.depth / PRODUCTS_PER_BYTE + 1);
        kernels.even_cuts(self.items, &|item| item.saturating_mul(item_cost))
    }

    fn elements_before(&self, item: usize) -> usize {
        item * self.columns
    }

    fn write(&self, kernels: &Kernels, items: Range<usize>, out: &mut [u8]) {
        with_float!(self.values.dtype, T => self.write_as::<T>(kernels, items, cast_slice_mut(out)));
    }
}

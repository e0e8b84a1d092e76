//! The product of two tensors over the items of each row.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use jagcheck_types::{Element, Indices, Result, Tensor, TensorView};

use super::checks::{Cover, check_float, check_size, sizes_of};
use super::job::{Cuts, Job, Offsets, Operand, PRODUCTS_PER_BYTE, runs};
use super::left::Left;
use super::number::{Float, Number, Stored, with_float};
use super::product::{Multiplier, Product, items_at_a_time};
use super::stage::Stage;
use crate::kernels::Kernels;
use crate::shape::Sizes;

impl Kernels {
    /// For each row of `a` `[n, k]` and `b` `[n, m]`, the first transposed times the second, giving
    /// `[rows, k, m]`. This is the gradient of the weights of [`Self::row_matmul`].
    ///
    /// # Errors
    /// If the dtype is not a float; if a rank or a size is not as above; if `offsets` do not rise
    /// from 0 to `n`; past a limit.
    ///
    /// ```
    /// use jagcheck_optimized::{Kernels, TensorView};
    ///
    /// let a = TensorView::new(&[3, 1], &[1.0, 2.0, 3.0])?;
    /// let products = Kernels::new().row_contract(a, a, &[0, 2, 3])?;
    /// assert_eq!((products.shape(), products.data()), (&[2, 1, 1][..], &[5.0, 9.0][..]));
    /// # Ok::<(), jagcheck_optimized::Error>(())
    /// ```
    pub fn row_contract<'a, T: Element>(
        &self,
        a: impl Into<TensorView<'a, T>>,
        b: impl Into<TensorView<'a, T>>,
        offsets: impl Into<Indices<'a>>,
    ) -> Result<Tensor<T>> {
        let (a, b) = (a.into(), b.into());
        self.run_job(&Contract::new(self, Operand::new(&a), Operand::new(&b), offsets.into())?)
    }

    /// As [`Self::row_contract`], into a buffer of `rows * k * m` elements.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn row_contract_into<'a, T: Element>(
        &self,
        a: impl Into<TensorView<'a, T>>,
        b: impl Into<TensorView<'a, T>>,
        offsets: impl Into<Indices<'a>>,
        out: &mut [T],
    ) -> Result<()> {
        let (a, b) = (a.into(), b.into());
        self.run_job_into(
            &Contract::new(self, Operand::new(&a), Operand::new(&b), offsets.into())?,
            out,
        )
    }
}

/// Its parts are the *lines* of the result, of which each row has one for each column of `a`.
struct Contract<'a> {
    a: Operand<'a>,
    b: Operand<'a>,
    offsets: Offsets<'a>,
    a_width: usize,
    b_width: usize,
}

impl<'a> Contract<'a> {
    fn new(
        kernels: &Kernels,
        a: Operand<'a>,
        b: Operand<'a>,
        offsets: Indices<'a>,
    ) -> Result<Self> {
        check_float("row_contract", a.dtype)?;
        let ([size, a_width], [b_size, b_width]) =
            (sizes_of("a", a.shape)?, sizes_of("b", b.shape)?);
        let offsets =
            Offsets::new(kernels, offsets, Cover { argument: "offsets", tensor: "a", size })?;
        check_size("b", 0, b_size, size)?;
        Ok(Self { a, b, offsets, a_width, b_width })
    }

    fn write_as<T: Stored<Wide: Float>>(
        &self,
        kernels: &Kernels,
        mut lines: Range<usize>,
        mut out: &mut [T],
    ) {
        let Self { offsets, a_width, b_width: columns, .. } = *self;
        let (a, b) = (self.a.data::<T>(), self.b.data::<T>());
        let mut writing = Stage::new(kernels.simd);
        let mut multiplier = Multiplier::new(kernels);
        while !lines.is_empty() {
            let (items, first) = (offsets.items(lines.start / a_width), lines.start % a_width);
            let count = lines.len().min(a_width - first);
            writing.write(out.split_off_mut(..count * columns).expect("these lines"), |out| {
                if items.is_empty() {
                    out.fill(T::Wide::ZERO);
                }
                for run in runs(items.clone(), items_at_a_time(kernels)) {
                    multiplier.multiply(Product {
                        left: Left {
                            values: &a[run.start * a_width..run.end * a_width],
                            shape: [run.len(), a_width],
                            transposed_columns: Some(first..first + count),
                        },
                        all_rows: a_width,
                        right: &b[run.start * columns..run.end * columns],
                        columns,
                        out,
                        adds: run.start > items.start,
                        upcoming: &[],
                    });
                }
            });
            lines.start += count;
        }
    }
}

impl Job for Contract<'_> {
    fn shape(&self) -> Sizes {
        Sizes::from_slice(&[self.offsets.rows(), self.a_width, self.b_width])
    }

    fn cuts(&self, kernels: &Kernels) -> Cuts {
        let Self { offsets, a_width, b_width, .. } = *self;
        // Writing a cell costs about as much as 16 more items would.
        let weight_before = |row: usize| offsets.start(row.min(offsets.rows())) + 16 * row;
        kernels.even_cuts(offsets.rows() * a_width, &|line| {
            let (row, lines) = (line / a_width, line % a_width);
            let weight = weight_before(row) * (a_width - lines) + weight_before(row + 1) * lines;
            weight.saturating_mul(b_width) / PRODUCTS_PER_BYTE
        })
    }

    fn elements_before(&self, line: usize) -> usize {
        line * self.b_width
    }

    fn write(&self, kernels: &Kernels, lines: Range<usize>, out: &mut [u8]) {
        with_float!(self.a.dtype, T => self.write_as::<T>(kernels, lines, cast_slice_mut(out)));
    }
}

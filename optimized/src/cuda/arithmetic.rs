//! Reductions, softmax and running sums over rows, on the device.

mod format;
mod passes;
mod tiling;

use jagcheck_types::{Element, Indices, Reduction, Result};

use self::passes::{Operation, Rows};
use super::gpu::Gpu;
use super::operand::{IndexInput, Input, Output};
use super::partition::{DeviceLevel, DevicePartitions};
use super::tensor::DeviceTensor;
use crate::arithmetic::checks::{
    Cover, check_float, check_number, check_reducible, reduced_sizes, split_values,
};
use crate::kernels::check_out_length;
use crate::partition::Ordered;
use crate::shape::Sizes;

/// Where the rows of an operation's values start and end.
///
/// An [`IndexInput`] converts into it, and is validated by each call, which waits for the verdict.
/// So does a reference to [`DevicePartitions`], whose innermost level is used with no wait.
///
/// ```
/// use jagcheck_optimized::Reduction;
/// use jagcheck_optimized::cuda::{Gpu, IndexInput};
///
/// # #[cfg(feature = "cuda-host")] {
/// # let gpu = Gpu::emulated();
/// let (values, offsets) = (gpu.upload(&[1, 2, 3])?, gpu.upload(&[0, 2, 2, 3])?);
/// let sums = gpu.row_reduce(&values, IndexInput::new(&offsets), Reduction::Sum)?;
/// assert_eq!(gpu.download(&sums)?.data(), [3, 0, 3]);
///
/// let rows = gpu.validate_splits(&[IndexInput::new(&offsets)])?;
/// assert_eq!(gpu.download(&gpu.row_cumsum(&values, &rows)?)?.data(), [1, 3, 3]);
/// # }
/// # Ok::<(), jagcheck_optimized::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Offsets<'a>(Source<'a>);

#[derive(Clone, Copy, Debug)]
enum Source<'a> {
    Unchecked(IndexInput<'a>),
    Valid(&'a DeviceLevel<'a>),
}

impl<'a> From<IndexInput<'a>> for Offsets<'a> {
    fn from(offsets: IndexInput<'a>) -> Self {
        Self(Source::Unchecked(offsets))
    }
}

impl<'a> From<Indices<'a>> for Offsets<'a> {
    fn from(offsets: Indices<'a>) -> Self {
        IndexInput::from(offsets).into()
    }
}

impl<'a> From<&'a DevicePartitions<'_>> for Offsets<'a> {
    fn from(partitions: &'a DevicePartitions) -> Self {
        Self(Source::Valid(partitions.innermost_level()))
    }
}

impl Gpu {
    /// The sum, mean, maximum or minimum of each row: `[n, inner...]` to `[rows, inner...]`.
    ///
    /// # Errors
    /// If the values are not floats or integers, or are integers for a mean; if they have no axis;
    /// or unless the offsets start at 0, never fall and end at `n`.
    pub fn row_reduce<'a, T: Element>(
        &self,
        values: impl Into<Input<'a, T>>,
        offsets: impl Into<Offsets<'a>>,
        reduction: Reduction,
    ) -> Result<DeviceTensor<T>> {
        self.over_rows(Operation::Reduce(reduction), &values.into(), offsets.into())
    }

    /// As [`Self::row_reduce`], into a buffer of the result's size.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn row_reduce_into<'a, 'o, T: Element>(
        &self,
        values: impl Into<Input<'a, T>>,
        offsets: impl Into<Offsets<'a>>,
        reduction: Reduction,
        out: impl Into<Output<'o, T>>,
    ) -> Result<()> {
        let operation = Operation::Reduce(reduction);
        self.over_rows_into(operation, &values.into(), offsets.into(), out.into())
    }

    /// The softmax along each row, in the shape of the values.
    ///
    /// # Errors
    /// As [`Self::row_reduce`] for a mean.
    pub fn row_softmax<'a, T: Element>(
        &self,
        values: impl Into<Input<'a, T>>,
        offsets: impl Into<Offsets<'a>>,
    ) -> Result<DeviceTensor<T>> {
        self.over_rows(Operation::Softmax, &values.into(), offsets.into())
    }

    /// As [`Self::row_softmax`], into a buffer as large as the values.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn row_softmax_into<'a, 'o, T: Element>(
        &self,
        values: impl Into<Input<'a, T>>,
        offsets: impl Into<Offsets<'a>>,
        out: impl Into<Output<'o, T>>,
    ) -> Result<()> {
        self.over_rows_into(Operation::Softmax, &values.into(), offsets.into(), out.into())
    }

    /// The sum of each item and those before it in its row, in the shape of the values.
    ///
    /// # Errors
    /// As [`Self::row_reduce`] for a sum.
    pub fn row_cumsum<'a, T: Element>(
        &self,
        values: impl Into<Input<'a, T>>,
        offsets: impl Into<Offsets<'a>>,
    ) -> Result<DeviceTensor<T>> {
        self.over_rows(Operation::Cumsum, &values.into(), offsets.into())
    }

    /// As [`Self::row_cumsum`], into a buffer as large as the values.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn row_cumsum_into<'a, 'o, T: Element>(
        &self,
        values: impl Into<Input<'a, T>>,
        offsets: impl Into<Offsets<'a>>,
        out: impl Into<Output<'o, T>>,
    ) -> Result<()> {
        self.over_rows_into(Operation::Cumsum, &values.into(), offsets.into(), out.into())
    }

    fn over_rows<T: Element>(
        &self,
        operation: Operation,
        values: &Input<T>,
        offsets: Offsets,
    ) -> Result<DeviceTensor<T>> {
        self.with_checked(operation, values, offsets, |level, shape| {
            let mut out = self.unwritten_within_limits(shape)?;
            self.queue(operation, values, level, (&mut out).into())?;
            Ok(out)
        })
    }

    fn over_rows_into<T: Element>(
        &self,
        operation: Operation,
        values: &Input<T>,
        offsets: Offsets,
        out: Output<T>,
    ) -> Result<()> {
        self.with_checked(operation, values, offsets, |level, shape| {
            check_out_length(out.len(), self.host.element_count(shape)?)?;
            self.queue(operation, values, level, out)
        })
    }

    /// Checks the arguments, and gives `work` the rows and the shape of the result.
    fn with_checked<T: Element, R>(
        &self,
        operation: Operation,
        values: &Input<T>,
        Offsets(offsets): Offsets,
        work: impl FnOnce(&DeviceLevel, &[usize]) -> Result<R>,
    ) -> Result<R> {
        match operation {
            Operation::Reduce(reduction) => check_reducible(T::DTYPE, reduction)?,
            Operation::Softmax => check_float("row_softmax", T::DTYPE)?,
            Operation::Cumsum => check_number("row_cumsum", T::DTYPE)?,
        }
        let (items, inner) = split_values(values.shape())?;
        let cover = Cover::of_values(items);
        let level = match offsets {
            Source::Unchecked(given) => &self.validate_offsets(given, cover)?,
            Source::Valid(level) => {
                cover.check_ends(Some((0, level.extent().items as i64)))?;
                level
            }
        };
        let shape: Sizes = match operation {
            Operation::Reduce(_) => reduced_sizes(level.extent().rows, inner),
            _ => values.shape().into(),
        };
        work(level, &shape)
    }

    fn queue<T: Element>(
        &self,
        operation: Operation,
        values: &Input<T>,
        level: &DeviceLevel,
        out: Output<T>,
    ) -> Result<()> {
        if out.len() == 0 {
            return Ok(());
        }
        self.run(|job| {
            let rows = Rows {
                dtype: T::DTYPE,
                values: job.read(values.bytes()?)?,
                columns: values.shape()[1..].iter().product(),
                level,
            };
            let out = job.write(out.bytes()?)?;
            job.over_rows(operation, rows, out)
        })
    }
}

//! The checks on dtypes, shapes and offsets, which the processor and the GPU share.
//!
//! An operation checks its dtype, its ranks, its offsets and then its sizes. The limits on the
//! result come last, from [`Kernels::element_count`](crate::Kernels::element_count).

use jagcheck_types::DType::{self, *};
use jagcheck_types::{Error, Indices, PartitionFault, Reduction, Result};

use crate::partition::{LargestStep, first_fault};
use crate::shape::Sizes;
use crate::simd::Supported;

pub fn is_float(dtype: DType) -> bool {
    matches!(dtype, Float16 | BFloat16 | Float32 | Float64)
}

pub fn check_float(operation: &'static str, dtype: DType) -> Result<()> {
    if is_float(dtype) { Ok(()) } else { Err(Error::UnsupportedDType { operation, dtype }) }
}

/// A float or an integer.
pub fn check_number(operation: &'static str, dtype: DType) -> Result<()> {
    match dtype {
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 => Ok(()),
        _ => check_float(operation, dtype),
    }
}

pub fn check_reducible(dtype: DType, reduction: Reduction) -> Result<()> {
    check_number("row_reduce", dtype)?;
    if reduction == Reduction::Mean { check_float("mean", dtype) } else { Ok(()) }
}

/// The number of items in `values`, and the shape of each.
pub fn split_values(values: &[usize]) -> Result<(usize, &[usize])> {
    let (&items, inner) = values.split_first().ok_or(Error::RankTooLow {
        argument: "values",
        least: 1,
        actual: 0,
    })?;
    Ok((items, inner))
}

/// The sizes of a tensor that must have `RANK` axes.
pub fn sizes_of<const RANK: usize>(
    argument: &'static str,
    shape: &[usize],
) -> Result<[usize; RANK]> {
    shape.try_into().map_err(|_| Error::RankMismatch {
        argument,
        expected: RANK,
        actual: shape.len(),
    })
}

pub fn check_size(
    argument: &'static str,
    axis: usize,
    actual: usize,
    expected: usize,
) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    Err(Error::SizeMismatch { argument, axis, expected: expected as u64, actual: actual as u64 })
}

/// The shape of a reduction.
pub fn reduced_sizes(rows: usize, inner: &[usize]) -> Sizes {
    [rows].iter().chain(inner).copied().collect()
}

/// An argument that holds offsets, and the tensor whose first axis they must cover.
#[derive(Clone, Copy, Debug)]
pub struct Cover {
    pub argument: &'static str,
    pub tensor: &'static str,
    pub size: usize,
}

impl Cover {
    pub fn of_values(size: usize) -> Self {
        Self { argument: "offsets", tensor: "values", size }
    }

    /// Checks offsets that are in the processor's memory.
    pub fn check(self, simd: Supported, offsets: Indices) -> Result<()> {
        if simd.run(LargestStep(offsets)).is_none() {
            return Err(self.disorder(offsets.iter()));
        }
        self.check_ends(offsets.iter().next().zip(offsets.iter().next_back()))
    }

    /// Finds, slowly, the negative offset or the step down that a scan only detected.
    #[cold]
    pub fn disorder(self, offsets: impl Iterator<Item = i64>) -> Error {
        self.blame(first_fault(offsets, true).unwrap_or(PartitionFault::Overflow))
    }

    /// `ends` are the first and last of offsets that are in order, if there are any.
    pub fn check_ends(self, ends: Option<(i64, i64)>) -> Result<()> {
        let Self { argument, tensor, size } = self;
        match ends {
            None => Err(self.blame(PartitionFault::Empty)),
            Some((0, last)) if last as usize == size => Ok(()),
            Some((0, last)) => {
                Err(Error::OffsetsEnd { offsets: argument, end: last as usize, tensor, size })
            }
            Some((first, _)) => Err(self.blame(PartitionFault::NonZeroStart { first })),
        }
    }

    fn blame(self, fault: PartitionFault) -> Error {
        Error::Offsets { argument: self.argument, fault }
    }
}

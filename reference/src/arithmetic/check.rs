//! What makes the arguments of arithmetic valid.

use std::ops::Range;

use jagcheck_types::{AnyTensor, Error, Grade, Indices, Result};

use super::precision::Precision;
use crate::partition::read_offsets;

/// An argument, with its name.
pub type Named<'a> = (&'static str, &'a AnyTensor);

/// The precision for tensors that must all have one float dtype.
pub fn floats(
    operation: &'static str,
    first: &AnyTensor,
    others: &[Named],
    grade: Grade,
) -> Result<Precision> {
    let dtype = first.dtype();
    if let Some((name, other)) = others.iter().find(|(_, other)| other.dtype() != dtype) {
        let argument = name.to_string();
        return Err(Error::DTypeMismatch { argument, expected: dtype, actual: other.dtype() });
    }
    Precision::of(dtype, grade).ok_or(Error::UnsupportedDType { operation, dtype })
}

pub fn rank<const RANK: usize>((argument, tensor): Named) -> Result<[usize; RANK]> {
    let actual = tensor.shape().len();
    tensor.shape().try_into().or(Err(Error::RankMismatch { argument, expected: RANK, actual }))
}

pub fn size((argument, tensor): Named, axis: usize, expected: usize) -> Result<()> {
    let (actual, expected) = (tensor.shape()[axis] as u64, expected as u64);
    if actual != expected {
        return Err(Error::SizeMismatch { argument, axis, expected, actual });
    }
    Ok(())
}

/// The items of each row, if the offsets cover the tensor's first axis.
pub fn rows(
    (argument, offsets): (&'static str, Indices),
    (name, tensor): Named,
) -> Result<Vec<Range<usize>>> {
    let Some(&size) = tensor.shape().first() else {
        return Err(Error::RankTooLow { argument: name, least: 1, actual: 0 });
    };
    let rows = read_offsets(offsets).map_err(|fault| Error::Offsets { argument, fault })?;
    let end = rows.last().map_or(0, |row| row.end);
    if end != size {
        return Err(Error::OffsetsEnd { offsets: argument, end, tensor: name, size });
    }
    Ok(rows)
}

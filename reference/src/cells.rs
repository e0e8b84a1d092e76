//! Reading and defining tensors one cell at a time.

use std::ops::Range;

use jagcheck_types::{Error, Limits, Result, Tensor, TensorView};
use ndarray::{ArrayRef, ArrayView, ArrayViewD, Axis, Dimension};

/// The tensor as something that takes an index.
pub fn array<'a, T>(tensor: &TensorView<'a, T>) -> ArrayViewD<'a, T> {
    ArrayViewD::from_shape(tensor.shape(), tensor.data()).expect("a view fits its shape")
}

/// The part of an array that is in this range of its first axis.
pub fn items<T, D: Dimension>(array: &ArrayRef<T, D>, range: Range<usize>) -> ArrayView<'_, T, D> {
    array.slice_axis(Axis(0), range.into())
}

/// The tensor whose cell at each index is `cell(index)`.
pub fn tabulate<T>(shape: &[usize], mut cell: impl FnMut(&[usize]) -> T) -> Result<Tensor<T>> {
    let bytes = byte_size::<T>(shape)?;
    let mut data = Vec::new();
    data.try_reserve_exact(shape.iter().product()).map_err(|_| Error::OutOfMemory { bytes })?;
    for index in ndarray::indices(shape) {
        data.push(cell(index.slice()));
    }
    Tensor::new(shape, data)
}

pub fn byte_size<T>(shape: &[usize]) -> Result<u128> {
    let mut non_zero = shape.iter().map(|&size| size.max(1));
    match non_zero.try_fold(1, usize::checked_mul) {
        Some(product) if i64::try_from(product).is_ok() => {
            Ok(shape.iter().product::<usize>() as u128 * size_of::<T>() as u128)
        }
        _ => Err(Error::TooManyElements { shape: Box::new(shape.into()) }),
    }
}

pub fn check_limits<T>(shape: &[usize], limits: &Limits) -> Result<()> {
    check_rank(shape.len(), limits)?;
    check_bytes(byte_size::<T>(shape)?, limits)
}

pub fn check_rank(rank: usize, limits: &Limits) -> Result<()> {
    if rank > limits.rank {
        return Err(Error::RankLimit { rank, limit: limits.rank });
    }
    Ok(())
}

pub fn check_bytes(bytes: u128, limits: &Limits) -> Result<()> {
    if bytes > limits.output_bytes as u128 {
        return Err(Error::OutputLimit { bytes, limit: limits.output_bytes });
    }
    Ok(())
}

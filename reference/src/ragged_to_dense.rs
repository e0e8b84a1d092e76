//! Padding a ragged tensor into a dense one, and gathering it back.
//!
//! A ragged tensor is flat values of shape `[n, inner...]` and one
//! [row partition](PartitionType) per ragged level, outermost first:
//!
//! ```text
//! values      a b c                     a b
//! row splits  0 2 2 3    padded with .  . .
//!                                       c .
//! ```

use std::iter::{once, repeat_n, zip};

use jagcheck_types::{
    Dim, Element, Error, Indices, Limits, Padding, PartitionType, Result, RowPartition, Shape,
    Tensor, TensorView,
};

use crate::cells::{array, check_limits, tabulate};
use crate::partition::{Level, ragged_rank, read_levels, read_splits};
use crate::shape;

/// The dense tensor that holds each value at its ragged index, and the default everywhere else.
///
/// An axis that the requested shape leaves unknown is as long as that level's longest row.
///
/// # Errors
/// If the partitions are invalid, whatever the requested shape; if that shape has another rank
/// or other inner sizes; if the default does not broadcast to `[1, inner...]`; past a limit.
///
/// ```
/// use jagcheck_reference::ragged_to_dense::ragged_to_dense;
/// use jagcheck_reference::{Limits, Padding, RowPartition, shape};
///
/// let rows = [RowPartition::row_splits(&[0, 2, 2, 3])];
/// let dense = ragged_to_dense(&[1, 2, 3], &rows, &Padding::new(0), &Limits::DEFAULT)?;
/// assert_eq!((dense.shape(), dense.data()), (&[3, 2][..], &[1, 2, 0, 0, 3, 0][..]));
///
/// let cut = Padding::new(9).with_shape(shape![4, 1]);
/// assert_eq!(ragged_to_dense(&[1, 2, 3], &rows, &cut, &Limits::DEFAULT)?.data(), [1, 9, 3, 9]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn ragged_to_dense<'a, T: Element>(
    values: impl Into<TensorView<'a, T>>,
    partitions: &[RowPartition],
    padding: &Padding<T>,
    limits: &Limits,
) -> Result<Tensor<T>> {
    let values = array(&values.into());
    let (&value_count, inner) = values.shape().split_first().ok_or(SCALAR_VALUES)?;
    let levels = read_levels(partitions, value_count)?;

    let ragged_sizes = once(levels[0].rows).chain(levels.iter().map(Level::longest_row));
    let mut sizes: Vec<usize> = ragged_sizes.chain(inner.iter().copied()).collect();
    if let Some(requested) = padding.shape().dims() {
        check_request(requested, levels.len(), &Shape::from(inner))?;
        for (size, request) in zip(&mut sizes, requested) {
            *size = request.known().map_or(*size, |request| request as usize);
        }
    }
    let default = array(&padding.default_value());
    check_default(&default.shape().into(), &inner.into())?;
    let default = default.broadcast([&[1], inner].concat()).expect("the default was checked");

    check_limits::<T>(&sizes, limits)?;
    let mut source = vec![0; values.ndim()];
    tabulate(&sizes, |index| {
        let (ragged_index, inner_index) = index.split_at(levels.len() + 1);
        let value = value_at(&levels, ragged_index);
        source[0] = value.unwrap_or(0);
        source[1..].copy_from_slice(inner_index);
        if value.is_some() { &values[&source[..]] } else { &default[&source[..]] }.clone()
    })
}

/// Follows `[row, column, column, ...]` down the levels to a value, if there is one.
fn value_at(levels: &[Level], index: &[usize]) -> Option<usize> {
    zip(levels, &index[1..]).try_fold(index[0], |row, (level, &column)| level.item(row, column))
}

/// The shape of [`ragged_to_dense`], from the shapes of its arguments.
///
/// # Errors
/// If what is known already shows that it would fail.
///
/// ```
/// use jagcheck_reference::ragged_to_dense::ragged_to_dense_shape;
/// use jagcheck_reference::{PartitionType, shape};
///
/// let types = [PartitionType::RowSplits];
/// let dense = ragged_to_dense_shape(&shape![_, 3], &shape![], &shape![_, 8, _], &types)?;
/// assert_eq!(dense, shape![_, 8, 3]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn ragged_to_dense_shape(
    values: &Shape,
    default: &Shape,
    requested: &Shape,
    partition_types: &[PartitionType],
) -> Result<Shape> {
    let ragged_rank = ragged_rank(partition_types)?;
    let Some(values) = values.dims() else { return Ok(requested.clone()) };
    let (_, inner) = values.split_first().ok_or(SCALAR_VALUES)?;
    let natural = repeat_n(Dim::Unknown, ragged_rank + 1).chain(inner.to_vec()).collect();
    let dense = shape::merge(&natural, requested).map_err(blame_request)?;
    let dense_inner = dense.dims().into_iter().flatten().skip(ragged_rank + 1).cloned().collect();
    check_default(default, &dense_inner)?;
    Ok(dense)
}

/// The flat values that `splits` place in `dense`; zero where a value's cell was cut off.
///
/// This is both the inverse and the gradient of [`ragged_to_dense`].
///
/// # Errors
/// If the splits are invalid or `dense` has too few axes for them; past a limit.
///
/// ```
/// use jagcheck_reference::ragged_to_dense::dense_to_ragged;
/// use jagcheck_reference::{Indices, Limits, Tensor};
///
/// let dense = Tensor::new(&[2, 2], vec![1, 2, 3, 4])?;
/// let values = dense_to_ragged(&dense, &[Indices::Int32(&[0, 3, 4])], &Limits::DEFAULT)?;
/// assert_eq!(values.data(), [1, 2, 0, 3]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn dense_to_ragged<'a, T: Element>(
    dense: impl Into<TensorView<'a, T>>,
    splits: &[Indices],
    limits: &Limits,
) -> Result<Tensor<T>> {
    let dense = array(&dense.into());
    let last_split = splits.last().and_then(|level| level.iter().last());
    let value_count = last_split.unwrap_or(0) as usize;
    read_splits(splits.iter().copied(), value_count)?;
    let (least, actual) = (splits.len() + 1, dense.ndim());
    let too_low = Error::RankTooLow { argument: "dense", least, actual };
    let shape = [&[value_count], dense.shape().get(least..).ok_or(too_low)?].concat();

    check_limits::<T>(&shape, limits)?;
    let splits: Vec<Vec<i64>> = splits.iter().map(|level| level.iter().collect()).collect();
    tabulate(&shape, |index| {
        let source = [&ragged_index(&splits, index[0]), &index[1..]].concat();
        dense.get(&source[..]).cloned().unwrap_or_default()
    })
}

/// Climbs the levels from a value to its `[row, column, column, ...]`.
fn ragged_index(splits: &[Vec<i64>], value: usize) -> Vec<usize> {
    let mut index = vec![value];
    for level in splits.iter().rev() {
        let item = index[0];
        let row = level.partition_point(|&split| split as usize <= item) - 1;
        index.splice(..1, [row, item - level[row] as usize]);
    }
    index
}

const SCALAR_VALUES: Error = Error::RankTooLow { argument: "values", least: 1, actual: 0 };

/// Only the outer and ragged axes can be cut or padded. Names mean nothing at run time.
fn check_request(requested: &[Dim], ragged_rank: usize, inner: &Shape) -> Result<()> {
    let allowed = shape::concat(&repeat_n(Dim::Unknown, ragged_rank + 1).collect(), inner);
    let anonymous = requested.iter().map(|dim| dim.known().map_or(Dim::Unknown, Dim::Known));
    shape::merge(&allowed, &anonymous.collect()).map(drop).map_err(blame_request)
}

fn blame_request(mut error: Error) -> Error {
    if let Error::RankMismatch { argument, .. } | Error::SizeMismatch { argument, .. } = &mut error
    {
        *argument = "the requested shape";
    }
    error
}

/// The default must broadcast to `[1, inner...]`, as far as both are known.
fn check_default(default: &Shape, inner: &Shape) -> Result<()> {
    let cell = shape::concat(&shape![1], inner);
    let (Some(from), Some(to)) = (default.dims(), cell.dims()) else { return Ok(()) };
    let fits = |(from, to): (&Dim, &Dim)| match (from.known(), to.known()) {
        (Some(from), Some(to)) => from == 1 || from == to,
        _ => true,
    };
    if from.len() <= to.len() && zip(from.iter().rev(), to.iter().rev()).all(fits) {
        return Ok(());
    }
    Err(Error::DefaultShape { default: Box::new(default.clone()), cell: Box::new(cell) })
}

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

mod width;

use std::iter::{once, repeat_n, zip};

use jagcheck_types::{
    Dim, Element, Error, Indices, Limits, Padding, PartitionType, Result, RowPartition, Shape,
    Side, Sides, Tensor, TensorView,
};

use self::width::{fitted_width, offset};
use crate::cells::{array, check_limits, tabulate};
use crate::partition::{Level, ragged_rank, read_levels, read_splits};
use crate::shape;

/// The dense tensor that holds each value at its ragged index, and the default everywhere else.
///
/// An axis that the requested shape leaves unknown is as long as that level's longest row.
///
/// # Errors
/// If the partitions are invalid, whatever the requested shape; if that shape has another rank
/// or other inner sizes; if the options for the width contradict it or each other; if the default
/// does not broadcast to `[1, inner...]`; past a limit.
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
    let last = levels.len();
    let is_fixed = padding.shape().dims().is_some_and(|dims| dims[last].known().is_some());
    sizes[last] = fitted_width(sizes[last], is_fixed, padding)?;
    let default = array(&padding.default_value());
    check_default(&default.shape().into(), &inner.into())?;
    let default = default.broadcast([&[1], inner].concat()).expect("the default was checked");

    check_limits::<T>(&sizes, limits)?;
    let mut source = vec![0; values.ndim()];
    tabulate(&sizes, |index| {
        let (ragged_index, inner_index) = index.split_at(levels.len() + 1);
        let value = value_at(&levels, ragged_index, sizes[last], padding.sides());
        source[0] = value.unwrap_or(0);
        source[1..].copy_from_slice(inner_index);
        if value.is_some() { &values[&source[..]] } else { &default[&source[..]] }.clone()
    })
}

/// Follows `[row, column, column, ...]` down the levels to a value, if there is one.
fn value_at(levels: &[Level], index: &[usize], width: usize, sides: Sides) -> Option<usize> {
    let (column, row) = index.split_last()?;
    let (row, last) = (row_at(levels, row)?, levels.last()?);
    let position = *column as i128 - offset(last.length(row), width, sides);
    last.item(row, position.try_into().ok()?)
}

/// Follows an index of the axes before the last ragged one to a row of the last level.
fn row_at(levels: &[Level], index: &[usize]) -> Option<usize> {
    zip(levels, &index[1..]).try_fold(index[0], |row, (level, &column)| level.item(row, column))
}

/// Which cells of a padded tensor of shape `dense` hold a value, and how many in each row.
///
/// The mask has the axes up to the last ragged one, and the lengths have one fewer.
///
/// # Errors
/// If the splits are invalid or `dense` has too few axes for them; past a limit.
///
/// ```
/// use jagcheck_reference::ragged_to_dense::mask_and_lengths;
/// use jagcheck_reference::{Indices, Limits, Side};
///
/// let splits = [Indices::Int32(&[0, 3, 4])];
/// let (mask, lengths) = mask_and_lengths(&[2, 2], &splits, Side::Left, &Limits::DEFAULT)?;
/// assert_eq!((mask.data(), lengths.data()), (&[true, true, false, true][..], &[2, 1][..]));
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn mask_and_lengths(
    dense: &[usize],
    splits: &[Indices],
    pad: Side,
    limits: &Limits,
) -> Result<(Tensor<bool>, Tensor<i64>)> {
    let levels = read_splits(splits.iter().copied(), last_split(splits))?;
    let (cells, _) = split_after_ragged(dense, splits)?;
    let (rows, width) = (&cells[..levels.len()], cells[levels.len()]);
    check_limits::<bool>(cells, limits)?;
    check_limits::<i64>(rows, limits)?;

    let sides = Sides { pad, cut: Side::Right };
    let mask = tabulate(cells, |index| value_at(&levels, index, width, sides).is_some())?;
    let length = |row| levels[levels.len() - 1].length(row).min(width) as i64;
    Ok((mask, tabulate(rows, |index| row_at(&levels, index).map_or(0, length))?))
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
/// This is both the inverse and the gradient of [`ragged_to_dense`] with the same `sides`.
///
/// # Errors
/// If the splits are invalid or `dense` has too few axes for them; past a limit.
///
/// ```
/// use jagcheck_reference::ragged_to_dense::dense_to_ragged;
/// use jagcheck_reference::{Indices, Limits, Sides, Tensor};
///
/// let dense = Tensor::new(&[2, 2], vec![1, 2, 3, 4])?;
/// let splits = [Indices::Int32(&[0, 3, 4])];
/// let values = dense_to_ragged(&dense, &splits, Sides::RIGHT, &Limits::DEFAULT)?;
/// assert_eq!(values.data(), [1, 2, 0, 3]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn dense_to_ragged<'a, T: Element>(
    dense: impl Into<TensorView<'a, T>>,
    splits: &[Indices],
    sides: Sides,
    limits: &Limits,
) -> Result<Tensor<T>> {
    let dense = array(&dense.into());
    read_splits(splits.iter().copied(), last_split(splits))?;
    let (_, inner) = split_after_ragged(dense.shape(), splits)?;
    let shape = [&[last_split(splits)], inner].concat();
    let width = dense.shape()[splits.len()];

    check_limits::<T>(&shape, limits)?;
    let splits: Vec<Vec<i64>> = splits.iter().map(|level| level.iter().collect()).collect();
    tabulate(&shape, |index| {
        let cell = cell_of(&splits, index[0], width, sides);
        let element = cell.and_then(|cell| dense.get(&[&cell, &index[1..]].concat()[..]));
        element.cloned().unwrap_or_default()
    })
}

fn last_split(splits: &[Indices]) -> usize {
    splits.last().and_then(|level| level.iter().last()).unwrap_or(0) as usize
}

/// The outer and ragged sizes of `dense`, and its inner ones.
fn split_after_ragged<'a>(
    dense: &'a [usize],
    splits: &[Indices],
) -> Result<(&'a [usize], &'a [usize])> {
    let (least, actual) = (splits.len() + 1, dense.len());
    dense.split_at_checked(least).ok_or(Error::RankTooLow { argument: "dense", least, actual })
}

/// Climbs the levels from a value to its `[row, column, column, ...]`, unless it is cut on the left.
fn cell_of(splits: &[Vec<i64>], value: usize, width: usize, sides: Sides) -> Option<Vec<usize>> {
    let mut index = vec![value];
    for level in splits.iter().rev() {
        let item = index[0] as i64;
        let row = level.partition_point(|&split| split <= item) - 1;
        let mut column = i128::from(item - level[row]);
        if index.len() == 1 {
            column += offset((level[row + 1] - level[row]) as usize, width, sides);
        }
        index.splice(..1, [row, column.try_into().ok()?]);
    }
    Some(index)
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

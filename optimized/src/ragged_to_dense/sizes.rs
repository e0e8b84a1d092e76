//! The concrete shapes of padding's results, whatever holds the rows.

use jagcheck_types::{Error, Padding, Result, Shape};

use super::default::check_default;
use crate::partition::Ordered;
use crate::shape::Sizes;

/// What errors call the shape that the caller asked for.
pub const REQUEST: &str = "the requested shape";

pub fn dense_sizes<T>(
    values: &[usize],
    levels: &[impl Ordered],
    padding: &Padding<T>,
) -> Result<Sizes> {
    let inner = levels[levels.len() - 1].extent().inner_shape(values)?;
    let natural_size = |axis: usize| match axis {
        0 => levels[0].extent().rows,
        _ => levels[axis - 1].longest_row(),
    };
    padded_sizes(levels.len(), natural_size, inner, padding)
}

/// `natural_size` gives the number of rows, or a ragged axis's longest row. That can take a pass
/// over the indices, so it is asked only about sizes that the request leaves open.
pub fn padded_sizes<T>(
    ragged_rank: usize,
    natural_size: impl Fn(usize) -> usize,
    inner: &[usize],
    padding: &Padding<T>,
) -> Result<Sizes> {
    let rank = 1 + ragged_rank + inner.len();
    if let Some(actual) = padding.shape().rank().filter(|&actual| actual != rank) {
        return Err(Error::RankMismatch { argument: REQUEST, expected: rank, actual });
    }
    let requested = |axis: usize| Some(padding.shape().dims()?[axis].known()? as usize);
    for (axis, &size) in (ragged_rank + 1..).zip(inner) {
        if let Some(other) = requested(axis).filter(|&other| other != size) {
            let (expected, actual) = (size as u64, other as u64);
            return Err(Error::SizeMismatch { argument: REQUEST, axis, expected, actual });
        }
    }
    let outer = (0..ragged_rank).map(|axis| requested(axis).unwrap_or_else(|| natural_size(axis)));
    let mut sizes: Sizes = outer.collect();
    sizes.push(width(requested(ragged_rank), || natural_size(ragged_rank), padding)?);
    sizes.extend_from_slice(inner);
    // The usual default has size 1 and fits anything, which spares making the shapes.
    let default = padding.default_value();
    if default.data().len() != 1 || default.shape().len() > inner.len() + 1 {
        check_default(&default.shape().into(), Shape::from(inner).dims().unwrap_or_default())?;
    }
    Ok(sizes)
}

fn width<T>(
    requested: Option<usize>,
    longest_row: impl FnOnce() -> usize,
    padding: &Padding<T>,
) -> Result<usize> {
    let multiple = match padding.width_multiple() {
        0 => Err(Error::OutOfRange {
            argument: "width_multiple",
            value: 0,
            requirement: "at least 1",
        }),
        multiple => Ok(multiple),
    }?;
    let whole = |argument, width: usize| match width.is_multiple_of(multiple) {
        true => Ok(width),
        false => Err(Error::WidthNotMultiple { argument, width, multiple }),
    };
    let max_width = padding.max_width().map_or(Ok(usize::MAX), |it| whole("max_width", it))?;
    match requested.map(|width| whole("the requested width", width)).transpose()? {
        Some(width) if width > max_width => Err(Error::WidthPastMaximum { width, max_width }),
        Some(width) => Ok(width),
        // A row's length fits int64, so rounding it up cannot overflow.
        None => Ok(longest_row().next_multiple_of(multiple).min(max_width)),
    }
}

/// The sizes of `dense` up to its last ragged axis.
pub fn ragged_sizes(dense: &[usize], ragged_rank: usize) -> Result<&[usize]> {
    let (least, actual) = (ragged_rank + 1, dense.len());
    dense.get(..least).ok_or(Error::RankTooLow { argument: "dense", least, actual })
}

pub fn flat_sizes(dense: &[usize], levels: &[impl Ordered]) -> Result<Sizes> {
    ragged_sizes(dense, levels.len())?;
    let mut sizes = Sizes::from_slice(&dense[levels.len()..]);
    sizes[0] = levels[levels.len() - 1].extent().items;
    Ok(sizes)
}

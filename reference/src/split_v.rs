//! SplitV: cutting a tensor along one axis into pieces that need not be equal.

use jagcheck_types::{Dim, Element, Error, Limits, Result, Shape, Tensor, TensorView};

use crate::cells::{array, check_bytes, check_rank, tabulate};
use crate::shape::resolve_axis;

/// Cuts `value` along `axis` into pieces of `sizes`. One size may be -1, meaning the rest.
///
/// # Errors
/// If `value` is a scalar, the axis is out of range, or the sizes do not add up to the axis.
///
/// ```
/// use jagcheck_reference::split_v::split_v;
///
/// let pieces = split_v(&[1, 2, 3], &[1, -1], 0)?;
/// assert_eq!((pieces[0].data(), pieces[1].data()), (&[1][..], &[2, 3][..]));
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn split_v<'a, T: Element>(
    value: impl Into<TensorView<'a, T>>,
    sizes: &[i64],
    axis: i64,
) -> Result<Vec<Tensor<T>>> {
    let value = array(&value.into());
    check_not_scalar(value.ndim())?;
    let axis = resolve_axis("axis", axis, value.ndim())?;
    let mut pieces = Vec::new();
    let mut start = 0;
    for size in piece_sizes(sizes, Some(value.shape()[axis] as u64))? {
        let mut shape = value.shape().to_vec();
        shape[axis] = size.known().expect("a known axis resolves the rest") as usize;
        pieces.push(tabulate(&shape, |index| {
            let mut source = index.to_vec();
            source[axis] += start;
            value[&source[..]].clone()
        })?);
        start += shape[axis];
    }
    Ok(pieces)
}

/// The shapes of the pieces, when the input, the sizes or the axis are not fully known.
///
/// A size that is not known is anonymous, so no piece is claimed to equal another.
///
/// # Errors
/// If what is known already shows that [`split_v`] would fail, or the sizes do not number
/// `num_split`.
///
/// ```
/// use jagcheck_reference::split_v::split_v_shape;
/// use jagcheck_reference::{Limits, shape};
///
/// let infer = |sizes, axis| split_v_shape(&shape!["n", 9], sizes, axis, 2, &Limits::DEFAULT);
/// assert_eq!(infer(Some(&[4, -1]), Some(1))?, [shape!["n", 4], shape!["n", 5]]);
/// assert_eq!(infer(None, Some(1))?, [shape!["n", _], shape!["n", _]]);
/// assert_eq!(infer(Some(&[4, 5]), None)?, [shape![_, _], shape![_, _]]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn split_v_shape(
    input: &Shape,
    sizes: Option<&[i64]>,
    axis: Option<i64>,
    num_split: usize,
    limits: &Limits,
) -> Result<Vec<Shape>> {
    if num_split == 0 {
        return Err(Error::NoPieces);
    }
    if let Some(sizes) = sizes {
        if sizes.len() != num_split {
            return Err(Error::SizeCount { expected: num_split, actual: sizes.len() });
        }
        piece_sizes(sizes, None)?;
    }
    let rank = input.rank().unwrap_or(0);
    check_rank(rank, limits)?;
    let bytes_each = size_of::<Shape>() + rank * size_of::<Dim>();
    check_bytes(num_split as u128 * bytes_each as u128, limits)?;

    let Some(dims) = input.dims() else { return Ok(vec![Shape::UNKNOWN; num_split]) };
    check_not_scalar(rank)?;
    let Some(axis) = axis else {
        return Ok(vec![dims.iter().map(|_| Dim::Unknown).collect(); num_split]);
    };
    let axis = resolve_axis("axis", axis, rank)?;
    let on_axis = match sizes {
        Some(sizes) => piece_sizes(sizes, dims[axis].known())?,
        None => vec![Dim::Unknown; num_split],
    };
    let piece = |size| Shape::from_iter([&dims[..axis], &[size], &dims[axis + 1..]].concat());
    Ok(on_axis.into_iter().map(piece).collect())
}

/// Checks `sizes` as far as `axis_size` allows, and resolves the rest if it can.
fn piece_sizes(sizes: &[i64], axis_size: Option<u64>) -> Result<Vec<Dim>> {
    if sizes.is_empty() {
        return Err(Error::NoPieces);
    }
    if let Some(index) = sizes.iter().position(|&size| size < -1) {
        return Err(Error::NegativeSize { index, size: sizes[index] });
    }
    let rests: Vec<usize> = (0..sizes.len()).filter(|&index| sizes[index] == -1).collect();
    if let [first, second, ..] = rests[..] {
        return Err(Error::TwoRests { first, second });
    }
    let sum = sizes.iter().try_fold(0_i64, |sum, &size| sum.checked_add(size.max(0)));
    let sum = sum.ok_or(Error::SizesOverflow)? as u64;
    let rest = match axis_size {
        None => Dim::Unknown,
        Some(axis_size) if sum == axis_size || (sum < axis_size && !rests.is_empty()) => {
            Dim::Known(axis_size - sum)
        }
        Some(axis_size) => return Err(Error::SizesSum { sum, axis_size }),
    };
    Ok(sizes.iter().map(|&size| u64::try_from(size).map_or(rest.clone(), Dim::Known)).collect())
}

fn check_not_scalar(rank: usize) -> Result<()> {
    if rank == 0 {
        return Err(Error::RankTooLow { argument: "the tensor to split", least: 1, actual: 0 });
    }
    Ok(())
}

//! The lattice of partial shapes.
//!
//! A [`Shape`] stands for the set of concrete shapes that fit it. [`refines`] is the subset order,
//! [`merge`] the intersection and [`join`] the smallest shape that covers the union.
//!
//! Unknown sizes with one name are the same size. A result keeps a name only where its size is
//! certainly that one.

use std::collections::BTreeMap;
use std::iter::{repeat_n, zip};
use std::sync::Arc;

use jagcheck_types::{Dim, Error, Result, Shape, ShapeInfo, Slice};

/// How much `shape` says.
///
/// # Errors
/// If the known sizes multiply past int64.
///
/// ```
/// use jagcheck_reference::shape;
///
/// let info = shape::info(&shape![_, 4, 5])?;
/// assert_eq!((info.level, info.num_elements, info.partial_size), (1, None, Some(20)));
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn info(shape: &Shape) -> Result<ShapeInfo> {
    let Some(dims) = shape.dims() else {
        return Ok(ShapeInfo { level: 0, rank: None, num_elements: None, partial_size: None });
    };
    let known: Vec<u64> = dims.iter().filter_map(Dim::known).collect();
    let product = known.iter().fold(1_u64, |product, &size| product.saturating_mul(size));
    if i64::try_from(product).is_err() {
        return Err(Error::TooManyElements { shape: Box::new(shape.clone()) });
    }
    let all_known = known.len() == dims.len();
    Ok(ShapeInfo {
        level: if all_known { 2 } else { 1 },
        rank: Some(dims.len()),
        num_elements: all_known.then_some(product),
        partial_size: (all_known || !known.is_empty()).then_some(product),
    })
}

/// Whether everything that fits `a` certainly fits `b`.
///
/// ```
/// use jagcheck_reference::{Shape, shape};
///
/// assert!(shape::refines(&shape![2, "n"], &shape![_, "n"]));
/// assert!(!shape::refines(&shape![2], &shape!["n"]));
/// assert!(shape::refines(&shape![2], &Shape::UNKNOWN));
/// ```
pub fn refines(a: &Shape, b: &Shape) -> bool {
    match (a.dims(), b.dims()) {
        (_, None) => true,
        (None, Some(_)) => false,
        (Some(a), Some(b)) => {
            a.len() == b.len() && zip(a, b).all(|(a, b)| *b == Dim::Unknown || a == b)
        }
    }
}

/// The shape of whatever fits both `a` and `b`. Of names found equal, the first in order stays.
///
/// # Errors
/// If nothing fits both.
///
/// ```
/// use jagcheck_reference::shape;
///
/// assert_eq!(shape::merge(&shape![2, _], &shape![_, 3])?, shape![2, 3]);
/// assert_eq!(shape::merge(&shape!["n", "n"], &shape![2, _])?, shape![2, 2]);
/// assert!(shape::merge(&shape!["n", "n"], &shape![2, 3]).is_err());
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn merge(a: &Shape, b: &Shape) -> Result<Shape> {
    let (a, b) = match (a.dims(), b.dims()) {
        (None, _) => return Ok(b.clone()),
        (_, None) => return Ok(a.clone()),
        (Some(a), Some(b)) => (a, b),
    };
    check_same_rank(a, b)?;
    let mut learned = Learned::default();
    for (axis, (a, b)) in zip(a, b).enumerate() {
        learned.equate(axis, a, b)?;
    }
    Ok(zip(a, b).map(|(a, b)| learned.resolve(if *a == Dim::Unknown { b } else { a })).collect())
}

/// What each name has been found to equal.
#[derive(Default)]
struct Learned(BTreeMap<Arc<str>, Dim>);

impl Learned {
    fn resolve<'a>(&'a self, mut dim: &'a Dim) -> Dim {
        while let Dim::Named(name) = dim
            && let Some(equal) = self.0.get(name)
        {
            dim = equal;
        }
        dim.clone()
    }

    fn equate(&mut self, axis: usize, a: &Dim, b: &Dim) -> Result<()> {
        match (self.resolve(a), self.resolve(b)) {
            (Dim::Known(expected), Dim::Known(actual)) if expected != actual => {
                return Err(Error::SizeMismatch { argument: "b", axis, expected, actual });
            }
            (Dim::Named(name), size @ Dim::Known(_)) | (size @ Dim::Known(_), Dim::Named(name)) => {
                self.0.insert(name, size);
            }
            (Dim::Named(a), Dim::Named(b)) if a != b => {
                self.0.insert(a.clone().max(b.clone()), Dim::Named(a.min(b)));
            }
            _ => {}
        }
        Ok(())
    }
}

/// As [`merge`], but the axes in `skip` keep the size that `a` gives them.
///
/// # Errors
/// If nothing fits both, skipped axes included, or an axis is out of range.
///
/// ```
/// use jagcheck_reference::shape;
///
/// assert_eq!(shape::merge_skipping(&shape![_, _], &shape![5, 6], &[-1])?, shape![5, _]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn merge_skipping(a: &Shape, b: &Shape, skip: &[i64]) -> Result<Shape> {
    let merged = merge(a, b)?;
    let Some(mut dims) = merged.dims().map(<[Dim]>::to_vec) else { return Ok(merged) };
    for &axis in skip {
        let axis = resolve_axis("skip axis", axis, dims.len())?;
        dims[axis] = a.dims().map_or(Dim::Unknown, |a| a[axis].clone());
    }
    Ok(dims.into_iter().collect())
}

/// Whether something fits both `a` and `b`.
///
/// ```
/// use jagcheck_reference::shape;
///
/// assert!(shape::compatible(&shape![2, _], &shape![_, 3]));
/// assert!(!shape::compatible(&shape![2], &shape![2, 1]));
/// ```
pub fn compatible(a: &Shape, b: &Shape) -> bool {
    merge(a, b).is_ok()
}

/// The most that can be said of a tensor that has shape `a` or shape `b`.
///
/// ```
/// use jagcheck_reference::{Shape, shape};
///
/// assert_eq!(shape::join(&shape!["n", 2], &shape!["n", 3]), shape!["n", _]);
/// assert_eq!(shape::join(&shape![2], &shape![2, 2]), Shape::UNKNOWN);
/// ```
pub fn join(a: &Shape, b: &Shape) -> Shape {
    match (a.dims(), b.dims()) {
        (Some(a), Some(b)) if a.len() == b.len() => {
            zip(a, b).map(|(a, b)| if a == b { a.clone() } else { Dim::Unknown }).collect()
        }
        _ => Shape::UNKNOWN,
    }
}

/// NumPy's broadcasting rule, with the shapes aligned on the right.
///
/// # Errors
/// If two sizes are known, differ, and neither is 1.
///
/// ```
/// use jagcheck_reference::shape;
///
/// assert_eq!(shape::broadcast(&shape!["n", 1, _], &shape![4, 0])?, shape!["n", 4, 0]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn broadcast(a: &Shape, b: &Shape) -> Result<Shape> {
    let (Some(a), Some(b)) = (a.dims(), b.dims()) else { return Ok(Shape::UNKNOWN) };
    let rank = a.len().max(b.len());
    let aligned = |dims: &[Dim]| repeat_n(Dim::Known(1), rank - dims.len()).chain(dims.to_vec());
    let broadcast_axis = |(axis, sizes)| match sizes {
        (a, b) if a == b => Ok(a),
        (Dim::Known(1), other) | (other, Dim::Known(1)) => Ok(other),
        (Dim::Known(a), Dim::Known(b)) => Err(Error::NotBroadcastable { axis, a, b }),
        // The unknown is 1 or this size; either way the result is this size.
        (Dim::Known(size), _) | (_, Dim::Known(size)) => Ok(Dim::Known(size)),
        _ => Ok(Dim::Unknown),
    };
    zip(aligned(a), aligned(b)).enumerate().map(broadcast_axis).collect()
}

/// Whether [`broadcast`] succeeds.
///
/// ```
/// use jagcheck_reference::shape;
///
/// assert!(!shape::broadcastable(&shape![2, 3], &shape![4]));
/// ```
pub fn broadcastable(a: &Shape, b: &Shape) -> bool {
    broadcast(a, b).is_ok()
}

/// The sizes of `a`, then those of `b`.
///
/// ```
/// use jagcheck_reference::shape;
///
/// assert_eq!(shape::concat(&shape![2], &shape![_, 3]), shape![2, _, 3]);
/// ```
pub fn concat(a: &Shape, b: &Shape) -> Shape {
    match (a.dims(), b.dims()) {
        (Some(a), Some(b)) => a.iter().chain(b).cloned().collect(),
        _ => Shape::UNKNOWN,
    }
}

/// The axes where both sizes are known and differ; none if a rank is unknown.
///
/// # Errors
/// If the ranks differ.
///
/// ```
/// use jagcheck_reference::shape;
///
/// assert_eq!(shape::diff(&shape![2, _, 4], &shape![3, 7, 4])?, [0]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn diff(a: &Shape, b: &Shape) -> Result<Vec<usize>> {
    let (Some(a), Some(b)) = (a.dims(), b.dims()) else { return Ok(Vec::new()) };
    check_same_rank(a, b)?;
    let differs = |&axis: &usize| a[axis].known().zip(b[axis].known()).is_some_and(|(a, b)| a != b);
    Ok((0..a.len()).filter(differs).collect())
}

/// Python's `shape[axis]`.
///
/// # Errors
/// If the rank is unknown or the axis out of range.
///
/// ```
/// use jagcheck_reference::{Dim, shape};
///
/// assert_eq!(shape::index(&shape![2, 3], -1)?, Dim::Known(3));
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn index(shape: &Shape, axis: i64) -> Result<Dim> {
    let dims = shape.dims().ok_or(Error::UnknownRank)?;
    Ok(dims[resolve_axis("axis", axis, dims.len())?].clone())
}

/// Python's `shape[start:stop:step]`.
///
/// # Errors
/// If the rank is unknown or the step is 0.
///
/// ```
/// use jagcheck_reference::{Slice, shape};
///
/// let reversed = Slice { step: Some(-1), ..Slice::default() };
/// assert_eq!(shape::slice(&shape![1, "n", 3], reversed)?, shape![3, "n", 1]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn slice(shape: &Shape, slice: Slice) -> Result<Shape> {
    let dims = shape.dims().ok_or(Error::UnknownRank)?;
    let rank = dims.len() as i64;
    let step = slice.step.unwrap_or(1);
    let (first, past_last) = match step.signum() {
        1 => (0, rank),
        -1 => (rank - 1, -1),
        _ => return Err(Error::OutOfRange { argument: "step", value: 0, requirement: "non-zero" }),
    };
    let bound = |index: i64| {
        let from_start = if index < 0 { index + rank } else { index };
        from_start.clamp(first.min(past_last), first.max(past_last))
    };
    let (start, stop) = (slice.start.map_or(first, bound), slice.stop.map_or(past_last, bound));
    Ok(std::iter::successors(Some(start), |axis| axis.checked_add(step))
        .take_while(|axis| stop.cmp(axis) == step.cmp(&0))
        .map(|axis| dims[axis as usize].clone())
        .collect())
}

/// Counts a negative `axis` from the end.
pub(crate) fn resolve_axis(argument: &'static str, axis: i64, rank: usize) -> Result<usize> {
    if (-(rank as i64)..rank as i64).contains(&axis) {
        Ok(axis.rem_euclid(rank as i64) as usize)
    } else {
        Err(Error::AxisOutOfRange { argument, axis, rank })
    }
}

fn check_same_rank(a: &[Dim], b: &[Dim]) -> Result<()> {
    if a.len() != b.len() {
        return Err(Error::RankMismatch { argument: "b", expected: a.len(), actual: b.len() });
    }
    Ok(())
}

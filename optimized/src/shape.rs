//! The lattice of partial shapes. Up to rank 8, only [`diff`] and errors allocate.
//!
//! ```
//! use jagcheck_optimized::shape;
//!
//! let merged = shape::merge(&shape!["n", "n", _], &shape![2, _, 3])?;
//! assert_eq!(merged, shape![2, 2, 3]);
//! assert!(shape::refines(&merged, &shape::join(&merged, &shape![2, 5, 3])));
//! # Ok::<(), jagcheck_optimized::Error>(())
//! ```

use jagcheck_types::{Dim, Error, Result, Shape, ShapeInfo, Slice};
use smallvec::SmallVec;

/// One entry per axis, on the stack at the usual ranks.
pub(crate) type PerAxis<T> = SmallVec<[T; 8]>;

pub(crate) type Sizes = PerAxis<usize>;

/// How much `shape` says.
///
/// # Errors
/// If the known sizes multiply past int64.
pub fn info(shape: &Shape) -> Result<ShapeInfo> {
    let (mut product, mut known) = (Some(1_i64), 0);
    for size in shape.dims().unwrap_or_default().iter().filter_map(Dim::known) {
        known += 1;
        product = match (product, size) {
            (Some(0), _) | (_, 0) => Some(0),
            _ => product.zip(i64::try_from(size).ok()).and_then(|(a, b)| a.checked_mul(b)),
        };
    }
    let too_many = || Error::TooManyElements { shape: Box::new(shape.clone()) };
    let product = Some(product.ok_or_else(too_many)? as u64);
    let (level, num_elements, partial_size) = match shape.rank() {
        None => (0, None, None),
        Some(rank) if rank == known => (2, product, product),
        Some(_) => (1, None, product.filter(|_| known > 0)),
    };
    Ok(ShapeInfo { level, rank: shape.rank(), num_elements, partial_size })
}

/// Whether everything that fits `a` certainly fits `b`.
pub fn refines(a: &Shape, b: &Shape) -> bool {
    // `b` is above `a` exactly when it is their join.
    join(a, b) == *b
}

/// The shape of whatever fits both. Of names found equal, the first in order stays.
///
/// # Errors
/// If nothing fits both.
pub fn merge(a: &Shape, b: &Shape) -> Result<Shape> {
    merge_as("b", a, b)
}

/// As [`merge`], with errors that call `b` by another name.
pub(crate) fn merge_as(argument: &'static str, a: &Shape, b: &Shape) -> Result<Shape> {
    let Some((left, right)) = aligned(argument, a, b)? else {
        return Ok(if a.rank().is_some() { a } else { b }.clone());
    };
    let mut classes = AxisClasses::linked_by_name(left, right);
    let mut best: PerAxis<&Dim> = SmallVec::from_elem(&Dim::Unknown, left.len());
    for (axis, dim) in left.iter().enumerate().chain(right.iter().enumerate()) {
        let slot = &mut best[classes.root(axis)];
        match (*slot, dim) {
            (&Dim::Known(expected), &Dim::Known(actual)) if expected != actual => {
                return Err(Error::SizeMismatch { argument, axis, expected, actual });
            }
            (Dim::Unknown, _) | (_, Dim::Known(_)) => *slot = dim,
            (Dim::Named(kept), Dim::Named(name)) => *slot = if kept <= name { slot } else { dim },
            _ => {}
        }
    }
    Ok((0..left.len()).map(|axis| best[classes.root(axis)].clone()).collect())
}

/// Union-find over axes that must have the same size.
struct AxisClasses(Sizes);

impl AxisClasses {
    fn linked_by_name(a: &[Dim], b: &[Dim]) -> Self {
        let mut names: SmallVec<[(&str, usize); 16]> = SmallVec::new();
        for (axis, dim) in a.iter().enumerate().chain(b.iter().enumerate()) {
            if let Dim::Named(name) = dim {
                names.push((name, axis));
            }
        }
        names.sort_unstable();
        let mut classes = Self((0..a.len()).collect());
        for pair in names.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let later = classes.root(pair[1].1);
            classes.0[later] = classes.root(pair[0].1);
        }
        classes
    }

    fn root(&mut self, mut axis: usize) -> usize {
        while self.0[axis] != axis {
            self.0[axis] = self.0[self.0[axis]];
            axis = self.0[axis];
        }
        axis
    }
}

/// As [`merge`], but the axes in `skip` keep the size that `a` gives them.
///
/// # Errors
/// If nothing fits both, skipped axes included, or an axis is out of range.
pub fn merge_skipping(a: &Shape, b: &Shape, skip: &[i64]) -> Result<Shape> {
    let merged = merge(a, b)?;
    let Some(dims) = merged.dims() else { return Ok(merged) };
    let mut chosen: PerAxis<&Dim> = dims.iter().collect();
    for &axis in skip {
        let axis = absolute_axis("skip axis", axis, dims.len())?;
        chosen[axis] = a.dims().map_or(&Dim::Unknown, |own| &own[axis]);
    }
    Ok(chosen.into_iter().cloned().collect())
}

/// Whether something fits both.
pub fn compatible(a: &Shape, b: &Shape) -> bool {
    merge(a, b).is_ok()
}

/// The most that can be said of a tensor that has one shape or the other.
pub fn join(a: &Shape, b: &Shape) -> Shape {
    let Ok(Some((a, b))) = aligned("b", a, b) else { return Shape::UNKNOWN };
    let shared = |axis: usize| Some(&a[axis]).filter(|&dim| *dim == b[axis]);
    (0..a.len()).map(|axis| shared(axis).cloned().unwrap_or(Dim::Unknown)).collect()
}

/// NumPy's broadcasting rule, with the shapes aligned on the right.
///
/// # Errors
/// If two sizes are known, differ, and neither is 1.
pub fn broadcast(a: &Shape, b: &Shape) -> Result<Shape> {
    let Some((a, b)) = a.dims().zip(b.dims()) else { return Ok(Shape::UNKNOWN) };
    let mut dims: PerAxis<&Dim> = std::cmp::max_by_key(a, b, |dims| dims.len()).iter().collect();
    let from_the_right = dims.iter_mut().enumerate().rev().zip(a.iter().rev().zip(b.iter().rev()));
    for ((axis, slot), (a, b)) in from_the_right.rev() {
        *slot = match (a.known(), b.known()) {
            (Some(1), _) => b,
            (_, Some(1)) => a,
            (Some(a), Some(b)) if a != b => return Err(Error::NotBroadcastable { axis, a, b }),
            (Some(_), _) => a,
            (None, None) if a != b => &Dim::Unknown,
            (None, _) => b,
        };
    }
    Ok(dims.into_iter().cloned().collect())
}

/// Whether [`broadcast`] succeeds.
pub fn broadcastable(a: &Shape, b: &Shape) -> bool {
    broadcast(a, b).is_ok()
}

/// The sizes of `a`, then those of `b`.
pub fn concat(a: &Shape, b: &Shape) -> Shape {
    let both = a.dims().zip(b.dims());
    both.map_or(Shape::UNKNOWN, |(a, b)| [a, b].into_iter().flatten().cloned().collect())
}

/// The axes where both sizes are known and differ; none if a rank is unknown.
///
/// # Errors
/// If the ranks differ.
pub fn diff(a: &Shape, b: &Shape) -> Result<Vec<usize>> {
    let (a, b) = aligned("b", a, b)?.unwrap_or_default();
    let differing = a.iter().zip(b).enumerate().filter_map(|(axis, pair)| match pair {
        (Dim::Known(a), Dim::Known(b)) if a != b => Some(axis),
        _ => None,
    });
    Ok(differing.collect())
}

/// Python's `shape[axis]`.
///
/// # Errors
/// If the rank is unknown or the axis out of range.
pub fn index(shape: &Shape, axis: i64) -> Result<Dim> {
    match shape.dims() {
        Some(dims) => absolute_axis("axis", axis, dims.len()).map(|axis| dims[axis].clone()),
        None => Err(Error::UnknownRank),
    }
}

/// Python's `shape[start:stop:step]`.
///
/// # Errors
/// If the rank is unknown or the step is 0.
pub fn slice(shape: &Shape, slice: Slice) -> Result<Shape> {
    let dims = shape.dims().ok_or(Error::UnknownRank)?;
    let step = slice.step.unwrap_or(1);
    if step == 0 {
        return Err(Error::OutOfRange { argument: "step", value: step, requirement: "non-zero" });
    }
    // Walking backwards is walking forwards over the reversed list, where index `i` is `-1 - i`.
    let position = |index: i64| {
        let index = if step < 0 { !index } else { index };
        let distance = dims.len().min(index.unsigned_abs() as usize);
        if index < 0 { dims.len() - distance } else { distance }
    };
    let range = slice.start.map_or(0, position)..slice.stop.map_or(dims.len(), position);
    let axes = range.step_by(step.unsigned_abs() as usize);
    Ok(axes.map(|at| dims[if step < 0 { dims.len() - 1 - at } else { at }].clone()).collect())
}

pub(crate) fn absolute_axis(argument: &'static str, axis: i64, rank: usize) -> Result<usize> {
    let from = if axis < 0 { rank } else { 0 };
    let absolute = from.checked_add_signed(axis as isize).filter(|&absolute| absolute < rank);
    absolute.ok_or(Error::AxisOutOfRange { argument, axis, rank })
}

/// Both lists of sizes, if both ranks are known; an error if those differ.
fn aligned<'a>(
    argument: &'static str,
    a: &'a Shape,
    b: &'a Shape,
) -> Result<Option<(&'a [Dim], &'a [Dim])>> {
    match a.dims().zip(b.dims()) {
        Some((a, b)) if a.len() != b.len() => {
            Err(Error::RankMismatch { argument, expected: a.len(), actual: b.len() })
        }
        both => Ok(both),
    }
}

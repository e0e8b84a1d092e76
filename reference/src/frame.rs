//! Sliding windows over one axis of a signal.

use jagcheck_types::{Dim, Element, Error, Framing, Limits, Result, Shape, Tensor, TensorView};

use crate::cells::{array, check_limits, tabulate};
use crate::shape::resolve_axis;

/// Replaces one axis of `signal` with `[count, length]`: windows that start every `step`.
///
/// # Errors
/// If the step is 0 or the axis is out of range; past a limit.
///
/// ```
/// use jagcheck_reference::frame::frame;
/// use jagcheck_reference::{Framing, Limits};
///
/// let windows = |framing| frame(&[1, 2, 3, 4], &framing, &Limits::DEFAULT);
/// assert_eq!(windows(Framing::new(3, 2))?.data(), [1, 2, 3]);
/// assert_eq!(windows(Framing::new(3, 2).with_pad_end(0))?.data(), [1, 2, 3, 3, 4, 0]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn frame<'a, T: Element>(
    signal: impl Into<TensorView<'a, T>>,
    framing: &Framing<T>,
    limits: &Limits,
) -> Result<Tensor<T>> {
    let signal = array(&signal.into());
    let framed = frame_shape(&signal.shape().into(), framing)?;
    let sizes = framed.dims().into_iter().flatten().filter_map(Dim::known);
    let sizes: Vec<usize> = sizes.map(|size| size as usize).collect();
    let axis = resolve_axis("axis", framing.axis, signal.ndim())?;

    check_limits::<T>(&sizes, limits)?;
    tabulate(&sizes, |index| {
        let mut source = index.to_vec();
        let window = source.remove(axis);
        source[axis] += window * framing.step;
        let cell = signal.get(&source[..]).or(framing.pad_end.as_ref());
        cell.expect("only padded windows overhang").clone()
    })
}

/// The shape of [`frame`], which is fully known if the signal's is.
///
/// # Errors
/// If the step is 0 or the axis is out of range.
///
/// ```
/// use jagcheck_reference::frame::frame_shape;
/// use jagcheck_reference::{Framing, shape};
///
/// let framing = Framing::new(400, 160).with_pad_end(0.0);
/// assert_eq!(frame_shape(&shape!["batch", 16000], &framing)?, shape!["batch", 100, 400]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn frame_shape<T>(signal: &Shape, framing: &Framing<T>) -> Result<Shape> {
    let (length, step) = (framing.length as u64, framing.step as u64);
    if step == 0 {
        return Err(Error::OutOfRange { argument: "step", value: 0, requirement: "at least 1" });
    }
    let Some(dims) = signal.dims() else { return Ok(Shape::UNKNOWN) };
    let axis = resolve_axis("axis", framing.axis, dims.len())?;
    let count = match dims[axis].known() {
        None => Dim::Unknown,
        Some(size) if framing.pad_end.is_some() => Dim::Known(size.div_ceil(step)),
        Some(size) if size < length => Dim::Known(0),
        Some(size) => match ((size - length) / step).checked_add(1) {
            Some(count) => Dim::Known(count),
            None => return Err(Error::TooManyElements { shape: Box::new(signal.clone()) }),
        },
    };
    Ok(Shape::from_iter([&dims[..axis], &[count, Dim::Known(length)], &dims[axis + 1..]].concat()))
}

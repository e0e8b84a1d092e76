//! The value that pads: checking its shape, and broadcasting it no further than needed.

use std::borrow::Cow;

use jagcheck_types::{Dim, Error, Result, Shape, TensorView};

/// Refuses a default that certainly does not broadcast to `[1, inner...]`.
pub fn check_default(default: &Shape, inner: &[Dim]) -> Result<()> {
    let cell = || [&Dim::Known(1)].into_iter().chain(inner);
    let mut targets = cell().rev();
    let fits = default.dims().unwrap_or_default().iter().rev().all(|dim| {
        targets.next().is_some_and(|target| match (dim, target) {
            (Dim::Known(size), Dim::Known(target)) => *size == 1 || size == target,
            _ => true,
        })
    });
    if fits {
        return Ok(());
    }
    let (default, cell) = (Box::new(default.clone()), Box::new(cell().cloned().collect()));
    Err(Error::DefaultShape { default, cell })
}

/// The elements whose repetition is the default broadcast to `inner`, which is not empty.
pub fn default_period<'a, T: Clone>(default: &TensorView<'a, T>, inner: &[usize]) -> Cow<'a, [T]> {
    let mut period = Cow::Borrowed(default.data());
    // Leading axes of size 1 only repeat the period.
    let leading_ones = default.shape().iter().take_while(|&&size| size == 1).count();
    let mut block = 1;
    for (&size, &target) in default.shape()[leading_ones..].iter().rev().zip(inner.iter().rev()) {
        if size != target {
            let copies = period.chunks(block).flat_map(|chunk| std::iter::repeat_n(chunk, target));
            period = copies.flatten().cloned().collect();
        }
        block *= target;
    }
    period
}

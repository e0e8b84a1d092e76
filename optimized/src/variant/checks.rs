//! The checks on inputs that the operations on variants share.

use jagcheck_types::{Error, Indices, RaggedVariant, Result};

use crate::kernels::Kernels;

impl Kernels {
    /// Checks splits, if there are any, against values of this shape.
    pub(super) fn validate_ragged<'a>(
        &self,
        splits: impl ExactSizeIterator<Item = Indices<'a>>,
        values: &[usize],
        largest_steps: &[Option<usize>],
    ) -> Result<()> {
        if splits.len() > 0 {
            self.validate_indices(splits, largest_steps)?.innermost().extent.inner_shape(values)?;
        }
        Ok(())
    }

    pub(super) fn validate_variant(&self, variant: &RaggedVariant) -> Result<()> {
        self.validate_ragged(variant.splits.levels(), variant.values.shape(), &[])
    }
}

/// The first input, if all have its dtype.
pub fn first_of_one_dtype(inputs: &[RaggedVariant]) -> Result<&RaggedVariant> {
    let [first, ..] = inputs else { return Err(Error::NoInputs) };
    all_equal(inputs.iter().map(|input| input.values.dtype()), |input, expected, actual| {
        Error::DTypeMismatch { argument: format!("input {input}"), expected, actual }
    })?;
    Ok(first)
}

/// Fails with `mismatch(input, expected, actual)` at the first input that differs from input 0.
pub fn all_equal<P: PartialEq>(
    properties: impl Iterator<Item = P>,
    mismatch: impl FnOnce(usize, P, P) -> Error,
) -> Result<()> {
    let mut properties = properties.enumerate();
    let Some((_, expected)) = properties.next() else { return Ok(()) };
    match properties.find(|(_, actual)| *actual != expected) {
        Some((input, actual)) => Err(mismatch(input, expected, actual)),
        None => Ok(()),
    }
}

//! Arithmetic over rows that lie end to end along the first axis.

#[allow(dead_code)]
pub(crate) mod checks;

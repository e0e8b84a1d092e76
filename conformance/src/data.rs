//! Real rows from a file, for cases to be drawn from.

#[cfg(feature = "arrow")]
pub mod arrow;
pub mod column;
pub mod json;
pub mod parts;
pub mod read;
pub mod rows;
pub mod sample;

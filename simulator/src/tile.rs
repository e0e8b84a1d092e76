//! The value of a tensor, and the loops over its lanes.

pub mod bytes;
pub mod lanes;
pub mod lanewise;
pub mod layout;
pub mod trees;

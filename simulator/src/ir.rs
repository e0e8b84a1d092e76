//! Triton's IR as text and as a tree.

pub mod cursor;
pub mod location;
pub mod parser;
pub mod tree;
pub mod types;

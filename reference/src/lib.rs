//! An executable specification of ragged-tensor operations.
//!
//! Each function says what its result *is*, cell by cell, and makes no attempt to be fast. Read
//! the modules in the order below to learn the semantics; `docs/semantics.md` gives them in prose.
//!
//! 1. [`shape`](mod@shape): the lattice of partial shapes
//! 2. [`split_v`]: cutting a tensor into unequal pieces
//! 3. [`ragged_to_dense`]: row partitions, padding and its inverse
//! 4. [`variant`]: a ragged tensor as one value, with addition, batching and wire bytes
//! 5. [`nest`] and [`tensor_pool`]: a history buffer of structured samples
//! 6. [`frame`]: sliding windows
//! 7. [`arithmetic`]: sums, softmax, products and attention over rows, with their bounds

#![forbid(unsafe_code)]

pub mod arithmetic;
mod cells;
pub mod frame;
pub mod nest;
mod partition;
pub mod ragged_to_dense;
pub mod shape;
pub mod split_v;
pub mod tensor_pool;
pub mod variant;

pub use jagcheck_types::*;

//! Ragged-tensor kernels with SIMD and threads, checked against an executable specification.
//!
//! ```
//! use jagcheck_optimized::{Kernels, Padding};
//!
//! let kernels = Kernels::new();
//! let rows = kernels.validate_splits(&[&[0, 2, 2, 3]])?;
//! let dense = kernels.ragged_to_dense(&[1, 2, 3], &rows, &Padding::new(0))?;
//! assert_eq!((dense.shape(), dense.data()), (&[3, 2][..], &[1, 2, 0, 0, 3, 0][..]));
//! # Ok::<(), jagcheck_optimized::Error>(())
//! ```
//!
//! Operations on tensor data are methods of [`Kernels`], which chooses the instruction set and
//! the threads. Those ending in `_into` write to the caller's buffer, and leave it untouched on
//! error. Operations on shapes and nests are free functions in the modules. The features `arrow`
//! and `cuda` add modules of those names: padding Arrow arrays, and the operations on a GPU.

#![deny(unsafe_code)]

mod arithmetic;
#[cfg(feature = "arrow")]
pub mod arrow;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod frame;
mod kernels;
mod memory;
pub mod nest;
mod partition;
pub mod ragged_to_dense;
mod reach;
mod rows;
pub mod shape;
mod simd;
pub mod split_v;
pub mod tensor_pool;
mod threads;
mod variant;

pub use jagcheck_types::*;
pub use kernels::Kernels;
pub use memory::zeroed;
pub use partition::Partitions;
pub use simd::{Isa, UnsupportedIsa};
pub use variant::RaggedView;

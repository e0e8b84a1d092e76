//! The plain data that jagcheck's reference and kernels both speak.
//!
//! Nothing here implements an operation, and the ragged types can hold invalid input: a check
//! that lived in this crate would be shared by both sides, and its mistakes would pass every
//! differential test.

#![forbid(unsafe_code)]

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("jagcheck supports 64-bit little-endian targets only");

mod any_tensor;
mod arithmetic;
mod dtype;
mod error;
mod frame;
mod indices;
#[cfg(feature = "json")]
pub mod json;
mod limits;
mod nest;
mod parse;
mod partition;
mod ragged_to_dense;
mod rules;
mod shape;
mod tensor;
mod tensor_pool;
mod variant;

pub use any_tensor::AnyTensor;
pub use arithmetic::{AttentionOptions, Reduction};
pub use dtype::{ByteString, DType, Element};
pub use error::{Error, ErrorKind, PartitionFault, Result};
pub use float8::{F8E4M3, F8E5M2};
pub use frame::Framing;
pub use half::{bf16, f16};
pub use indices::{Index, IndexType, Indices};
pub use limits::Limits;
pub use nest::Nest;
pub use num_complex::Complex;
pub use partition::{PartitionType, RowPartition};
pub use ragged_to_dense::{Padding, Side, Sides};
pub use rules::{CausalAlignment, EmptyMax, EmptyMean, Grade, NanInMax, NoKey, Rules};
pub use shape::{Dim, Shape, ShapeInfo, Slice};
pub use tensor::{Tensor, TensorView};
pub use tensor_pool::{Leaf, PoolOptions, PoolRandom};
pub use variant::{RaggedVariant, Splits};

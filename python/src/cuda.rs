//! Calls on CUDA tensors, which are borrowed through DLPack.
//!
//! `jagcheck._containers.cuda` knows each library's stream, and how it allocates. Here its tensors
//! become arguments of the CUDA kernels.

mod array;
mod call;
mod device;
mod operations;
mod tensor;

pub use self::call::Call;
pub use self::operations::OverRows;

//! What gets checked: jagcheck's own back ends, Rust kernels, programs and libraries.

pub mod backend;
pub mod buffers;
pub mod cpu;
#[cfg_attr(not(feature = "cuda"), path = "targets/cuda/absent.rs")]
pub mod cuda;
pub mod kernel;
#[cfg(feature = "cli")]
pub mod library;
pub mod program;
pub mod target;

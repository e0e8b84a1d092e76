//! Tests of the reference and the kernels.

mod agreement;
mod arrow;
mod cuda_rows;
mod decoder;
mod interface;
mod pool;
#[path = "../support/mod.rs"]
mod support;

//! The arguments that kernels have in common.

use super::region::{Region, VECTOR_BYTES};

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Divisor {
    pub value: usize,
    reciprocal: usize,
}

impl Divisor {
    pub fn new(value: usize) -> Self {
        Self { value, reciprocal: usize::MAX / value }
    }
}

/// The padding, as it falls on the aligned vectors of one output. By default, zeros.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Fill {
    pub vector: [u8; VECTOR_BYTES],
    pub tile: Region,
    pub period: Divisor,
}

#[repr(C)]
pub struct FillArgs {
    pub out: Region,
    pub fill: Fill,
}

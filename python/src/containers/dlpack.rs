//! Borrowing tensors through DLPack. NumPy's own importer refuses bfloat16, and is slower.

#![allow(unsafe_code)]

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::array::{self, NdArray};
use crate::dlpack::View;
use crate::error::{Raised, Result};

/// CPU memory, and the same when CUDA or ROCm has pinned it.
const HOST_DEVICES: [i32; 3] = [1, 3, 11];

/// A read-only view. It keeps the capsule, which is left unconsumed and so frees the tensor itself.
pub fn import<'py>(capsule: &Bound<'py, PyCapsule>) -> Result<NdArray<'py>> {
    let View { first, device: [kind, _], shape, strides, dtype, .. } = View::of(capsule)?;
    if !HOST_DEVICES.contains(&kind) {
        return Err(Raised::kind("a tensor is on another device, so move it to the CPU first"));
    }
    // SAFETY: the producer promises that the elements last as long as the capsule.
    Ok(unsafe { array::borrowed(first, &shape, strides.as_deref(), &dtype, capsule) }?)
}

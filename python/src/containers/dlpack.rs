//! Borrowing tensors through DLPack. NumPy's own importer refuses bfloat16, and is slower.

#![allow(unsafe_code)]

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;
use smallvec::SmallVec;

use crate::array::{self, Descr, MAX_RANK, NdArray};
use crate::error::{Raised, Result};

/// The processor's memory, and the same when CUDA has pinned it.
const HOST_DEVICES: [i32; 2] = [1, 3];

/// `DLTensor`, with which the struct in an unversioned capsule begins.
#[derive(Clone, Copy)]
#[repr(C)]
struct Tensor {
    data: *const u8,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context_and_deleter: [usize; 2],
    flags: u64,
    tensor: Tensor,
}

/// A read-only view. It keeps the capsule, which is left unconsumed and so frees the tensor itself.
pub fn import<'py>(capsule: &Bound<'py, PyCapsule>) -> Result<NdArray<'py>> {
    let tensor = tensor_in(capsule)?;
    if !HOST_DEVICES.contains(&tensor.device[0]) {
        return Err(Raised::kind(
            "a tensor is on another device, so move it to the processor first",
        ));
    }
    let dtype = dtype_of(capsule.py(), &tensor)?;
    let rank = usize::try_from(tensor.rank).ok().filter(|&rank| rank <= MAX_RANK);
    let rank = rank.filter(|&rank| rank == 0 || !tensor.shape.is_null());
    let rank = rank.ok_or_else(|| Raised::value("a DLPack tensor has no valid shape"))?;
    let list = |first: *const i64, scale: isize| -> SmallVec<[isize; 4]> {
        // SAFETY: the tensor has a size for each axis, and a stride too unless those are null.
        let read = |axis| unsafe { first.add(axis).read() } as isize;
        (0..rank).map(|axis| read(axis).wrapping_mul(scale)).collect()
    };
    let shape = list(tensor.shape, 1);
    let strides =
        (!tensor.strides.is_null()).then(|| list(tensor.strides, tensor.bits as isize / 8));
    if tensor.data.is_null() && !shape.contains(&0) {
        return Err(Raised::value("a DLPack tensor has no data"));
    }
    let first = tensor.data.wrapping_add(tensor.byte_offset as usize);
    // SAFETY: the producer promises that the elements last as long as the capsule.
    Ok(unsafe { array::borrowed(first, &shape, strides.as_deref(), &dtype, capsule) }?)
}

fn dtype_of<'py>(py: Python<'py>, tensor: &Tensor) -> PyResult<Descr<'py>> {
    static OF_DLPACK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    match (tensor.code, tensor.bits, tensor.lanes) {
        // Rows of tokens are short enough for a call into Python to count.
        (0, 32, 1) => Ok(numpy::dtype::<i32>(py)),
        (0, 64, 1) => Ok(numpy::dtype::<i64>(py)),
        kind => Ok(OF_DLPACK
            .import(py, "jagcheck._containers.dtypes", "of_dlpack")?
            .call1(kind)?
            .cast_into()?),
    }
}

fn tensor_in(capsule: &Bound<PyCapsule>) -> Result<Tensor> {
    if capsule.is_valid_checked(Some(c"dltensor")) {
        let content = capsule.pointer_checked(Some(c"dltensor"))?;
        // SAFETY: a capsule of this name holds a struct that begins so.
        return Ok(unsafe { content.cast().read() });
    }
    let content = capsule.pointer_checked(Some(c"dltensor_versioned"))?;
    // SAFETY: the struct of every version begins with that version.
    match unsafe { content.cast::<u32>().read() } {
        // SAFETY: this is the struct of version 1.
        1 => Ok(unsafe { content.cast::<Versioned>().as_ref() }.tensor),
        major => Err(Raised::value(format!("a DLPack tensor has version {major}, expected 1"))),
    }
}

//! DLPack's structs: reading a capsule, and making one.

#![allow(unsafe_code)]

use std::ffi::CStr;

use pyo3::ffi::{PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;
use smallvec::SmallVec;

use crate::array::{Descr, MAX_RANK};
use crate::error::{Raised, Result};

const UNVERSIONED: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";
const READ_ONLY: u64 = 1;

/// `DLDataType`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Kind {
    code: u8,
    bits: u8,
    lanes: u16,
}

impl Kind {
    pub const BOOL: Self = Self { code: 6, bits: 8, lanes: 1 };
    pub const INT64: Self = Self { code: 0, bits: 64, lanes: 1 };

    pub fn bytes(self) -> usize {
        usize::from(self.bits / 8)
    }

    pub fn dtype(self, py: Python<'_>) -> PyResult<Descr<'_>> {
        static OF_DLPACK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        match (self.code, self.bits, self.lanes) {
            // Rows of tokens are so short that a call into Python would be a large part of their cost.
            (0, 32, 1) => Ok(numpy::dtype::<i32>(py)),
            (0, 64, 1) => Ok(numpy::dtype::<i64>(py)),
            kind => Ok(OF_DLPACK
                .import(py, "jagcheck._containers.dtypes", "of_dlpack")?
                .call1(kind)?
                .cast_into()?),
        }
    }
}

/// `DLTensor`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Tensor {
    data: *const u8,
    device: [i32; 2],
    rank: i32,
    kind: Kind,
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

/// What a capsule says of its tensor.
pub struct View<'py> {
    pub first: *const u8,
    pub device: [i32; 2],
    pub kind: Kind,
    pub dtype: Descr<'py>,
    pub shape: SmallVec<[isize; 4]>,
    /// In bytes. With none, it is row-major.
    pub strides: Option<SmallVec<[isize; 4]>>,
    pub is_read_only: bool,
}

impl<'py> View<'py> {
    pub fn of(capsule: &Bound<'py, PyCapsule>) -> Result<Self> {
        let (tensor @ Tensor { device, kind, .. }, flags) = tensor_in(capsule)?;
        let dtype = kind.dtype(capsule.py())?;
        let rank = usize::try_from(tensor.rank).ok().filter(|&rank| rank <= MAX_RANK);
        let rank = rank.filter(|&rank| rank == 0 || !tensor.shape.is_null());
        let rank = rank.ok_or_else(|| Raised::value("a DLPack tensor has no valid shape"))?;
        let list = |first: *const i64, scale: usize| -> SmallVec<[isize; 4]> {
            // SAFETY: the tensor has a size for each axis, and a stride too unless those are null.
            let read = |axis| unsafe { first.add(axis).read() } as isize;
            (0..rank).map(|axis| read(axis).wrapping_mul(scale as isize)).collect()
        };
        let shape = list(tensor.shape, 1);
        let strides = (!tensor.strides.is_null()).then(|| list(tensor.strides, kind.bytes()));
        if tensor.data.is_null() && !shape.contains(&0) {
            return Err(Raised::value("a DLPack tensor has no data"));
        }
        let (first, is_read_only) =
            (tensor.data.wrapping_add(tensor.byte_offset as usize), flags & READ_ONLY != 0);
        Ok(Self { first, device, kind, dtype, shape, strides, is_read_only })
    }
}

fn tensor_in(capsule: &Bound<PyCapsule>) -> Result<(Tensor, u64)> {
    if capsule.is_valid_checked(Some(UNVERSIONED)) {
        let content = capsule.pointer_checked(Some(UNVERSIONED))?;
        // SAFETY: a capsule of this name holds a struct that begins so.
        return Ok((unsafe { content.cast().read() }, 0));
    }
    let content = capsule.pointer_checked(Some(VERSIONED))?;
    // SAFETY: the struct of every version begins with that version.
    match unsafe { content.cast::<u32>().read() } {
        1 => {
            // SAFETY: this is the struct of version 1.
            let &Versioned { tensor, flags, .. } = unsafe { content.cast().as_ref() };
            Ok((tensor, flags))
        }
        major => Err(Raised::value(format!("a DLPack tensor has version {major}, expected 1"))),
    }
}

/// `DLManagedTensor`, and after it what its pointers point into.
#[repr(C)]
struct Exported {
    tensor: Tensor,
    context: usize,
    deleter: unsafe extern "C" fn(*mut Self),
    shape: Vec<i64>,
    owner: Box<dyn Send>,
}

/// A row-major tensor in an unversioned capsule, which every consumer takes.
///
/// # Safety
/// Its elements must stay allocated for as long as `owner` lives.
pub unsafe fn export<'py>(
    py: Python<'py>,
    (address, device): (u64, [i32; 2]),
    (shape, kind): (&[usize], Kind),
    owner: Box<dyn Send>,
) -> PyResult<Bound<'py, PyAny>> {
    let shape: Vec<_> = shape.iter().map(|&size| size as i64).collect();
    let tensor = Tensor {
        data: std::ptr::without_provenance(address as usize),
        device,
        rank: shape.len() as i32,
        kind,
        shape: shape.as_ptr(),
        strides: std::ptr::null(),
        byte_offset: 0,
    };
    let exported = Box::new(Exported { tensor, context: 0, deleter: delete, shape, owner });
    // SAFETY: the name is static, and the capsule or its consumer deletes the struct once.
    unsafe {
        let content = Box::into_raw(exported).cast();
        let capsule = PyCapsule_New(content, UNVERSIONED.as_ptr(), Some(delete_unless_consumed));
        Bound::from_owned_ptr_or_err(py, capsule)
    }
}

/// # Safety
/// It must come from [`export`], and never be used again.
unsafe extern "C" fn delete(exported: *mut Exported) {
    // SAFETY: the caller vouches for it.
    drop(unsafe { Box::from_raw(exported) });
}

/// # Safety
/// The capsule must come from [`export`], and be in the middle of its destruction.
unsafe extern "C" fn delete_unless_consumed(capsule: *mut PyObject) {
    // SAFETY: a consumer renames the capsule, so under this name the struct is still ours.
    unsafe {
        if PyCapsule_IsValid(capsule, UNVERSIONED.as_ptr()) != 0 {
            delete(PyCapsule_GetPointer(capsule, UNVERSIONED.as_ptr()).cast());
        }
    }
}

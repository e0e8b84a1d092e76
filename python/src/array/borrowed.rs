//! Arrays over memory that NumPy did not allocate.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr::null_mut;

use jagcheck_optimized::{Element, Tensor};
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, PY_ARRAY_API};
use numpy::{PyArrayDescrMethods, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::{Descr, NdArray};

/// A read-only array that keeps `owner` alive. With no `strides`, in bytes, it is row-major.
///
/// # Safety
/// Its elements must stay allocated for as long as `owner` lives, and must not be objects.
pub unsafe fn borrowed<'py>(
    first: *const u8,
    shape: &[isize],
    strides: Option<&[isize]>,
    dtype: &Descr<'py>,
    owner: &Bound<'py, PyAny>,
) -> PyResult<NdArray<'py>> {
    // SAFETY: the caller vouches for it.
    unsafe { over(first.cast_mut(), shape, strides, dtype, owner, 0) }
}

/// # Safety
/// As for [`borrowed`], and the elements must be writable if `flags` say so.
unsafe fn over<'py>(
    first: *mut u8,
    shape: &[isize],
    strides: Option<&[isize]>,
    dtype: &Descr<'py>,
    owner: &Bound<'py, PyAny>,
    flags: c_int,
) -> PyResult<NdArray<'py>> {
    assert!(strides.is_none_or(|strides| strides.len() == shape.len()));
    let py = owner.py();
    // SAFETY: NumPy only reads a size and a stride for each axis, and takes over the references to
    // the dtype and the owner. It returns a new reference, or null with an exception set.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            py.get_type::<PyUntypedArray>().as_type_ptr(),
            dtype.clone().into_dtype_ptr(),
            shape.len() as c_int,
            shape.as_ptr().cast_mut(),
            strides.map_or(null_mut(), |strides| strides.as_ptr().cast_mut()),
            first.cast(),
            flags,
            null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(
            py,
            array.as_ptr().cast(),
            owner.clone().into_ptr(),
        ) {
            0 => Ok(array.cast_into_unchecked()),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

/// Hands a tensor of numbers to NumPy without copying it.
pub fn adopt<T: Element + numpy::Element>(
    py: Python<'_>,
    tensor: Tensor<T>,
) -> PyResult<Bound<'_, PyAny>> {
    let dtype = &numpy::dtype::<T>(py);
    let shape: Vec<_> = tensor.shape().iter().map(|&size| size as isize).collect();
    let mut elements = tensor.into_data();
    let first = elements.as_mut_ptr().cast();
    let owner = PyCapsule::new_with_value(py, elements, c"jagcheck.result")?;
    // SAFETY: moving the vector did not move its elements, which nothing else will read or write.
    Ok(unsafe { over(first, &shape, None, dtype, &owner, NPY_ARRAY_WRITEABLE) }?.into_any())
}

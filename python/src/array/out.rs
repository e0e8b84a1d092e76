//! The array that a call writes its result to.

#![allow(unsafe_code)]

use std::ffi::c_int;

use jagcheck_optimized::{DType, Element};
use numpy::PyArrayDescrMethods;
use numpy::npyffi::PY_ARRAY_API;
use pyo3::prelude::*;

use super::{Array, Descr, Layout, NdArray, recycling};
use crate::claims::Claim;
use crate::error::{Raised, Result};
use crate::result_shapes::{byte_count, check_limit};

/// A row-major array that this call alone reads or writes.
pub struct Out<'py> {
    array: Array<'py>,
    /// The caller's own object, which may be of a subclass.
    given: Option<NdArray<'py>>,
    start: Start,
    /// The objects that it held, so that overwriting them runs no `__del__` in mid-call.
    _replaced: Option<Bound<'py, PyAny>>,
}

/// What a new result holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Zeros,
    /// Perhaps an earlier result, so every byte must be written.
    Anything,
}

impl<'py> Out<'py> {
    /// A new array, if it is within the limit.
    pub fn new(shape: &[usize], descr: &Descr<'py>, start: Start) -> Result<Self> {
        check_limit(shape, descr.itemsize())?;
        Self::unlimited(shape, descr, start)
    }

    /// For results that are no larger than the input.
    pub fn unlimited(shape: &[usize], descr: &Descr<'py>, start: Start) -> Result<Self> {
        let (py, rank, sizes) =
            (descr.py(), shape.len() as c_int, shape.as_ptr().cast_mut().cast());
        let bytes =
            if descr.has_object() { 0 } else { byte_count(shape, descr.itemsize()) as usize };
        let recycling = recycling::install(py, bytes)?;
        // SAFETY: NumPy only reads `rank` sizes, which are as wide as its own, and takes over the
        // reference to the dtype. It returns a new reference, or null with an exception set.
        let object = unsafe {
            let descr = descr.clone().into_dtype_ptr();
            let new = match (&recycling, start) {
                (Some(_), Start::Anything) => PY_ARRAY_API.PyArray_Empty(py, rank, sizes, descr, 0),
                _ => PY_ARRAY_API.PyArray_Zeros(py, rank, sizes, descr, 0),
            };
            Bound::from_owned_ptr_or_err(py, new)?.cast_into_unchecked()
        };
        let array = Array { keep_alive: None, layout: Layout::of(&object), object };
        Ok(Self { array, given: None, start, _replaced: None })
    }

    /// Refuses an array that any call has claimed, so claim this call's inputs first.
    pub fn given(given: &NdArray<'py>, shape: &[usize], descr: &Descr) -> Result<Self> {
        let array = Array::borrow(given.clone(), |layout| Claim::writing(layout.extent.clone()))?;
        check_given((array.shape(), array.dtype()), (shape, descr))?;
        if !array.layout.is_packed() || !array.layout.is_writable {
            Err(Raised::value("out must be writable, aligned and C-contiguous"))
        } else {
            let object = array.object()?;
            let replaced = descr.has_object().then(|| object.call_method0("copy")).transpose()?;
            Ok(Self {
                array,
                given: Some(given.clone()),
                start: Start::Anything,
                _replaced: replaced,
            })
        }
    }

    pub fn array(&self) -> &Array<'py> {
        &self.array
    }

    pub fn began_as_zeros(&self) -> bool {
        self.start == Start::Zeros
    }

    pub fn into_array(self) -> Array<'py> {
        self.array
    }

    /// What to return to the caller.
    pub fn into_result(self) -> Bound<'py, PyAny> {
        self.given.unwrap_or(self.array.object).into_any()
    }

    /// # Panics
    /// If the elements are Python objects.
    pub fn bytes(&mut self) -> Result<&mut [u8]> {
        assert!(!self.array.dtype().has_object());
        self.array.check()?;
        let extent = &self.array.layout.extent;
        if extent.is_empty() {
            return Ok(&mut []);
        }
        // SAFETY: the memory is still there, and writable. Either it is new and ours alone, and each
        // byte is a zero or was recycled; or `KeepAlive` keeps it from being freed, and from being any
        // call's input or output.
        Ok(unsafe {
            std::slice::from_raw_parts_mut(
                std::ptr::with_exposed_provenance_mut(extent.start),
                extent.len(),
            )
        })
    }

    /// # Panics
    /// If the elements are of another type.
    pub fn elements<T: Element>(&mut self) -> Result<&mut [T]> {
        assert!(self.array.holds::<T>());
        let bytes = self.bytes()?;
        if T::DTYPE == DType::Bool {
            bytes.fill(0);
        }
        // SAFETY: any bytes are a value of each number type, and zeros are one of `bool`.
        Ok(unsafe { bytes.align_to_mut().1 })
    }
}

/// Refuses an `out` that has not the shape and dtype of the result.
pub fn check_given(given: (&[usize], &Descr), (shape, descr): (&[usize], &Descr)) -> Result<()> {
    super::expect_dtype("out", given.1, descr)?;
    match given.0 == shape {
        true => Ok(()),
        false => Err(Raised::value(format!("out has shape {:?}, expected {shape:?}", given.0))),
    }
}

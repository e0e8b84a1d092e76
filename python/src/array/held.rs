//! Arrays whose layout and memory stay as they were when the call took them.

#![allow(unsafe_code)]

use std::ops::Range;

use jagcheck_optimized::{DType, Element};
use numpy::{PyArrayDescrMethods, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;

use super::layout::owner;
use super::strided::Strided;
use super::{Descr, Layout, NdArray, as_array, dtype_of};
use crate::claims::Claim;
use crate::error::{Raised, Result};

pub struct Array<'py> {
    /// `None` if no other code has the array.
    pub(super) keep_alive: Option<KeepAlive<'py>>,
    pub(super) object: NdArray<'py>,
    pub(super) layout: Layout<'py>,
}

impl<'py> Array<'py> {
    /// Converts as `numpy.asarray` does. No call can then write to the array until this is dropped.
    pub fn read(given: &Bound<'py, PyAny>) -> Result<Self> {
        Self::borrow(as_array(given)?, |layout| Claim::reading([layout.extent.clone()]))
    }

    pub(super) fn borrow(
        mut object: NdArray<'py>,
        claim: impl FnOnce(&Layout) -> Result<Claim>,
    ) -> Result<Self> {
        let mut layout = Layout::of(&object);
        // NumPy moves objects for us, so it needs a view with no hooks that others cannot reshape.
        if layout.dtype.has_object() || !object.is_exact_instance_of::<PyUntypedArray>() {
            let plain = object.py().get_type::<PyUntypedArray>();
            let view = plain.call_method1("view", (&object, &plain))?;
            object = view.cast_into().map_err(PyErr::from)?;
            layout = Layout::of(&object);
        }
        Ok(Self { keep_alive: Some(KeepAlive::new(&object, claim(&layout)?)?), object, layout })
    }

    /// This, or a copy if it is not row-major and aligned.
    pub fn packed(self) -> Result<Self> {
        match self.layout.is_packed() {
            true => Ok(self),
            false => Self::read(&self.object()?.call_method1("copy", ("C",))?),
        }
    }

    pub fn py(&self) -> Python<'py> {
        self.object.py()
    }

    pub fn dtype(&self) -> &Descr<'py> {
        &self.layout.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    pub fn element_count(&self) -> usize {
        self.shape().iter().product()
    }

    pub fn is_row_major(&self) -> bool {
        self.layout.is_row_major
    }

    pub fn is_writable(&self) -> bool {
        self.layout.is_writable
    }

    /// The array as a plain `ndarray`, for NumPy to work on.
    pub fn object(&self) -> Result<&NdArray<'py>> {
        self.check().map(|()| &self.object)
    }

    /// Fails if the memory is gone.
    pub fn check(&self) -> Result<()> {
        self.keep_alive.as_ref().map_or(Ok(()), KeepAlive::check)
    }

    /// From the lowest byte to the highest, which for a row-major array is its elements in order.
    pub fn bytes(&self) -> Result<&[u8]> {
        self.check()?;
        // SAFETY: the memory is still there. Either no other code has it, or `KeepAlive` keeps it
        // from being freed, and from being written by another call.
        Ok(unsafe { bytes_at(&self.layout.extent) })
    }

    pub fn strided(&self) -> Result<Strided<'_>> {
        Ok(Strided::new(&self.layout, self.bytes()?))
    }

    pub fn holds<T: Element>(&self) -> bool {
        dtype_of(self.dtype()) == Some(T::DTYPE)
    }

    /// The elements of a [packed](Self::packed) array.
    ///
    /// # Panics
    /// If they are of another type, or are booleans.
    pub fn elements<T: Element>(&self) -> Result<&[T]> {
        assert!(self.holds::<T>() && T::DTYPE != DType::Bool);
        // SAFETY: any bytes are a value of each number type.
        Ok(unsafe { self.bytes()?.align_to().1 })
    }
}

/// Keeps a caller's array where it is for the length of a call.
pub(super) struct KeepAlive<'py> {
    /// Declared first, so that it is dropped before the memory can be freed and used again.
    _claim: Claim,
    /// NumPy will not resize an array that has a weak reference, even with `refcheck=False`.
    _weak_reference: Bound<'py, PyWeakrefReference>,
    owner: NdArray<'py>,
    extent: Range<usize>,
    has_objects: bool,
}

impl<'py> KeepAlive<'py> {
    fn new(array: &NdArray<'py>, claim: Claim) -> PyResult<Self> {
        let owner = owner(array);
        // This is read first: making the weak reference can collect garbage, and so run any code.
        let Layout { extent, dtype, .. } = Layout::of(&owner);
        let has_objects = dtype.has_object();
        let _weak_reference = PyWeakrefReference::new(&owner)?;
        Ok(Self { _claim: claim, _weak_reference, owner, extent, has_objects })
    }

    /// Nothing stops `__setstate__` from freeing the memory, so each use checks first.
    fn check(&self) -> Result<()> {
        let now = Layout::of(&self.owner);
        if now.extent != self.extent || now.dtype.has_object() != self.has_objects {
            return Err(Raised::value("an array's memory was replaced during the call"));
        }
        Ok(())
    }
}

/// # Safety
/// The addresses must stay allocated, and unwritten, for `'a`.
pub(super) unsafe fn bytes_at<'a>(extent: &Range<usize>) -> &'a [u8] {
    if extent.is_empty() {
        return &[];
    }
    // SAFETY: the caller vouches for it.
    unsafe {
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance(extent.start), extent.len())
    }
}

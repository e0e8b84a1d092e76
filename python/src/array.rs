//! NumPy arrays as bytes.
//!
//! As with NumPy's own functions, another thread must not write to an array during a call. The
//! kernels check their bounds, so one that does gets a wrong result or an exception.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ops::Range;

use jagcheck_optimized::{DType, Element, Error, Limits, Tensor, with_element};
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, PY_ARRAY_API};
use numpy::{PyArray1, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;

use crate::error::{Raised, Result};

pub type Array<'py> = Bound<'py, PyUntypedArray>;
pub type Descr<'py> = Bound<'py, PyArrayDescr>;

pub fn numpy(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("numpy").map(Bound::unbind))?.bind(py))
}

pub fn expect_array(object: Bound<'_, PyAny>) -> PyResult<Array<'_>> {
    Ok(object.cast_into()?)
}

pub fn as_array<'py>(object: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
    match object.cast::<PyUntypedArray>() {
        Ok(array) => Ok(array.clone()),
        Err(_) => expect_array(numpy(object.py())?.call_method1("asarray", (object,))?),
    }
}

/// The array, or a copy if it is not row-major and aligned.
pub fn packed(array: Array<'_>) -> PyResult<Array<'_>> {
    if array.is_c_contiguous() && array.is_aligned() {
        return Ok(array);
    }
    expect_array(array.call_method1("copy", ("C",))?)
}

/// The kernels' name for a dtype of numbers or booleans in the machine's byte order.
pub fn dtype_of(descr: &Descr) -> Option<DType> {
    use DType::*;
    let candidates: &[_] = match descr.kind() {
        _ if descr.is_native_byteorder() == Some(false) => &[],
        b'b' => &[Bool],
        b'i' => &[Int8, Int16, Int32, Int64],
        b'u' => &[UInt8, UInt16, UInt32, UInt64],
        b'f' => &[Float16, Float32, Float64],
        b'c' => &[Complex64, Complex128],
        // ml_dtypes adds it.
        _ if descr.to_string() == "bfloat16" => &[BFloat16],
        _ => &[],
    };
    candidates
        .iter()
        .copied()
        .find(|&it| with_element!(it, T => size_of::<T>()) == descr.itemsize())
}

/// Hands a tensor to NumPy without copying it.
pub fn adopt<T: Element + numpy::Element>(
    py: Python<'_>,
    tensor: Tensor<T>,
) -> PyResult<Bound<'_, PyAny>> {
    let shape = PyTuple::new(py, tensor.shape())?;
    PyArray1::from_vec(py, tensor.into_data()).call_method1("reshape", (shape,))
}

/// The addresses from an array's lowest byte to its highest.
pub fn extent(array: &Array) -> Range<usize> {
    // SAFETY: the pointer is that of an array which `array` keeps alive.
    let first = unsafe { (*array.as_array_ptr()).fields.data }.expose_provenance();
    if array.shape().contains(&0) {
        return first..first;
    }
    let reaches =
        array.shape().iter().zip(array.strides()).map(|(&size, step)| (size - 1) as isize * step);
    reaches.fold(first..first + array.dtype().itemsize(), |Range { start, end }, reach| {
        start.wrapping_add_signed(reach.min(0))..end.wrapping_add_signed(reach.max(0))
    })
}

/// All of the [`extent`], which for a row-major array is its elements in order.
pub fn bytes<'a>(array: &'a Array) -> &'a [u8] {
    match extent(array) {
        extent if extent.is_empty() => &[],
        // SAFETY: NumPy keeps the extent allocated while the array lives.
        extent => unsafe {
            std::slice::from_raw_parts(
                std::ptr::with_exposed_provenance(extent.start),
                extent.len(),
            )
        },
    }
}

/// The elements of a [`packed`] array, if they are of this type, which is not `bool`.
pub fn elements<'a, T: Element>(array: &'a Array) -> Option<&'a [T]> {
    let is_typed = dtype_of(&array.dtype()) == Some(T::DTYPE) && T::DTYPE != DType::Bool;
    // SAFETY: any bytes are a value of each number type.
    let (before, elements, after) = is_typed.then(|| unsafe { bytes(array).align_to() })?;
    (before.is_empty() && after.is_empty()).then_some(elements)
}

/// A row-major array that no input overlaps, so that this call alone can write it.
pub struct Out<'py>(Array<'py>);

impl<'py> Out<'py> {
    /// A new array with any bytes in it, if it is within the limit.
    pub fn new(shape: &[usize], descr: &Descr<'py>) -> Result<Self> {
        let sizes = shape.iter().map(|&size| size as u128);
        let bytes = sizes.fold(descr.itemsize() as u128, u128::saturating_mul);
        let limit = Limits::DEFAULT.output_bytes;
        if bytes > limit as u128 {
            return Err(Error::OutputLimit { bytes, limit }.into());
        }
        Self::unlimited(shape, descr)
    }

    /// For results that are no larger than the input.
    pub fn unlimited(shape: &[usize], descr: &Descr<'py>) -> Result<Self> {
        let (py, rank, sizes) =
            (descr.py(), shape.len() as c_int, shape.as_ptr().cast_mut().cast());
        // SAFETY: NumPy only reads `rank` sizes, which are as wide as its own, and takes over the
        // reference to the dtype. It returns a new reference, or null with an exception set.
        let array = unsafe {
            let array =
                PY_ARRAY_API.PyArray_Empty(py, rank, sizes, descr.clone().into_dtype_ptr(), 0);
            Bound::from_owned_ptr_or_err(py, array)
        };
        Ok(Self(expect_array(array?)?))
    }

    /// `inputs` must be the extents of all that is read while this is written.
    pub fn given(
        array: Array<'py>,
        shape: &[usize],
        descr: &Descr,
        mut inputs: impl Iterator<Item = Range<usize>>,
    ) -> Result<Self> {
        // SAFETY: as in `extent`.
        let flags = unsafe { (*array.as_array_ptr()).fields.flags };
        let own = extent(&array);
        if !array.dtype().is_equiv_to(descr) {
            Err(Raised::kind(format!("out has dtype {}, expected {descr}", array.dtype())))
        } else if array.shape() != shape {
            Err(Raised::value(format!("out has shape {:?}, expected {shape:?}", array.shape())))
        } else if !array.is_c_contiguous()
            || !array.is_aligned()
            || flags & NPY_ARRAY_WRITEABLE == 0
        {
            Err(Raised::value("out must be writable, aligned and C-contiguous"))
        } else if inputs.any(|input| input.start.max(own.start) < input.end.min(own.end)) {
            Err(Raised::value("out overlaps an input"))
        } else {
            Ok(Self(array))
        }
    }

    pub fn array(&self) -> &Array<'py> {
        &self.0
    }

    /// # Panics
    /// If the elements are Python objects.
    pub fn bytes(&mut self) -> &mut [u8] {
        assert!(!self.0.dtype().has_object());
        match extent(&self.0) {
            extent if extent.is_empty() => &mut [],
            // SAFETY: the array is alive and writable, and both constructors rule out other borrows.
            extent => unsafe {
                std::slice::from_raw_parts_mut(
                    std::ptr::with_exposed_provenance_mut(extent.start),
                    extent.len(),
                )
            },
        }
    }

    /// # Panics
    /// If the elements are of another type.
    pub fn elements<T: Element>(&mut self) -> &mut [T] {
        assert_eq!(dtype_of(&self.0.dtype()), Some(T::DTYPE));
        let bytes = self.bytes();
        if T::DTYPE == DType::Bool {
            bytes.fill(0);
        }
        // SAFETY: any bytes are a value of each number type, and zeros are one of `bool`.
        unsafe { bytes.align_to_mut().1 }
    }
}

/// An array of any strides, which can be read without the GIL.
pub struct Strided<'a> {
    bytes: &'a [u8],
    /// Where in `bytes` the first element is.
    origin: usize,
    axes: Vec<(usize, isize)>,
    item_bytes: usize,
}

impl<'a> Strided<'a> {
    pub fn new(array: &'a Array) -> Self {
        let axes: Vec<_> =
            array.shape().iter().copied().zip(array.strides().iter().copied()).collect();
        let backwards =
            axes.iter().map(|&(size, step)| size.saturating_sub(1) * step.min(0).unsigned_abs());
        Self {
            bytes: bytes(array),
            origin: backwards.sum(),
            item_bytes: array.dtype().itemsize(),
            axes,
        }
    }

    /// Fills `out`, which is not empty, with these indices of the first axis in row-major order.
    pub fn copy(&self, indices: Range<usize>, out: &mut [u8]) {
        let step = self.axes[0].1;
        let first = self.origin.wrapping_add_signed(indices.start as isize * step);
        self.copy_axis(first, (indices.len(), step), &self.axes[1..], out);
    }

    fn copy_axis(
        &self,
        first: usize,
        (size, step): (usize, isize),
        inner: &[(usize, isize)],
        out: &mut [u8],
    ) {
        if inner.is_empty() && step == self.item_bytes as isize {
            return out.copy_from_slice(&self.bytes[first..][..out.len()]);
        }
        for (index, out) in (0..).zip(out.chunks_exact_mut(out.len() / size)) {
            let at = first.wrapping_add_signed(index * step);
            match inner {
                [axis, inner @ ..] => self.copy_axis(at, *axis, inner, out),
                [] => out.copy_from_slice(&self.bytes[at..][..out.len()]),
            }
        }
    }
}

//! Quick passes over lists of Python's own numbers. Under the stable ABI, taking a reference to an
//! item is two more calls, which would cost more than the rest of the work on it.

#![allow(unsafe_code)]

use std::ops::Range;

use jagcheck_optimized::DType;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList};

/// The length of a list that is not empty, and whose items all have the type of the first.
pub fn uniform_length(sequence: &Bound<PyAny>) -> Option<usize> {
    let list = sequence.cast_exact::<PyList>().ok()?;
    let mut types = items(list, 0..list.len())?.map(type_of);
    let first = types.next()?;
    types.all(|it| it == first).then(|| list.len())
}

/// Puts these items in `bytes`, if they are all int64 or all floats, and says which.
pub fn numbers(sequence: &Bound<PyAny>, run: Range<usize>, bytes: &mut Vec<u8>) -> Option<DType> {
    let (py, list) = (sequence.py(), sequence.cast_exact::<PyList>().ok()?);
    let (whole, float) =
        (py.get_type::<PyInt>().as_type_ptr(), py.get_type::<PyFloat>().as_type_ptr());
    bytes.resize(run.len() * size_of::<i64>(), 0);
    let kind = type_of(items(list, run.clone())?.next()?);
    let mut overflow = 0;
    for (item, place) in items(list, run)?.zip(bytes.as_chunks_mut().0) {
        *place = match type_of(item) {
            other if other != kind => return None,
            _ if kind == whole => {
                // SAFETY: the item is alive, and exactly an `int`, so this runs no Python code.
                unsafe { ffi::PyLong_AsLongLongAndOverflow(item, &raw mut overflow) }.to_ne_bytes()
            }
            // SAFETY: as above, for a `float`.
            _ if kind == float => unsafe { ffi::PyFloat_AsDouble(item) }.to_ne_bytes(),
            _ => return None,
        };
        if overflow != 0 {
            return None;
        }
    }
    Some(if kind == whole { DType::Int64 } else { DType::Float64 })
}

/// The list keeps these alive until Python code next runs, which nothing in this module does.
fn items(
    list: &Bound<PyList>,
    run: Range<usize>,
) -> Option<impl Iterator<Item = *mut ffi::PyObject>> {
    // SAFETY: it is a list, and the index is within it.
    let item = |index| unsafe { ffi::PyList_GetItem(list.as_ptr(), index as isize) };
    (run.end <= list.len()).then(|| run.map(item))
}

fn type_of(item: *mut ffi::PyObject) -> *mut ffi::PyTypeObject {
    // SAFETY: it comes from `items`, and so is alive.
    unsafe { ffi::Py_TYPE(item) }
}

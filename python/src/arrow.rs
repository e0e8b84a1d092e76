//! Borrowing arrays through Arrow's PyCapsule interface.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ops::Range;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::{ArrayReader, ArrayRef, make_array, new_empty_array};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::{Raised, Result};

pub enum Imported<'py> {
    /// There is at least one.
    Chunks(Vec<ArrayRef>),
    Other(Bound<'py, PyAny>),
}

pub fn import<'py>(object: &Bound<'py, PyAny>) -> Result<Imported<'py>> {
    let refuse = |error: ArrowError| Raised::value(error.to_string());
    if let Some(export) = object.getattr_opt("__arrow_c_array__")? {
        let (schema, array): (Bound<PyAny>, Bound<PyAny>) = export.call0()?.extract()?;
        let schema = content::<FFI_ArrowSchema>(&schema, c"arrow_schema")?;
        let array = content(&array, c"arrow_array")?;
        // SAFETY: capsules of these names hold those structs, and both are still alive.
        let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array), &*schema) };
        Ok(Imported::Chunks(vec![make_array(data.map_err(refuse)?)]))
    } else if let Some(export) = object.getattr_opt("__arrow_c_stream__")? {
        let capsule = export.call0()?;
        let stream = content(&capsule, c"arrow_array_stream")?;
        // SAFETY: as above.
        let reader = unsafe { ArrayStreamReader::from_raw(stream) }.map_err(refuse)?;
        let data_type = reader.field().data_type().clone();
        // Polars gives items of the null type a buffer that the format forbids and arrow-rs refuses.
        if item_type(&data_type).is_null() && object.hasattr("to_list")? {
            return Ok(Imported::Other(object.call_method0("to_list")?));
        }
        let chunks = reader.collect::<std::result::Result<Vec<_>, _>>().map_err(refuse)?;
        Ok(Imported::Chunks(if chunks.is_empty() {
            vec![new_empty_array(&data_type)]
        } else {
            chunks
        }))
    } else {
        Ok(Imported::Other(object.clone()))
    }
}

fn content<T>(capsule: &Bound<PyAny>, name: &CStr) -> PyResult<*mut T> {
    Ok(capsule.cast::<PyCapsule>()?.pointer_checked(Some(name))?.cast().as_ptr())
}

/// The type under all the lists.
pub fn item_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            item_type(item.data_type())
        }
        _ => data_type,
    }
}

/// The addresses of every buffer.
pub fn extents(data: &ArrayData) -> Vec<Range<usize>> {
    let own = data.buffers().iter().chain(data.nulls().map(|nulls| nulls.buffer()));
    let own = own.map(|buffer| buffer.as_ptr().addr()..buffer.as_ptr().addr() + buffer.len());
    own.chain(data.child_data().iter().flat_map(extents)).collect()
}

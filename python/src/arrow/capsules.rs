//! Taking the structs of Arrow's C interfaces out of their capsules.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::structure::{self, refusing_panics, released};
use crate::error::{Raised, Result};

pub fn take_array(schema: &Bound<PyAny>, array: &Bound<PyAny>) -> Result<(Field, ArrayData)> {
    let (schema, array) = (content(schema, c"arrow_schema")?, content(array, c"arrow_array")?);
    // SAFETY: a capsule of this name holds this struct, and no Python code runs while it is borrowed.
    let field = structure::field(unsafe { &*schema })?;
    // SAFETY: as above. Moving the struct marks the capsule's own as released.
    let data = import(unsafe { FFI_ArrowArray::from_raw(array) }, field.data_type())?;
    Ok((field, data))
}

fn import(array: FFI_ArrowArray, data_type: &DataType) -> Result<ArrayData> {
    refusing_panics(|| {
        structure::check(&array, data_type)?;
        // SAFETY: the struct is live and has the parts that its type needs. That its buffers are
        // as long as it implies is the producer's promise, which the interface gives no way to test.
        Ok(unsafe { from_ffi_and_data_type(array, data_type.clone()) }?)
    })
}

fn content<T>(capsule: &Bound<PyAny>, name: &CStr) -> PyResult<*mut T> {
    Ok(capsule.cast::<PyCapsule>()?.pointer_checked(Some(name))?.cast().as_ptr())
}

/// `ArrowArrayStream`. The reader in arrow-rs uses each chunk before it can be checked.
#[repr(C)]
pub struct Stream {
    get_schema: Option<Getter<FFI_ArrowSchema>>,
    get_next: Option<Getter<FFI_ArrowArray>>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

type Getter<T> = unsafe extern "C" fn(*mut Stream, *mut T) -> c_int;

impl Stream {
    pub fn take(capsule: &Bound<PyAny>) -> Result<Self> {
        let source = content::<Self>(capsule, c"arrow_array_stream")?;
        // SAFETY: a capsule of this name holds this struct. The interface lets a consumer move it,
        // if it marks the source as released.
        let stream = unsafe {
            let stream = source.read();
            (*source).release = None;
            stream
        };
        stream.release.is_some().then_some(stream).ok_or_else(|| released("stream"))
    }

    pub fn field(&mut self) -> Result<Field> {
        structure::field(&self.get(self.get_schema, FFI_ArrowSchema::empty())?)
    }

    pub fn next(&mut self, data_type: &DataType) -> Result<Option<ArrayData>> {
        let array = self.get(self.get_next, FFI_ArrowArray::empty())?;
        (!array.is_released()).then(|| import(array, data_type)).transpose()
    }

    fn get<T>(&mut self, getter: Option<Getter<T>>, mut out: T) -> Result<T> {
        let getter = getter.ok_or_else(|| Raised::value("the Arrow stream lacks a callback"))?;
        // SAFETY: the stream is not released, and the callback is its own.
        let code = unsafe { getter(self, &raw mut out) };
        if code == 0 {
            return Ok(out);
        }
        // SAFETY: after a failure it gives null, or text that lasts until the next callback.
        let text = unsafe {
            let text = self.get_last_error.map(|get| get(self)).filter(|text| !text.is_null());
            text.map_or(c"it gave no reason", |text| CStr::from_ptr(text)).to_string_lossy()
        };
        Err(Raised::value(format!("the Arrow stream failed with code {code}: {text}")))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the stream is ours, and has not been released.
            unsafe { release(self) }
        }
    }
}

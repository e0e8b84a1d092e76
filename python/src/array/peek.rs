//! Reading an array without a `KeepAlive`, which would cost more than copying a short row.
//!
//! The reader must run no Python code, and `Send` keeps it from holding an object.

#![allow(unsafe_code)]

use jagcheck_optimized::DType;
use pyo3::prelude::*;

use super::held::bytes_at;
use super::strided::Strided;
use super::{Descr, Layout, NdArray, builtin_dtype_of};
use crate::claims;
use crate::error::Result;

/// Passes an array to `read`, if it now has this shape and this very dtype.
pub fn peek<R>(
    array: &NdArray,
    shape: &[usize],
    dtype: &Descr,
    read: impl FnOnce(Strided) -> R + Send,
) -> Result<Option<R>> {
    let layout = Layout::of(array);
    if !layout.dtype.is(dtype) || *layout.shape != *shape {
        return Ok(None);
    }
    claims::check_readable(&layout.extent)?;
    // SAFETY: no call is writing these bytes. We keep the GIL and run no Python code until `read`
    // is done, so none can start to, or free them.
    Ok(Some(read(Strided::new(&layout, unsafe { bytes_at(&layout.extent) }))))
}

/// A row-major, aligned array of one of NumPy's own number types.
pub struct Packed<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    pub bytes: &'a [u8],
}

/// Passes two arrays to `read`, if both are packed and no call is writing them.
pub fn peek_packed<R>(
    arrays: [&NdArray; 2],
    read: impl FnOnce(Packed, Packed) -> Option<R> + Send,
) -> Option<R> {
    fn packed<'a>(layout: &'a Layout) -> Option<Packed<'a>> {
        let dtype = builtin_dtype_of(&layout.dtype).filter(|_| layout.is_packed())?;
        claims::check_readable(&layout.extent).ok()?;
        // SAFETY: as in `peek`.
        Some(Packed { dtype, shape: &layout.shape, bytes: unsafe { bytes_at(&layout.extent) } })
    }
    read(packed(&Layout::of(arrays[0]))?, packed(&Layout::of(arrays[1]))?)
}

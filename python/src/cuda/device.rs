//! Opening a device once, and leaving the thread's current one as the caller had it.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, LazyLock, Mutex};

use jagcheck::embed::lock;
use jagcheck_optimized::cuda::Gpu;
use jagcheck_optimized::cuda::cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::error::{Raised, Result};

/// The kernels and the default stream of each device. It is locked only with the GIL.
static OPENED: Mutex<BTreeMap<usize, (Gpu, Arc<CudaStream>)>> = Mutex::new(BTreeMap::new());

/// Makes a context current again when it is dropped. Libraries take that for their current device.
pub struct CallersContext(sys::CUcontext);

impl CallersContext {
    pub fn save() -> Result<Self> {
        // SAFETY: this only loads the driver's library, as the next call would, but does not panic.
        static HAS_DRIVER: LazyLock<bool> = LazyLock::new(|| unsafe { sys::is_culib_present() });
        if !*HAS_DRIVER {
            return Err(Raised::device("a tensor is on a GPU, but no NVIDIA driver is installed"));
        }
        let current = result::init().and_then(|()| result::ctx::get_current()).map_err(failure)?;
        Ok(Self(current.unwrap_or(std::ptr::null_mut())))
    }
}

impl Drop for CallersContext {
    fn drop(&mut self) {
        // SAFETY: it is null, or was current on this thread a moment ago.
        let _ = unsafe { result::ctx::set_current(self.0) };
    }
}

/// The kernels on a stream of this device. 0 is the default stream.
///
/// # Safety
/// The stream must be of the device's primary context, and outlast the results.
pub unsafe fn open(ordinal: usize, stream: usize) -> Result<(Gpu, Arc<CudaStream>)> {
    let mut opened = lock(&OPENED);
    let (gpu, default_stream) = match opened.get(&ordinal) {
        Some(known) => known,
        None => {
            let context = CudaContext::new(ordinal).map_err(failure)?;
            // SAFETY: each buffer that cudarc sees is used by one call, on one stream.
            unsafe { context.disable_event_tracking() };
            let stream = context.default_stream();
            opened.entry(ordinal).or_insert((Gpu::on_stream(stream.clone())?, stream))
        }
    };
    // SAFETY: the caller vouches for it.
    let stream = unsafe { default_stream.context().wrap_borrowed_stream(stream as sys::CUstream) };
    Ok((gpu.for_stream(stream.clone())?, stream))
}

/// The device that was current when this managed memory was allocated.
pub fn ordinal_of_managed(address: *const u8) -> Result<usize> {
    let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    let mut ordinal: c_int = 0;
    // SAFETY: the driver only looks the address up, and this attribute is an `int`.
    unsafe {
        sys::cuPointerGetAttribute((&raw mut ordinal).cast(), attribute, address.addr() as _)
    }
    .result()
    .map_err(failure)?;
    Ok(ordinal as usize)
}

/// The thread's current device, or the first if it has none.
pub fn current_ordinal() -> usize {
    let mut device = 0;
    // SAFETY: it writes one device, or fails if no context is current.
    let status = unsafe { sys::cuCtxGetDevice(&raw mut device) };
    status.result().map_or(0, |()| device as usize)
}

pub fn failure(error: DriverError) -> Raised {
    match error.0 {
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            PyErr::new::<PyMemoryError, _>("the GPU has no room for the result").into()
        }
        code => Raised::device(format!("CUDA failed with {code:?}")),
    }
}

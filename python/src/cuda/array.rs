//! A result in memory of our own, for libraries that we cannot ask to allocate.

#![allow(unsafe_code)]

use std::sync::Arc;

use jagcheck_optimized::cuda::cudarc::driver::{CudaSlice, CudaStream, DevicePtr};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::device::{CallersContext, failure};
use crate::array::Descr;
use crate::dlpack::{self, Kind};
use crate::error::Result;

/// DLPack's number for a GPU's memory.
pub const CUDA: i32 = 2;

/// A finished result on a GPU. Pass it to any library's `from_dlpack`.
#[derive(Debug)]
#[pyclass(frozen, module = "jagcheck._native")]
pub struct CudaArray {
    memory: Arc<Memory>,
    address: u64,
    ordinal: i32,
    shape: Vec<usize>,
    kind: Kind,
}

impl CudaArray {
    /// Its elements have no values yet. The size in bytes must not overflow.
    pub fn unwritten(stream: &Arc<CudaStream>, shape: &[usize], kind: Kind) -> Result<Self> {
        let bytes = shape.iter().product::<usize>() * kind.bytes();
        // SAFETY: the memory is never read on the host, and a kernel fills it before it is returned.
        let slice = unsafe { stream.alloc(bytes.max(1)) }.map_err(failure)?;
        let (address, ordinal) = (slice.device_ptr(stream).0, slice.ordinal() as i32);
        Ok(Self { memory: Memory(Some(slice)).into(), address, ordinal, shape: shape.into(), kind })
    }
}

#[pymethods]
impl CudaArray {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Descr<'py>> {
        self.kind.dtype(py)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        (CUDA, self.ordinal)
    }

    /// No stream has to wait, since the call that made this result has synchronized.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    #[expect(unused_variables, reason = "they are the protocol's")]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Bound<PyAny>>,
        max_version: Option<Bound<PyAny>>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(true) || dl_device.is_some_and(|it| it != self.__dlpack_device__()) {
            return Err(PyBufferError::new_err(
                "this result is only shared where it is, not copied",
            ));
        }
        let (place, owner) = ((self.address, [CUDA, self.ordinal]), Box::new(self.memory.clone()));
        // SAFETY: the owner holds the memory.
        unsafe { dlpack::export(py, place, (&self.shape, self.kind), owner) }
    }
}

#[derive(Debug)]
struct Memory(Option<CudaSlice<u8>>);

impl Drop for Memory {
    /// Any stream may still be using it, so this waits for them all, as `cudaFree` does.
    fn drop(&mut self) {
        let _callers = CallersContext::save();
        if let Some(slice) = self.0.take() {
            slice.context().record_err(slice.context().synchronize());
        }
    }
}

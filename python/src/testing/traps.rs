//! Memory with traps around it, as Python objects.

use std::sync::{Arc, Mutex};

use jagcheck::embed::{Buffer, Fence, GuardedAllocator, Layout, from_bytes, lock, numbers_of};
use jagcheck::{AnyTensor, DType, Symptom};
use pyo3::exceptions::{PyMemoryError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::testing::numpy_memory;

/// A tensor as its dtype's name, its shape and its elements in row-major order.
pub type RawTensor<'py> = (String, Vec<usize>, Bound<'py, PyBytes>);

/// A guarded buffer. NumPy sees its bytes and the canaries around them. The buffer itself is the
/// range from `start` to `stop`.
#[derive(Debug)]
#[pyclass(frozen, module = "jagcheck._native")]
pub struct GuardedBuffer(pub Buffer);

#[pymethods]
impl GuardedBuffer {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (whole, interface) = (self.0.addresses_with_canaries(), PyDict::new(py));
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (whole.len(),))?;
        interface.set_item("data", (whole.start, false))?;
        Ok(interface)
    }

    /// That of `start`.
    #[getter]
    fn address(&self) -> usize {
        self.0.addresses().start
    }

    #[getter]
    fn start(&self) -> usize {
        self.0.addresses().start - self.0.addresses_with_canaries().start
    }

    #[getter]
    fn stop(&self) -> usize {
        self.start() + self.0.addresses().len()
    }

    /// The start and the stop of each run of bytes that a copy of it needs.
    #[getter]
    fn runs(&self) -> Vec<(usize, usize)> {
        let first = self.0.addresses_with_canaries().start;
        self.0.runs().into_iter().map(|run| (run.start - first, run.end - first)).collect()
    }

    /// Moves it to an aligned address. Call it before any array is made of it.
    fn align(&self, alignment: usize) {
        self.0.align(alignment);
    }
}

/// The traps of one call.
#[derive(Debug)]
#[pyclass(frozen, module = "jagcheck._native")]
pub struct Traps(pub Arc<Mutex<GuardedAllocator>>);

#[pymethods]
impl Traps {
    /// With a guard page after each buffer, and poison that is NaN.
    #[new]
    fn new() -> Self {
        Self(Arc::new(GuardedAllocator::new(Fence::GuardAfter, 0xff).into()))
    }

    /// A copy of a tensor, perhaps with a gap after each element, and its strides in elements.
    fn guarded_copy(
        &self,
        name: &str,
        tensor: RawTensor,
        has_gaps: bool,
    ) -> PyResult<(GuardedBuffer, Vec<usize>)> {
        let tensor = from_raw(&tensor).map_err(PyTypeError::new_err)?;
        let is_stepped = has_gaps && Layout::Stepped.suits(tensor.shape());
        let layout = if is_stepped { Layout::Stepped } else { Layout::Contiguous };
        let view = lock(&self.0).input(name, &tensor, layout).ok_or_else(no_room)?;
        Ok((GuardedBuffer(view.buffer), view.strides.steps))
    }

    /// Memory that holds poison, or zeros.
    fn allocate(
        &self,
        name: &str,
        count: usize,
        item_bytes: usize,
        alignment: usize,
        is_zeroed: bool,
    ) -> PyResult<GuardedBuffer> {
        let buffer = lock(&self.0).allocate(name, [count, item_bytes], alignment, is_zeroed);
        buffer.map(GuardedBuffer).ok_or_else(no_room)
    }

    #[getter]
    fn poison(&self) -> u8 {
        lock(&self.0).poison()
    }

    /// Gives each input its first contents again.
    fn restore_inputs(&self) {
        lock(&self.0).restore_inputs();
    }

    /// Calls `function`, during which each new NumPy array of this thread is allocated here.
    fn around_numpy<'py>(&self, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        numpy_memory::allocate_during(function, self.0.clone())
    }

    /// Describes the access out of bounds, if that was the first fault. Call it once, at the end.
    fn stray_access(&self) -> Option<String> {
        let finding = lock(&self.0).settle()?;
        (finding.symptom == Symptom::OutOfBounds).then_some(finding.detail)
    }
}

/// The elements of a tensor of numbers, in any dtype that NumPy may lack.
#[pyfunction]
pub fn widen(tensor: RawTensor) -> PyResult<Vec<f64>> {
    Ok(numbers_of(&from_raw(&tensor).map_err(PyTypeError::new_err)?))
}

/// The error is a noun phrase, such as "a tensor of …", for the caller to put in a sentence.
pub fn from_raw((dtype, shape, bytes): &RawTensor) -> Result<AnyTensor, String> {
    let known = dtype.parse().ok().and_then(|dtype| match (dtype, bytes.as_bytes()) {
        // A poison byte is not a valid bool. Its low bit is, and differs between the two poisons.
        (DType::Bool, bytes) => {
            from_bytes(dtype, shape, &Vec::from_iter(bytes.iter().map(|it| it & 1)))
        }
        (_, bytes) => from_bytes(dtype, shape, bytes),
    });
    known.ok_or_else(|| format!("a tensor of {dtype} that jagcheck cannot read"))
}

pub fn to_raw<'py>(py: Python<'py>, tensor: &AnyTensor) -> RawTensor<'py> {
    let bytes = PyBytes::new(py, tensor.as_bytes().unwrap_or_default());
    (tensor.dtype().to_string(), tensor.shape().into(), bytes)
}

fn no_room() -> PyErr {
    PyMemoryError::new_err("there is no room for a tensor with its traps")
}

//! One call on CUDA tensors: its device and stream, its arguments and its results.

#![allow(unsafe_code)]

use std::sync::Arc;

use jagcheck_optimized::DType;
use jagcheck_optimized::cuda::Gpu;
use jagcheck_optimized::cuda::cudarc::driver::CudaStream;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::array::CudaArray;
use super::device::{self, CallersContext};
use super::tensor::{Level, Levels, Tensor};
use crate::arguments::read_offsets;
use crate::array::{dtype_of, name_of};
use crate::containers::is_native;
use crate::dlpack::{Kind, View};
use crate::error::{Raised, Result};
use crate::result_shapes::check_limit;

pub struct Call<'py> {
    /// A `jagcheck._containers.cuda.Library`.
    library: Bound<'py, PyAny>,
    gpu: Gpu,
    stream: Arc<CudaStream>,
    /// Whether the library reuses memory only in the order of that stream.
    is_on_callers_stream: bool,
    _callers: CallersContext,
}

/// A result that is still to be written, and the object that will be returned for it.
pub type Unwritten<'py> = (Tensor<'py>, Bound<'py, PyAny>);

impl<'py> Call<'py> {
    /// `None` unless the main argument is on a GPU.
    pub fn begin(main: &Bound<'py, PyAny>) -> Result<Option<Self>> {
        static LIBRARY_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if is_native(main) {
            return Ok(None);
        }
        let library = LIBRARY_OF.import(main.py(), "jagcheck._containers", "cuda_library")?;
        let library = library.call1((main,))?;
        if library.is_none() {
            return Ok(None);
        }
        let (ordinal, handle): (Option<usize>, Option<usize>) =
            (library.getattr("device")?.extract()?, library.getattr("stream")?.extract()?);
        let callers = CallersContext::save()?;
        let ordinal = ordinal.map_or_else(|| device_for_managed(&library, main), Ok)?;
        // SAFETY: it is the default stream, or the library's current one for this device.
        let (gpu, stream) = unsafe { device::open(ordinal, handle.unwrap_or(0)) }?;
        let is_on_callers_stream = handle.is_some();
        Ok(Some(Self { library, gpu, stream, is_on_callers_stream, _callers: callers }))
    }

    /// The values and the levels of splits of a tensor that is made of those.
    pub fn flatten(&self, rows: &Bound<'py, PyAny>) -> Result<[Bound<'py, PyAny>; 2]> {
        Ok(self.library.call_method1("flatten", (rows,))?.extract()?)
    }

    pub fn read(&self, name: &str, given: &Bound<'py, PyAny>) -> Result<Tensor<'py>> {
        self.borrow(name, given, false)?.ok_or_else(|| elsewhere(name))
    }

    /// `values`, or the library's copy of them in the dtype that `wider` names for theirs.
    pub fn widened(
        &self,
        values: &Bound<'py, PyAny>,
        wider: fn(DType) -> Option<&'static str>,
    ) -> Result<Bound<'py, PyAny>> {
        let dtype = dtype_of(&self.read("values", values)?.dtype);
        match dtype.and_then(wider) {
            Some(wide) => Ok(self.library.call_method1("convert", (values, wide))?),
            None => Ok(values.clone()),
        }
    }

    pub fn write(&self, given: &Bound<'py, PyAny>) -> Result<Unwritten<'py>> {
        Ok((self.borrow("out", given, true)?.ok_or_else(|| elsewhere("out"))?, given.clone()))
    }

    /// Splits may also be in CPU memory, in any container.
    pub fn levels(&self, name: &str, levels: &[Bound<'py, PyAny>]) -> Result<Levels<'py>> {
        let level = |given| match self.borrow(name, given, false)? {
            Some(tensor) => Level::on_device(name, tensor),
            None => read_offsets(name, given).map(Level::Host),
        };
        levels.iter().map(level).collect::<Result<_>>().map(Levels)
    }

    /// A new tensor, if it is within the limit.
    pub fn allocate(&self, shape: &[usize], kind: Kind) -> Result<Unwritten<'py>> {
        check_limit(shape, kind.bytes())?;
        self.allocate_unlimited(shape, kind)
    }

    /// For results that are no larger than the input.
    pub fn allocate_unlimited(&self, shape: &[usize], kind: Kind) -> Result<Unwritten<'py>> {
        let py = self.library.py();
        let mut new = self.library.call_method1("empty", (shape, name_of(&kind.dtype(py)?)))?;
        if new.is_none() {
            new = Bound::new(py, CudaArray::unwritten(&self.stream, shape, kind)?)?.into_any();
        }
        self.write(&new)
    }

    /// Does `work` without the GIL. If we do not know the caller's stream, this waits for ours.
    pub fn run<R: Send>(
        &self,
        work: impl FnOnce(&Gpu) -> jagcheck_optimized::Result<R> + Send,
    ) -> Result<R> {
        let (gpu, waits) = (&self.gpu, !self.is_on_callers_stream);
        Ok(self.library.py().detach(|| {
            let result = work(gpu);
            if waits { gpu.synchronize().and(result) } else { result }
        })?)
    }

    /// A result that has been written, as one of the library's tensors.
    pub fn finish(&self, (tensor, object): Unwritten<'py>) -> Result<Bound<'py, PyAny>> {
        drop(tensor);
        match object.is_instance_of::<CudaArray>() {
            true => Ok(self.library.call_method1("adopt", (object,))?),
            false => Ok(object),
        }
    }

    /// `None` if it is not on a GPU.
    fn borrow(
        &self,
        name: &str,
        given: &Bound<'py, PyAny>,
        is_written: bool,
    ) -> Result<Option<Tensor<'py>>> {
        let capsule: Option<_> = self
            .library
            .call_method1("capsule_of", (given, is_written))?
            .extract()
            .map_err(PyErr::from)?;
        capsule.map(|it| Tensor::borrow(name, it, &self.stream, is_written)).transpose()
    }
}

/// DLPack does not say which device managed memory belongs to, but the driver does.
fn device_for_managed(library: &Bound<PyAny>, main: &Bound<PyAny>) -> Result<usize> {
    let capsule = library.call_method1("capsule_of", (main, false))?;
    let view = View::of(capsule.cast().map_err(PyErr::from)?)?;
    match view.shape.contains(&0) {
        true => Ok(device::current_ordinal()),
        false => device::ordinal_of_managed(view.first),
    }
}

fn elsewhere(name: &str) -> Raised {
    Raised::kind(format!("{name} must be a tensor on the GPU, as the call's first one is"))
}

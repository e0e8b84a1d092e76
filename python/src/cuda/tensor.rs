//! The caller's tensors on a device, as the kernels' arguments.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use jagcheck_optimized::Element;
use jagcheck_optimized::cuda::IndexInput;
use jagcheck_optimized::cuda::cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::array::CUDA;
use crate::arguments::indices;
use crate::array::{Array, Descr, dtype_of, name_of};
use crate::claims::Claim;
use crate::dlpack::{Kind, View};
use crate::error::{Raised, Result};

/// DLPack's number for memory that CUDA moves between the CPU and the GPUs. Any of them can
/// use it, and its `device_id` means nothing.
const MANAGED: i32 = 13;

/// Row-major, aligned, and on the device of the call.
pub struct Tensor<'py> {
    pub shape: Vec<usize>,
    pub kind: Kind,
    pub dtype: Descr<'py>,
    /// It is the producer's to free.
    memory: ManuallyDrop<CudaSlice<u8>>,
    _claim: Claim,
    _capsule: Bound<'py, PyCapsule>,
}

impl<'py> Tensor<'py> {
    pub fn borrow(
        name: &str,
        capsule: Bound<'py, PyCapsule>,
        stream: &Arc<CudaStream>,
        is_written: bool,
    ) -> Result<Self> {
        let view = View::of(&capsule)?;
        let ([device, ordinal], expected) = (view.device, stream.context().ordinal());
        if device != MANAGED && (device, ordinal as usize) != (CUDA, expected) {
            return Err(Raised::value(format!("{name} must be on CUDA device {expected}")));
        } else if is_written && view.is_read_only {
            return Err(Raised::value(format!("{name} must be writable")));
        }
        let extent = packed_extent(&view)
            .ok_or_else(|| Raised::value(format!("{name} must be aligned and C-contiguous")))?;
        let claim = match is_written {
            true => Claim::writing(extent.clone())?,
            false => Claim::reading([extent.clone()])?,
        };
        // SAFETY: the producer promises that these bytes last as long as the capsule.
        let memory = unsafe { stream.upgrade_device_ptr(extent.start as u64, extent.len()) };
        Ok(Self {
            shape: view.shape.iter().map(|&size| size as usize).collect(),
            kind: view.kind,
            dtype: view.dtype,
            memory: ManuallyDrop::new(memory),
            _claim: claim,
            _capsule: capsule,
        })
    }

    /// The shape with an element's bytes as one more axis, so that one kernel serves every dtype.
    pub fn byte_shape(&self) -> Vec<usize> {
        [&self.shape[..], &[self.kind.bytes()]].concat()
    }

    /// `T` is bytes, or the type of the elements.
    pub fn read<T: Element>(&self) -> CudaView<'_, T> {
        // SAFETY: the memory is aligned for its elements, and only the device reads it.
        unsafe { self.memory.transmute(self.count::<T>()) }.expect("that many fit")
    }

    /// As [`Self::read`].
    pub fn write<T: Element>(&mut self) -> CudaViewMut<'_, T> {
        let count = self.count::<T>();
        // SAFETY: as in `read`.
        unsafe { self.memory.transmute_mut(count) }.expect("that many fit")
    }

    fn count<T: Element>(&self) -> usize {
        assert!(size_of::<T>() == 1 || dtype_of(&self.dtype) == Some(T::DTYPE));
        self.memory.len() / size_of::<T>()
    }
}

impl Drop for Tensor<'_> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::take(&mut self.memory) }.leak();
    }
}

/// The addresses of a tensor, if it is row-major and aligned.
fn packed_extent(view: &View) -> Option<Range<usize>> {
    let first = view.first.addr();
    if view.shape.contains(&0) {
        return view.shape.iter().all(|&size| size >= 0).then_some(first..first);
    }
    let mut bytes = view.kind.bytes() as isize;
    for (axis, &size) in view.shape.iter().enumerate().rev() {
        let is_in_order = size == 1 || view.strides.as_ref().is_none_or(|it| it[axis] == bytes);
        bytes = bytes.checked_mul(size).filter(|_| size > 0 && is_in_order)?;
    }
    let is_aligned = first.is_multiple_of(view.kind.bytes().min(size_of::<u64>()));
    Some(first..first.checked_add_signed(bytes)?).filter(|_| is_aligned)
}

/// One level of row splits, wherever it is.
pub enum Level<'py> {
    Host(Array<'py>),
    Device(Tensor<'py>),
}

impl<'py> Level<'py> {
    pub fn len(&self) -> usize {
        match self {
            Self::Host(array) => array.element_count(),
            Self::Device(tensor) => tensor.shape[0],
        }
    }

    pub fn on_device(name: &str, tensor: Tensor<'py>) -> Result<Self> {
        use jagcheck_optimized::DType::{Int32, Int64};
        match (dtype_of(&tensor.dtype), tensor.shape.len()) {
            (Some(Int32 | Int64), 1) => Ok(Self::Device(tensor)),
            (_, rank) => Err(Raised::kind(format!(
                "{name} on a GPU must be int32 or int64 of rank 1, not {} of rank {rank}",
                name_of(&tensor.dtype)
            ))),
        }
    }
}

/// Levels of row splits, outermost first.
pub struct Levels<'py>(pub Vec<Level<'py>>);

impl Levels<'_> {
    pub fn views(&self) -> Result<LevelViews<'_>> {
        let views = self.0.iter().map(|level| {
            Ok(match level {
                Level::Host(array) => LevelView::Host(indices(array)?.into()),
                Level::Device(tensor) if tensor.kind.bytes() == 4 => {
                    LevelView::Int32(tensor.read())
                }
                Level::Device(tensor) => LevelView::Int64(tensor.read()),
            })
        });
        views.collect::<Result<_>>().map(LevelViews)
    }
}

/// [`Levels`] that hold no Python object, and so can be used without the GIL.
pub struct LevelViews<'a>(Vec<LevelView<'a>>);

enum LevelView<'a> {
    Host(IndexInput<'a>),
    Int32(CudaView<'a, i32>),
    Int64(CudaView<'a, i64>),
}

impl LevelViews<'_> {
    pub fn inputs(&self) -> Vec<IndexInput<'_>> {
        let inputs = self.0.iter().map(|level| match level {
            LevelView::Host(input) => *input,
            LevelView::Int32(view) => IndexInput::new(view),
            LevelView::Int64(view) => IndexInput::new(view),
        });
        inputs.collect()
    }
}

//! The inputs and outputs of jagcheck's own kernels, with traps around them.

use std::iter::zip;

use jagcheck_optimized::frame::frame_shape;
use jagcheck_optimized::split_v::split_v_shape;
use jagcheck_types::{
    AnyTensor, Element, Framing, Indices, Limits, Result, RowPartition, Tensor, TensorView,
};

use crate::memory::slices::Memory;
use crate::model::case::Placement;
use crate::op::laws::concrete;
use crate::ops::ragged_to_dense::arguments::RaggedToDense;
use crate::ops::split_v::SplitV;

/// Each guarded buffer is a mapping of its own, so more pieces than this are allocated instead.
pub const MAX_GUARDED_PIECES: usize = 64;

pub struct Buffers<'a> {
    pub limits: Limits,
    pub memory: &'a Memory,
}

impl Buffers<'_> {
    /// A copy of `tensor`, with traps around it.
    pub fn place<'a, T: Element>(&'a self, tensor: &'a TensorView<T>) -> Result<TensorView<'a, T>> {
        TensorView::new(tensor.shape(), self.memory.input(tensor.data()))
    }

    pub fn place_indices<'a>(&'a self, indices: Indices<'a>) -> Indices<'a> {
        match indices {
            Indices::Int32(data) => Indices::Int32(self.memory.input(data)),
            Indices::Int64(data) => Indices::Int64(self.memory.input(data)),
        }
    }

    pub fn place_partitions<'a>(&'a self, op: &'a RaggedToDense) -> Result<Vec<RowPartition<'a>>> {
        let placed = zip(op.types()?, &op.partitions).map(|(kind, partition)| {
            Ok(RowPartition {
                kind,
                indices: self.memory.indices(op.index_dtype, &partition.data)?,
            })
        });
        placed.collect()
    }

    /// Whether the case asks for the `_into` forms.
    pub fn lends_buffers(&self) -> bool {
        self.memory.placement() != Placement::Allocated
    }

    /// A buffer for an `_into` form; `None` asks for the allocating form, which is also the one
    /// that enforces the limit on bytes.
    pub fn buffer<T: Element>(&self, shape: &[usize]) -> Option<&mut [T]> {
        let count = shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size))?;
        let fits = count <= self.limits.output_bytes.min(1 << 28) / size_of::<T>();
        (fits && self.lends_buffers()).then(|| self.memory.output(count))
    }

    /// A result of this `shape` from the `_into` form, or else from the allocating form.
    pub fn produce<T: Element>(
        &self,
        shape: Option<Vec<usize>>,
        into: impl FnOnce(&mut [T]) -> Result<()>,
        allocating: impl FnOnce() -> Result<Tensor<T>>,
    ) -> Result<AnyTensor> {
        let Some((out, shape)) = shape.and_then(|shape| Some((self.buffer(&shape)?, shape))) else {
            return allocating().map(Into::into);
        };
        into(out)?;
        Ok(Tensor::new(&shape, out.to_vec())?.into())
    }

    /// As [`Self::produce`], for all the pieces of a split.
    pub fn produce_pieces<T: Element>(
        &self,
        SplitV { value, sizes, axis }: &SplitV,
        into: impl FnOnce(&mut [&mut [T]]) -> Result<()>,
        allocating: impl FnOnce() -> Result<Vec<Tensor<T>>>,
    ) -> Result<Vec<AnyTensor>> {
        let lend = || {
            let shapes = split_v_shape(
                &value.shape().into(),
                Some(sizes),
                Some(*axis),
                sizes.len(),
                &self.limits,
            );
            let shapes: Vec<_> = shapes.ok()?.iter().map(concrete).collect::<Option<_>>()?;
            let outs: Vec<_> = shapes.iter().map(|it| self.buffer(it)).collect::<Option<_>>()?;
            Some((shapes, outs))
        };
        let Some((shapes, mut outs)) = (sizes.len() <= MAX_GUARDED_PIECES).then(lend).flatten()
        else {
            return Ok(allocating()?.into_iter().map(Into::into).collect());
        };
        into(&mut outs)?;
        zip(shapes, outs)
            .map(|(shape, out)| Ok(Tensor::new(&shape, out.to_vec())?.into()))
            .collect()
    }
}

/// The shape of a buffer for the windows, if the arguments are valid.
pub fn framed_shape<T>(signal: &[usize], framing: &Framing<T>) -> Option<Vec<usize>> {
    concrete(&frame_shape(&signal.into(), framing).ok()?)
}

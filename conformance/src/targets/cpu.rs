//! Each built-in op as a call into the optimized kernels.

use std::iter::zip;

use jagcheck_optimized::ragged_to_dense::{dense_shape, ragged_to_dense_shape};
use jagcheck_optimized::split_v::split_v_shape;
use jagcheck_optimized::tensor_pool::{Philox, TensorPool};
use jagcheck_optimized::{Kernels, Partitions, RaggedView, frame, nest, shape};
use jagcheck_types::{
    AnyTensor, Element, IndexType, Nest, PartitionType, RaggedVariant, Result, RowPartition, Shape,
    with_element, with_view,
};

use crate::model::answer::{Answer, Bytes, Info};
use crate::model::call::Call;
use crate::ops;
use crate::ops::built_in::{count, view_as};
use crate::targets::buffers::{Buffers, framed_shape};

pub struct Cpu<'a> {
    pub kernels: Kernels,
    pub buffers: Buffers<'a>,
}

macro_rules! dispatch {
    ($($system:ident::$method:ident($args:ident) -> $result:ty;)*) => {
        pub fn answer(&self, call: &Call) -> Answer {
            $(if let Some(args) = call.args() {
                return self.$method(args).into();
            })*
            Answer::Unimplemented
        }
    };
}

impl Cpu<'_> {
    ops::with_every_op!(dispatch);

    fn row_reduce(&self, op: &ops::RowReduce) -> Result<AnyTensor> {
        row_reduce(&self.kernels, &self.buffers, op)
    }

    fn row_softmax(&self, op: &ops::RowSoftmax) -> Result<AnyTensor> {
        row_softmax(&self.kernels, &self.buffers, op)
    }

    fn row_cumsum(&self, op: &ops::RowCumsum) -> Result<AnyTensor> {
        row_cumsum(&self.kernels, &self.buffers, op)
    }

    fn row_matmul(&self, op: &ops::RowMatmul) -> Result<AnyTensor> {
        row_matmul(&self.kernels, &self.buffers, op)
    }

    fn row_contract(&self, op: &ops::RowContract) -> Result<AnyTensor> {
        row_contract(&self.kernels, &self.buffers, op)
    }

    fn attention(&self, op: &ops::Attention) -> Result<AnyTensor> {
        attention(&self.kernels, &self.buffers, op)
    }

    fn shape_info(&self, op: &ops::ShapeInfo) -> Result<Info> {
        Ok(Info::new(shape::info(&op.shape)?, op.shape.to_string()))
    }

    fn shape_merge(&self, op: &ops::ShapeMerge) -> Result<Shape> {
        match &op.skip {
            Some(skip) => shape::merge_skipping(&op.a, &op.b, skip),
            None => shape::merge(&op.a, &op.b),
        }
    }

    fn shape_refines(&self, op: &ops::ShapeRefines) -> Result<bool> {
        Ok(shape::refines(&op.a, &op.b))
    }

    fn shape_join(&self, op: &ops::ShapeJoin) -> Result<Shape> {
        Ok(shape::join(&op.a, &op.b))
    }

    fn shape_compatible(&self, op: &ops::ShapeCompatible) -> Result<bool> {
        Ok(shape::compatible(&op.a, &op.b))
    }

    fn shape_broadcast(&self, op: &ops::ShapeBroadcast) -> Result<Shape> {
        shape::broadcast(&op.a, &op.b)
    }

    fn shape_broadcastable(&self, op: &ops::ShapeBroadcastable) -> Result<bool> {
        Ok(shape::broadcastable(&op.a, &op.b))
    }

    fn shape_concat(&self, op: &ops::ShapeConcat) -> Result<Shape> {
        Ok(shape::concat(&op.a, &op.b))
    }

    fn shape_diff(&self, op: &ops::ShapeDiff) -> Result<Vec<usize>> {
        shape::diff(&op.a, &op.b)
    }

    fn shape_index(&self, op: &ops::ShapeIndex) -> Result<Shape> {
        Ok(Shape::from_iter([shape::index(&op.shape, op.axis)?]))
    }

    fn shape_slice(&self, op: &ops::ShapeSlice) -> Result<Shape> {
        shape::slice(&op.shape, op.slice())
    }

    fn split_v_shape(&self, op: &ops::SplitVShape) -> Result<Vec<Shape>> {
        let pieces = count("num_split", op.num_split)?;
        split_v_shape(&op.input, op.sizes.as_deref(), op.axis, pieces, &self.buffers.limits)
    }

    fn split_v(&self, op: &ops::SplitV) -> Result<Vec<AnyTensor>> {
        let Self { kernels, buffers } = self;
        with_view!(op.value, value => {
            let value = buffers.place(&value)?;
            buffers.produce_pieces(
                op,
                |outs| kernels.split_v_into(value, &op.sizes, op.axis, outs),
                || kernels.split_v(value, &op.sizes, op.axis),
            )
        })
    }

    fn ragged_to_dense_shape(&self, op: &ops::RaggedToDenseShape) -> Result<Shape> {
        ragged_to_dense_shape(&op.values, &op.default, &op.shape, &op.types()?)
    }

    fn ragged_to_dense(&self, op: &ops::RaggedToDense) -> Result<AnyTensor> {
        let Self { kernels, buffers } = self;
        let partitions = buffers.place_partitions(op)?;
        with_view!(op.values, values => {
            let default = view_as("default", &op.default)?;
            let padding = op.padding_with(buffers.place(&default)?);
            let values = buffers.place(&values)?;
            let rows = kernels.validate(&partitions, op.value_count()?)?;
            buffers.produce(
                dense_shape(values.shape(), &rows, &padding).ok(),
                |out| kernels.ragged_to_dense_into(values, &rows, &padding, out),
                || kernels.ragged_to_dense(values, &rows, &padding),
            )
        })
    }

    fn dense_to_ragged(&self, op: &ops::DenseToRagged) -> Result<AnyTensor> {
        let Self { kernels, buffers } = self;
        let rows = self.validate_splits(&op.splits, op.index_dtype)?;
        with_view!(op.dense, dense => {
            let dense = buffers.place(&dense)?;
            buffers.produce(
                op.flat_shape(),
                |out| kernels.dense_to_ragged_into(dense, &rows, op.sides(), out),
                || kernels.dense_to_ragged(dense, &rows, op.sides()),
            )
        })
    }

    fn padding_mask(&self, op: &ops::PaddingMask) -> Result<Vec<AnyTensor>> {
        let Self { kernels, buffers } = self;
        let rows = &self.validate_splits(&op.splits, op.index_dtype)?;
        let (dense, [mask, lengths]) = (&op.dense_shape, op.answer_shapes());
        Ok(vec![
            buffers.produce(
                mask,
                |out| kernels.mask_into(dense, rows, op.pad_side, out),
                || kernels.mask(dense, rows, op.pad_side),
            )?,
            buffers.produce(
                lengths,
                |out| kernels.lengths_into(dense, rows, out),
                || kernels.lengths(dense, rows),
            )?,
        ])
    }

    fn variant_add(&self, ops::VariantAdd { inputs }: &ops::VariantAdd) -> Result<RaggedVariant> {
        let is_typed = |first: &&RaggedVariant| {
            inputs.iter().all(|it| it.values.dtype() == first.values.dtype())
        };
        let Some(first) = inputs.first().filter(is_typed).filter(|_| self.buffers.lends_buffers())
        else {
            return self.kernels.variant_add(inputs);
        };
        let values = with_element!(first.values.dtype(), T => self.sum::<T>(inputs)?);
        Ok(RaggedVariant { values, splits: first.splits.clone() })
    }

    fn variant_zeros_like(&self, op: &ops::VariantZerosLike) -> Result<RaggedVariant> {
        self.kernels.variant_zeros_like(&op.input)
    }

    fn variant_batch(&self, op: &ops::VariantBatch) -> Result<Vec<RaggedVariant>> {
        self.kernels.variant_batch(&op.input)
    }

    fn variant_stack(&self, op: &ops::VariantStack) -> Result<RaggedVariant> {
        self.kernels.variant_stack(&op.inputs)
    }

    fn variant_encode(&self, op: &ops::VariantEncode) -> Result<Bytes> {
        match op.batched {
            true => self.kernels.variant_encode_batched(&op.input).map(Bytes),
            false => self.kernels.variant_encode(&op.input).map(Bytes),
        }
    }

    fn variant_decode(&self, op: &ops::VariantDecode) -> Result<RaggedVariant> {
        self.kernels.variant_decode(self.buffers.memory.input(&op.hex.0))
    }

    fn nest_flatten(&self, op: &ops::NestFlatten) -> Result<Vec<AnyTensor>> {
        nest::flatten(&op.nest, &self.buffers.limits)
    }

    fn nest_pack(&self, op: &ops::NestPack) -> Result<Nest<AnyTensor>> {
        nest::pack(&op.structure, op.leaves.clone(), &self.buffers.limits)
    }

    fn tensor_pool(&self, op: &ops::TensorPool) -> Result<Vec<Nest<AnyTensor>>> {
        let random = Philox::new(op.queue_seed, op.coin_seed);
        let mut pool = TensorPool::new(op.options()?, random, self.buffers.limits)?;
        op.inputs.iter().map(|sample| pool.query(sample)).collect()
    }

    fn frame_shape(&self, op: &ops::FrameShape) -> Result<Shape> {
        frame::frame_shape(&op.signal, &op.framing()?)
    }

    fn frame(&self, op: &ops::Frame) -> Result<AnyTensor> {
        let Self { kernels, buffers } = self;
        with_view!(op.signal, signal => {
            let (signal, framing) = (buffers.place(&signal)?, op.framing()?);
            buffers.produce(
                framed_shape(signal.shape(), &framing),
                |out| kernels.frame_into(signal, &framing, out),
                || kernels.frame(signal, &framing),
            )
        })
    }

    fn sum<T: Element>(&self, inputs: &[RaggedVariant]) -> Result<AnyTensor> {
        let Self { kernels, buffers } = self;
        let (mut views, mut splits) = (Vec::new(), Vec::new());
        for input in inputs {
            views.push(input.values.view::<T>()?);
            splits.push(
                input.splits.levels().map(|it| buffers.place_indices(it)).collect::<Vec<_>>(),
            );
        }
        let placed = zip(&views, &splits)
            .map(|(values, splits)| Ok(RaggedView { values: buffers.place(values)?, splits }));
        let placed = placed.collect::<Result<Vec<_>>>()?;
        let shape = views[0].shape().to_vec();
        buffers.produce(Some(shape), |out| kernels.add_into(&placed, out), || kernels.add(&placed))
    }

    /// Validates copies of `levels` that have traps around them, over as many values as they cover.
    fn validate_splits<'a>(
        &'a self,
        levels: &'a [Vec<i64>],
        index_type: IndexType,
    ) -> Result<Partitions<'a>> {
        let partitions = levels.iter().map(|level| {
            let indices = self.buffers.memory.indices(index_type, level)?;
            Ok(RowPartition { kind: PartitionType::RowSplits, indices })
        });
        let value_count = levels.last().and_then(|level| level.last()).map_or(0, |&it| it as usize);
        self.kernels.validate(&partitions.collect::<Result<Vec<_>>>()?, value_count)
    }
}

pub fn row_reduce(kernels: &Kernels, buffers: &Buffers, op: &ops::RowReduce) -> Result<AnyTensor> {
    let offsets = buffers.memory.indices(op.index_dtype, &op.offsets)?;
    with_view!(op.values, values => {
        let values = buffers.place(&values)?;
        buffers.produce(
            op.answer_shape(),
            |out| kernels.row_reduce_into(values, offsets, op.reduction, out),
            || kernels.row_reduce(values, offsets, op.reduction),
        )
    })
}

pub fn row_softmax(
    kernels: &Kernels,
    buffers: &Buffers,
    op: &ops::RowSoftmax,
) -> Result<AnyTensor> {
    let offsets = buffers.memory.indices(op.index_dtype, &op.offsets)?;
    with_view!(op.values, values => {
        let values = buffers.place(&values)?;
        buffers.produce(
            op.answer_shape(),
            |out| kernels.row_softmax_into(values, offsets, out),
            || kernels.row_softmax(values, offsets),
        )
    })
}

pub fn row_cumsum(kernels: &Kernels, buffers: &Buffers, op: &ops::RowCumsum) -> Result<AnyTensor> {
    let offsets = buffers.memory.indices(op.index_dtype, &op.offsets)?;
    with_view!(op.values, values => {
        let values = buffers.place(&values)?;
        buffers.produce(
            op.answer_shape(),
            |out| kernels.row_cumsum_into(values, offsets, out),
            || kernels.row_cumsum(values, offsets),
        )
    })
}

pub fn row_matmul(kernels: &Kernels, buffers: &Buffers, op: &ops::RowMatmul) -> Result<AnyTensor> {
    let offsets = buffers.memory.indices(op.index_dtype, &op.offsets)?;
    with_view!(op.values, values => {
        let weights = view_as("weights", &op.weights)?;
        let (values, weights) = (buffers.place(&values)?, buffers.place(&weights)?);
        buffers.produce(
            op.answer_shape(),
            |out| kernels.row_matmul_into(values, offsets, weights, out),
            || kernels.row_matmul(values, offsets, weights),
        )
    })
}

pub fn row_contract(
    kernels: &Kernels,
    buffers: &Buffers,
    op: &ops::RowContract,
) -> Result<AnyTensor> {
    let offsets = buffers.memory.indices(op.index_dtype, &op.offsets)?;
    with_view!(op.a, a => {
        let b = view_as("b", &op.b)?;
        let (a, b) = (buffers.place(&a)?, buffers.place(&b)?);
        buffers.produce(
            op.answer_shape(),
            |out| kernels.row_contract_into(a, b, offsets, out),
            || kernels.row_contract(a, b, offsets),
        )
    })
}

pub fn attention(kernels: &Kernels, buffers: &Buffers, op: &ops::Attention) -> Result<AnyTensor> {
    let q_offsets = buffers.memory.indices(op.index_dtype, &op.q_offsets)?;
    let k_offsets = buffers.memory.indices(op.index_dtype, &op.k_offsets)?;
    with_view!(op.q, q => {
        let (k, v) = (view_as("k", &op.k)?, view_as("v", &op.v)?);
        let (q, k, v) = (buffers.place(&q)?, buffers.place(&k)?, buffers.place(&v)?);
        buffers.produce(
            op.answer_shape(),
            |out| kernels.attention_into(q, k, v, q_offsets, k_offsets, op.options(), out),
            || kernels.attention(q, k, v, q_offsets, k_offsets, op.options()),
        )
    })
}

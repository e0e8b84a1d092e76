//! Arithmetic over rows, as calls into the optimized kernels.

use jagcheck_optimized::Kernels;
use jagcheck_types::{AnyTensor, Result, with_view};

use crate::ops;
use crate::ops::arguments::view_as;
use crate::ops::arithmetic::Arithmetic;
use crate::targets::buffers::Buffers;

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

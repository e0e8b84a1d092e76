//! Running cases on the CUDA kernels, on a GPU or its emulator.

use std::iter::zip;
use std::sync::LazyLock;

use jagcheck_optimized::cuda::{AnyDeviceTensor, DevicePartitions, Gpu, IndexInput, RaggedInput};
use jagcheck_optimized::tensor_pool::{Philox, TensorPool};
use jagcheck_types::{
    AnyTensor, DType, Element, Error, IndexType, Leaf, Nest, RaggedVariant, Result, TensorView,
    with_element, with_view,
};

use crate::model::answer::{Answer, Value};
use crate::model::call::Call;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::ops;
use crate::targets::buffers::{Buffers, framed_shape};

/// Those that [`DeviceRunner::run`] has. The rest stay on the host.
const OPS: [&str; 11] = [
    "split_v",
    "ragged_to_dense",
    "dense_to_ragged",
    "padding_mask",
    "variant_add",
    "variant_zeros_like",
    "tensor_pool",
    "frame",
    "row_reduce",
    "row_softmax",
    "row_cumsum",
];

/// Opening a device takes a while, so each is opened once.
pub fn open(name: &str) -> Result<Device, String> {
    static REAL: LazyLock<Result<Gpu>> = LazyLock::new(|| Gpu::new(0));
    static EMULATED: LazyLock<Gpu> = LazyLock::new(Gpu::emulated);
    let gpu = if name == "cuda" { REAL.as_ref() } else { Ok(&*EMULATED) };
    let gpu = gpu.map_err(|error| format!("needs a GPU, but {error}"))?;
    Ok(Device { gpu, has_failed: false })
}

#[derive(Clone, Copy, Debug)]
pub struct Device {
    gpu: &'static Gpu,
    /// After a fault in a kernel, CUDA fails every call, so later cases would say nothing.
    has_failed: bool,
}

impl Device {
    pub fn narrow(&self, capabilities: &mut Capabilities) {
        capabilities.ops = OPS.map(Into::into).into();
        capabilities.dtypes.retain(|&dtype| dtype != DType::String);
    }

    pub fn answer(&mut self, Case { call, setup, .. }: &Case, buffers: &Buffers) -> Answer {
        if self.has_failed {
            return Answer::Unsupported("the device failed on an earlier case".into());
        }
        let gpu = self.gpu.clone().with_limits(buffers.limits).with_poison(buffers.memory.poison());
        let blocks = usize::from(setup.threads).pow(2);
        let gpu = gpu.with_wide_offsets(setup.wide_offsets).with_least_blocks(blocks);
        match (DeviceRunner { gpu, buffers }).run(call) {
            None => Answer::Unsupported(format!("{} stays on the host", call.op())),
            Some(Err(error @ Error::UnsupportedDType { operation: "CUDA", .. })) => {
                Answer::Unsupported(error.to_string())
            }
            // As an answer, this would pass for the refusal of an invalid input.
            Some(Err(error @ Error::Device { .. })) => {
                self.has_failed = true;
                panic!("{error}")
            }
            Some(result) => result.into(),
        }
    }
}

/// Passes host slices, so that the emulator meets their traps and a GPU their misalignment.
struct DeviceRunner<'a> {
    gpu: Gpu,
    buffers: &'a Buffers<'a>,
}

impl DeviceRunner<'_> {
    fn run(&self, call: &Call) -> Option<Result<Value>> {
        None.or_else(|| Some(self.ragged_to_dense(call.args()?).map(Into::into)))
            .or_else(|| Some(self.dense_to_ragged(call.args()?).map(Into::into)))
            .or_else(|| Some(self.padding_mask(call.args()?).map(Into::into)))
            .or_else(|| Some(self.split_v(call.args()?).map(Into::into)))
            .or_else(|| Some(self.frame(call.args()?).map(Into::into)))
            .or_else(|| Some(self.add(call.args()?).map(Into::into)))
            .or_else(|| Some(self.zeros_like(call.args()?).map(Into::into)))
            .or_else(|| Some(self.pool(call.args()?).map(Into::into)))
            .or_else(|| Some(self.row_reduce(call.args()?).map(Into::into)))
            .or_else(|| Some(self.row_softmax(call.args()?).map(Into::into)))
            .or_else(|| Some(self.row_cumsum(call.args()?).map(Into::into)))
    }

    fn ragged_to_dense(&self, op: &ops::RaggedToDense) -> Result<AnyTensor> {
        let Self { gpu, buffers } = self;
        let partitions = buffers.place_partitions(op)?;
        let partitions: Vec<_> = partitions.iter().map(|it| (it.kind, it.indices.into())).collect();
        with_view!(op.values, values => {
            let (padding, values) = (op.padding()?, buffers.place(&values)?);
            let rows = gpu.validate(&partitions, op.value_count()?)?;
            buffers.produce(
                rows.dense_shape(values.shape(), &padding).ok(),
                |out| gpu.ragged_to_dense_into(values, &rows, &padding, out),
                || gpu.download(&gpu.ragged_to_dense(values, &rows, &padding)?),
            )
        })
    }

    fn dense_to_ragged(&self, op: &ops::DenseToRagged) -> Result<AnyTensor> {
        let Self { gpu, buffers } = self;
        let rows = self.validate_splits(&op.splits, op.index_dtype)?;
        with_view!(op.dense, dense => {
            let dense = buffers.place(&dense)?;
            buffers.produce(
                op.flat_shape(),
                |out| gpu.dense_to_ragged_into(dense, &rows, op.sides(), out),
                || gpu.download(&gpu.dense_to_ragged(dense, &rows, op.sides())?),
            )
        })
    }

    fn padding_mask(&self, op: &ops::PaddingMask) -> Result<Vec<AnyTensor>> {
        let Self { gpu, buffers } = self;
        let rows = &self.validate_splits(&op.splits, op.index_dtype)?;
        let (dense, [mask, lengths]) = (&op.dense_shape, op.answer_shapes());
        let mask = buffers.produce(
            mask,
            |out| gpu.mask_into(dense, rows, op.pad_side, out),
            || gpu.download(&gpu.mask(dense, rows, op.pad_side)?),
        )?;
        let allocating = || gpu.download(&gpu.lengths(dense, rows)?);
        Ok(vec![
            mask,
            buffers.produce(lengths, |out| gpu.lengths_into(dense, rows, out), allocating)?,
        ])
    }

    fn split_v(&self, op: &ops::SplitV) -> Result<Vec<AnyTensor>> {
        let Self { gpu, buffers } = self;
        with_view!(op.value, value => {
            let value = buffers.place(&value)?;
            buffers.produce_pieces(
                op,
                |outs| gpu.split_v_into(value, &op.sizes, op.axis, outs.iter_mut().map(|it| &mut **it)),
                || gpu.split_v(value, &op.sizes, op.axis)?.iter().map(|it| gpu.download(it)).collect(),
            )
        })
    }

    fn frame(&self, op: &ops::Frame) -> Result<AnyTensor> {
        let Self { gpu, buffers } = self;
        with_view!(op.signal, signal => {
            let (signal, framing) = (buffers.place(&signal)?, op.framing()?);
            buffers.produce(
                framed_shape(signal.shape(), &framing),
                |out| gpu.frame_into(signal, &framing, out),
                || gpu.download(&gpu.frame(signal, &framing)?),
            )
        })
    }

    fn add(&self, op: &ops::VariantAdd) -> Result<RaggedVariant> {
        let Self { gpu, buffers } = self;
        let first = op.inputs.first().ok_or(Error::NoInputs)?;
        let splits: Vec<_> = op.inputs.iter().map(|input| self.splits(input)).collect();
        let values = with_element!(first.values.dtype(), T => {
            let views = op.inputs.iter().map(|input| input.values.view::<T>());
            let views = views.collect::<Result<Vec<_>>>()?;
            let inputs = zip(&views, &splits).map(|(values, splits)| self.ragged(values, splits));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            buffers.produce(
                Some(first.values.shape().into()),
                |out| gpu.add_into(&inputs, out),
                || gpu.download(&gpu.add(&inputs)?),
            )?
        });
        Ok(RaggedVariant { values, splits: first.splits.clone() })
    }

    fn zeros_like(&self, op: &ops::VariantZerosLike) -> Result<RaggedVariant> {
        let splits = self.splits(&op.input);
        let values = with_view!(op.input.values, values => {
            self.gpu.download(&self.gpu.zeros_like(&self.ragged(&values, &splits)?)?)?.into()
        });
        Ok(RaggedVariant { values, splits: op.input.splits.clone() })
    }

    fn pool(&self, op: &ops::TensorPool) -> Result<Vec<Nest<AnyTensor>>> {
        let Self { gpu, buffers } = self;
        let random = Philox::new(op.queue_seed, op.coin_seed);
        let mut pool = TensorPool::new(op.options()?, random, buffers.limits)?;
        let upload = |leaf: &AnyTensor| with_view!(leaf, view => gpu.upload(view).map(Into::into));
        let download = |leaf: &AnyDeviceTensor| with_element!(leaf.dtype(), T => gpu.download(leaf.view::<T>()?).map(Into::into));
        let step = |sample| map_leaves(&pool.query(&map_leaves(sample, &upload)?)?, &download);
        op.inputs.iter().map(step).collect()
    }

    fn row_reduce(&self, op: &ops::RowReduce) -> Result<AnyTensor> {
        let Self { gpu, buffers } = self;
        let offsets = buffers.memory.indices(op.index_dtype, &op.offsets)?;
        with_view!(op.values, values => {
            let values = buffers.place(&values)?;
            buffers.produce(
                op.answer_shape(),
                |out| gpu.row_reduce_into(values, offsets, op.reduction, out),
                || gpu.download(&gpu.row_reduce(values, offsets, op.reduction)?),
            )
        })
    }

    fn row_softmax(&self, op: &ops::RowSoftmax) -> Result<AnyTensor> {
        let Self { gpu, buffers } = self;
        let offsets = buffers.memory.indices(op.index_dtype, &op.offsets)?;
        with_view!(op.values, values => {
            let values = buffers.place(&values)?;
            buffers.produce(
                op.answer_shape(),
                |out| gpu.row_softmax_into(values, offsets, out),
                || gpu.download(&gpu.row_softmax(values, offsets)?),
            )
        })
    }

    fn row_cumsum(&self, op: &ops::RowCumsum) -> Result<AnyTensor> {
        let Self { gpu, buffers } = self;
        let offsets = buffers.memory.indices(op.index_dtype, &op.offsets)?;
        with_view!(op.values, values => {
            let values = buffers.place(&values)?;
            buffers.produce(
                op.answer_shape(),
                |out| gpu.row_cumsum_into(values, offsets, out),
                || gpu.download(&gpu.row_cumsum(values, offsets)?),
            )
        })
    }

    fn validate_splits<'a>(
        &'a self,
        levels: &'a [Vec<i64>],
        index_type: IndexType,
    ) -> Result<DevicePartitions<'a>> {
        let placed =
            levels.iter().map(|it| self.buffers.memory.indices(index_type, it).map(Into::into));
        self.gpu.validate_splits(&placed.collect::<Result<Vec<_>>>()?)
    }

    fn splits<'a>(&'a self, variant: &'a RaggedVariant) -> Vec<IndexInput<'a>> {
        variant.splits.levels().map(|level| self.buffers.place_indices(level).into()).collect()
    }

    fn ragged<'a, T: Element>(
        &'a self,
        values: &'a TensorView<T>,
        splits: &'a [IndexInput],
    ) -> Result<RaggedInput<'a, T>> {
        Ok(RaggedInput { values: self.buffers.place(values)?.into(), splits })
    }
}

fn map_leaves<A, B>(nest: &Nest<A>, change: &impl Fn(&A) -> Result<B>) -> Result<Nest<B>> {
    let all =
        |items: &[Nest<A>]| items.iter().map(|it| map_leaves(it, change)).collect::<Result<_>>();
    Ok(match nest {
        Nest::Leaf(leaf) => Nest::Leaf(change(leaf)?),
        Nest::List(items) => Nest::List(all(items)?),
        Nest::Tuple(items) => Nest::Tuple(all(items)?),
        Nest::Dict(entries) => {
            let entries =
                entries.iter().map(|(key, it)| Ok((key.clone(), map_leaves(it, change)?)));
            Nest::Dict(entries.collect::<Result<_>>()?)
        }
    })
}

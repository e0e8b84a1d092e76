//! Each op as a call into a library, for which the outputs have to be allocated first.

use std::ffi::c_int;
use std::iter::zip;

use jagcheck_types::PartitionType::{FirstDimSize, RowSplits};
use jagcheck_types::{AnyTensor, IndexType, Limits, RaggedVariant, Reduction, Shape};

use crate::memory::slices::Memory;
use crate::model::answer::Answer;
use crate::model::call::Call;
use crate::model::case::Placement;
use crate::op::ragged::{Ragged, RowLayout};
use crate::op::simplify::resolved;
use crate::op::tensors;
use crate::ops::built_in::AskReference;
use crate::ops::dense_to_ragged::DenseToRagged;
use crate::ops::ragged_to_dense::arguments::RaggedToDense;
use crate::ops::split_v::SplitV;
use crate::ops::variant::VariantAdd;
use crate::ops::{Attention, RowContract, RowCumsum, RowMatmul, RowReduce, RowSoftmax};
use crate::rowwise::batch::Batch;
use crate::targets::buffers::MAX_GUARDED_PIECES;
use crate::targets::library::abi::{self, ArithmeticKernels, Library, Partition, Pointer, Tensor};
use crate::targets::library::lend::{self, Output, outcome};

const LIMITS: &Limits = &Limits::DEFAULT;

pub fn answer(library: &Library, call: &Call, memory: &Memory) -> Answer {
    let answer = (call.args().and_then(|op| ragged_to_dense(library, op, memory)))
        .or_else(|| dense_to_ragged(library, call.args()?, memory))
        .or_else(|| split_v(library, call.args()?, memory))
        .or_else(|| variant_add(library, call.args()?, memory))
        .or_else(|| arithmetic(&library.arithmetic, call, memory));
    answer.unwrap_or_else(|| Answer::Unsupported("the C interface cannot express it".into()))
}

fn ragged_to_dense(library: &Library, op: &RaggedToDense, memory: &Memory) -> Option<Answer> {
    let (types, inner) = (op.types().ok()?, op.values.shape().get(1..)?);
    let levels = types.iter().filter(|&&kind| kind != FirstDimSize).count();
    // Invalid partitions have no right shape, and must be refused whatever it is.
    let any_shape = || [&vec![2; levels + 1], inner].concat();
    let shape = op.reference(LIMITS).map_or_else(|_| any_shape(), |dense| dense.shape().into());
    let fill = fill_of(op)?;
    let partitions = zip(types, &op.partitions).map(|(kind, partition)| {
        Some(lend::partition(kind, memory.indices(op.index_dtype, &partition.data).ok()?))
    });
    let partitions: Vec<_> = partitions.collect::<Option<_>>()?;
    let mut out = Output::new(op.values.dtype(), shape, memory);
    let status = library.kernels.ragged_to_dense?(&abi::RaggedToDense {
        input: lend::ragged(lend::input(&op.values, memory), &partitions),
        fill: lend::input(&fill, memory),
        out: out.lend(),
        sides: lend::sides(op.sides()),
    });
    Some(outcome(status, || out.read()))
}

/// The default as one whole cell, which is what padding no rows to a single cell gives.
fn fill_of(op: &RaggedToDense) -> Option<AnyTensor> {
    let inner = op.values.shape().get(1..)?;
    let values = tensors::zeros(op.values.dtype(), &[&[0], inner].concat());
    let no_rows = Ragged { layout: RowLayout(vec![vec![]]), values };
    let mut padding =
        RaggedToDense::plain(no_rows, &[RowSplits], Shape::from(&[&[1, 1], inner].concat()[..]));
    padding.default = op.default.clone();
    Some(tensors::reshaped(&padding.reference(LIMITS).ok()?, inner))
}

fn dense_to_ragged(library: &Library, op: &DenseToRagged, memory: &Memory) -> Option<Answer> {
    let mut shape = op.flat_shape().filter(|_| !op.splits.is_empty())?;
    // Invalid splits can end anywhere, and must be refused whatever the number of values.
    if op.layout().is_none() {
        shape[0] = shape[0].min(1 << 16);
    }
    let splits = row_splits(&op.splits, op.index_dtype, memory)?;
    let mut out = Output::new(op.dense.dtype(), shape, memory);
    let status = library.kernels.dense_to_ragged?(&abi::DenseToRagged {
        dense: lend::input(&op.dense, memory),
        out: lend::ragged(out.lend(), &splits),
        sides: lend::sides(op.sides()),
    });
    Some(outcome(status, || out.read()))
}

fn split_v(library: &Library, op: &SplitV, memory: &Memory) -> Option<Answer> {
    let axis = resolved(op.axis, op.value.shape().len())?;
    // For invalid sizes, every piece is empty.
    let empty = |_| vec![tensors::only(&op.value, axis, 0..0); op.sizes.len()];
    let unguarded = Memory::new(Placement::Heap, memory.poison());
    let allocator = if op.sizes.len() <= MAX_GUARDED_PIECES { memory } else { &unguarded };
    let like = |piece: AnyTensor| Output::new(piece.dtype(), piece.shape().into(), allocator);
    let mut outs: Vec<_> =
        op.reference(LIMITS).unwrap_or_else(empty).into_iter().map(like).collect();
    let pieces: Vec<_> = outs.iter_mut().map(Output::lend).collect();
    let status = library.kernels.split_v?(&abi::SplitV {
        value: lend::input(&op.value, memory),
        axis,
        sizes: Pointer::to(memory.input(&op.sizes)),
        pieces: Pointer::to(&pieces),
        piece_count: pieces.len(),
    });
    Some(outcome(status, || outs.iter().map(Output::read).collect::<Result<Vec<_>, _>>()))
}

fn variant_add(library: &Library, op: &VariantAdd, memory: &Memory) -> Option<Answer> {
    let form = |RaggedVariant { values, splits }: &RaggedVariant| {
        (values.dtype(), values.shape().to_vec(), splits.ragged_rank(), splits.index_type())
    };
    let first =
        op.inputs.first().filter(|first| op.inputs.iter().all(|it| form(it) == form(first)))?;
    let (dtype, shape, ragged_rank, index_type) = form(first);
    if shape.is_empty() && ragged_rank > 0 {
        return None;
    }
    let levels: Vec<_> = op.inputs.iter().map(|input| input.splits.to_vecs()).collect();
    let splits: Vec<_> = levels
        .iter()
        .map(|levels| row_splits(levels, index_type, memory))
        .collect::<Option<_>>()?;
    let inputs: Vec<_> = zip(&op.inputs, &splits)
        .map(|(input, splits)| lend::ragged(lend::input(&input.values, memory), splits))
        .collect();
    let mut out = Output::new(dtype, shape, memory);
    let status = library.kernels.variant_add?(&abi::VariantAdd {
        inputs: Pointer::to(&inputs),
        input_count: inputs.len(),
        out: out.lend(),
    });
    Some(outcome(status, || Ok(RaggedVariant::new(out.read()?, first.splits.clone()))))
}

fn row_splits<'a>(
    levels: &'a [Vec<i64>],
    index_type: IndexType,
    memory: &'a Memory,
) -> Option<Vec<abi::Partition<'a>>> {
    let lent = |level| Some(lend::partition(RowSplits, memory.indices(index_type, level).ok()?));
    levels.iter().map(Vec::as_slice).map(lent).collect()
}

/// `None` for any other op, and for input that the C interface cannot express.
fn arithmetic(kernels: &ArithmeticKernels, call: &Call, memory: &Memory) -> Option<Answer> {
    let index_dtype = call.args::<Batch>()?.index_dtype;
    let arguments = Lending { index_dtype, memory };
    let scan = |kernel: Option<extern "C" fn(&abi::RowScan) -> c_int>| {
        move |([values], [offsets], out): Lent<1, 1>| {
            Some(kernel?(&abi::RowScan { values, offsets, out }))
        }
    };
    let product = |kernel: Option<extern "C" fn(&abi::RowProduct) -> c_int>| {
        move |(sides, [offsets], out): Lent<2, 1>| {
            Some(kernel?(&abi::RowProduct { sides, offsets, out }))
        }
    };
    if let Some(op @ RowReduce { values, offsets, reduction, .. }) = call.args() {
        let reduction = lend::number(Reduction::ALL, *reduction);
        arguments.run([values], [offsets], op.answer_shape()?, |([values], [offsets], out)| {
            let rows = abi::RowScan { values, offsets, out };
            Some(kernels.row_reduce?(&abi::RowReduce { rows, reduction }))
        })
    } else if let Some(op @ RowSoftmax { values, offsets, .. }) = call.args() {
        arguments.run([values], [offsets], op.answer_shape()?, scan(kernels.row_softmax))
    } else if let Some(op @ RowCumsum { values, offsets, .. }) = call.args() {
        arguments.run([values], [offsets], op.answer_shape()?, scan(kernels.row_cumsum))
    } else if let Some(op @ RowMatmul { values, weights, offsets, .. }) = call.args() {
        arguments.run([values, weights], [offsets], op.answer_shape()?, product(kernels.row_matmul))
    } else if let Some(op @ RowContract { a, b, offsets, .. }) = call.args() {
        arguments.run([a, b], [offsets], op.answer_shape()?, product(kernels.row_contract))
    } else {
        let op @ Attention { q, k, v, q_offsets, k_offsets, .. } = call.args()?;
        let window = op.window.map_or(-1, |window| window.try_into().unwrap_or(i64::MAX));
        let (scale, causal) = (op.scale, op.causal.into());
        arguments.run(
            [q, k, v],
            [q_offsets, k_offsets],
            op.answer_shape()?,
            |(inputs, offsets, out)| {
                Some(kernels.attention?(&abi::Attention {
                    inputs,
                    offsets,
                    out,
                    scale,
                    causal,
                    window,
                }))
            },
        )
    }
}

/// The tensors, the offsets and the output.
type Lent<'a, const T: usize, const O: usize> = ([Tensor<'a>; T], [Partition<'a>; O], Tensor<'a>);

struct Lending<'a> {
    index_dtype: IndexType,
    memory: &'a Memory,
}

impl Lending<'_> {
    /// A kernel is promised that the shapes agree, so only the offsets' own values can be wrong.
    fn run<const T: usize, const O: usize>(
        &self,
        tensors: [&AnyTensor; T],
        offsets: [&Vec<i64>; O],
        answer_shape: Vec<usize>,
        kernel: impl FnOnce(Lent<T, O>) -> Option<c_int>,
    ) -> Option<Answer> {
        let Self { index_dtype, memory } = *self;
        let inputs = tensors.map(|tensor| lend::input(tensor, memory));
        let indices = offsets.into_iter().map(|offsets| memory.indices(index_dtype, offsets).ok());
        let offsets: Vec<_> =
            indices.map(|it| Some(lend::partition(RowSplits, it?))).collect::<Option<_>>()?;
        let mut out = Output::new(tensors[0].dtype(), answer_shape, memory);
        let status = kernel((inputs, offsets.try_into().ok()?, out.lend()))?;
        Some(outcome(status, || out.read()))
    }
}

//! Each op of arithmetic as a call into a library.

use std::ffi::c_int;

use jagcheck_types::PartitionType::RowSplits;
use jagcheck_types::Reduction;

use crate::model::answer::Answer;
use crate::model::call::Call;
use crate::ops::arithmetic::Arithmetic;
use crate::ops::{Attention, RowContract, RowCumsum, RowMatmul, RowReduce, RowSoftmax};
use crate::targets::library::abi::{self, ArithmeticKernels, Partition, Tensor};
use crate::targets::library::lend::{self, Output, outcome};
use crate::traps::memory::Memory;

/// `None` for any other op, and for input that the C interface cannot express.
pub fn answer(kernels: &ArithmeticKernels, call: &Call, memory: &Memory) -> Option<Answer> {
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
    None.or_else(|| row_reduce(kernels, call.args()?, memory))
        .or_else(|| run::<RowSoftmax, _, _>(call.args()?, memory, scan(kernels.row_softmax)))
        .or_else(|| run::<RowCumsum, _, _>(call.args()?, memory, scan(kernels.row_cumsum)))
        .or_else(|| run::<RowMatmul, _, _>(call.args()?, memory, product(kernels.row_matmul)))
        .or_else(|| run::<RowContract, _, _>(call.args()?, memory, product(kernels.row_contract)))
        .or_else(|| attention(kernels, call.args()?, memory))
}

fn row_reduce(kernels: &ArithmeticKernels, op: &RowReduce, memory: &Memory) -> Option<Answer> {
    let reduction = lend::number(Reduction::ALL, op.reduction);
    run(op, memory, |([values], [offsets], out)| {
        Some(kernels.row_reduce?(&abi::RowReduce {
            rows: abi::RowScan { values, offsets, out },
            reduction,
        }))
    })
}

fn attention(kernels: &ArithmeticKernels, op: &Attention, memory: &Memory) -> Option<Answer> {
    let window = op.window.map_or(-1, |window| window.try_into().unwrap_or(i64::MAX));
    let (scale, causal) = (op.scale, op.causal.into());
    run(op, memory, |(inputs, offsets, out)| {
        Some(kernels.attention?(&abi::Attention { inputs, offsets, out, scale, causal, window }))
    })
}

/// The tensors, the offsets and the output.
type Lent<'a, const T: usize, const O: usize> = ([Tensor<'a>; T], [Partition<'a>; O], Tensor<'a>);

fn run<A: Arithmetic, const T: usize, const O: usize>(
    op: &A,
    memory: &Memory,
    kernel: impl FnOnce(Lent<T, O>) -> Option<c_int>,
) -> Option<Answer> {
    let operands = op.operands();
    // A kernel is promised that only the offsets' own values can be wrong.
    let shape = op.with(operands.with_valid_offsets(A::AXES)?).answer_shape()?;
    let inputs: Vec<_> = operands.tensors.iter().map(|it| lend::input(it, memory)).collect();
    let lent =
        |it| Some(lend::partition(RowSplits, memory.indices(operands.index_dtype, it).ok()?));
    let offsets: Vec<_> =
        operands.offsets.iter().map(Vec::as_slice).map(lent).collect::<Option<_>>()?;
    let mut out = Output::new(operands.dtype(), shape, memory);
    let status = kernel((inputs.try_into().ok()?, offsets.try_into().ok()?, out.lend()))?;
    Some(outcome(status, || out.read()))
}

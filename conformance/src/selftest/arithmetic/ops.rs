//! The ops of the model kernel: the built-in ones, some of them with gradients, and some as a user
//! would describe them.

use std::sync::{Arc, LazyLock};

use jagcheck_types::{AnyTensor, DType, IndexType};

use crate::model::answer::Value;
use crate::model::call::Call;
use crate::op::entry::Entry;
use crate::op::tensors::reshaped;
use crate::ops::{Attention, RowContract, RowCumsum, RowMatmul, RowReduce, RowSoftmax, row_op};
use crate::rowwise::batch::Batch;
use crate::rowwise::draft::Workload;
use crate::rowwise::judge::Oracle;
use crate::rowwise::op::RowOp;
use crate::rowwise::planner::Planner;
use crate::rowwise::role::Role;
use crate::rowwise::scope::Scope;
use crate::rowwise::shake::Rounding;
use crate::rowwise::signature::Signature;
use crate::selftest::arithmetic::attention::Heads;
use crate::selftest::arithmetic::kernels::{self, Matrix};
use crate::selftest::arithmetic::machine::Machine;
use crate::selftest::arithmetic::machine::Mistake::NarrowSharedGradient;

/// From the arguments, the upstream gradient and the offsets, to the result and the gradients.
type OwnKernel = fn(&Machine, &[AnyTensor], &[i64]) -> Vec<Vec<f64>>;

const WITH_GRADIENTS: [(&str, &str); 3] = [
    ("softmax_gradient", "row_softmax"),
    ("matmul_gradients", "row_matmul"),
    ("attention_gradients", "attention"),
];

/// Each has these arguments, of which `gain` is shared and the others are `[n, d]`.
const OWN: [(&str, &[&str], OwnKernel); 2] = [
    ("own_rms_norm", &["x", "gain"], rms_norm),
    ("own_attention", &["q", "k", "v"], causal_attention),
];

const NORM_EPSILON: f64 = 1e-5;

/// Those that are not built in.
pub static EXTRA: LazyLock<Vec<Arc<Entry>>> = LazyLock::new(|| {
    let built_in = WITH_GRADIENTS.map(|(name, op)| {
        let definition = row_op(op).expect("it is built in");
        (name, definition.signature(), Oracle::Derived(definition))
    });
    let own = OWN.map(|(name, arguments, kernel)| (name, signature_of(arguments), exactly(kernel)));
    let entry = |(name, mut signature, oracle): (_, Signature, _)| {
        signature.differentiated = (0..signature.arguments.len()).collect();
        let options = signature.options.iter().map(|option| (option.name().into(), None)).collect();
        let dtypes = vec![DType::Float32, DType::Float16, DType::BFloat16];
        let scope = Scope { dtypes, options, ..Scope::default() };
        let mut op = RowOp::of(name, signature, oracle, scope).expect("it has inputs");
        if name == "own_attention" {
            // The model kernel is slow, and the planner cannot know that it takes each pair of items.
            let workload = Workload {
                length_power: 2,
                gradient_factor: 64.0,
                ..Workload::guessed(&op.signature)
            };
            op.planner =
                Planner::new(&op.signature, &op.scope, workload).expect("it has inputs").into();
        }
        Arc::new(op.entry())
    };
    built_in.into_iter().chain(own).map(entry).collect()
});

fn signature_of(arguments: &[&str]) -> Signature {
    let items = Role::packed(&["n", "d"]);
    let role = |name| if name == "gain" { Role::shared(&["d"]) } else { items.clone() };
    let arguments = arguments.iter().map(|&name| (name.into(), role(name))).collect();
    Signature::unchecked(arguments, vec![items]).checked().expect("the roles fit together")
}

/// The same kernel in float64, on one row.
fn exactly(kernel: OwnKernel) -> Oracle {
    Oracle::Measured(Arc::new(move |row: &[AnyTensor], _: &_, rounding: Rounding| {
        let offsets = [0, row[0].shape()[0] as i64];
        Ok(Some(run_own(&Machine::exact(rounding.steps), kernel, row, &offsets)))
    }))
}

/// `None` for any other op.
pub fn run(call: &Call, machine: impl Fn(DType) -> Option<Machine>) -> Option<Value> {
    let batch = call.args::<Batch>()?;
    let (m, upstream) = (&machine(batch.dtype)?, batch.tensors.get("grad_out"));
    if let Some(&(_, arguments, kernel)) = OWN.iter().find(|(name, ..)| *name == call.op()) {
        let tensors: Vec<_> =
            arguments.iter().map(|name| batch.tensor(name)).chain(upstream).cloned().collect();
        return Some(run_own(m, kernel, &tensors, &batch.offsets("n")).into());
    }
    let result = forward(m, call)?;
    let Some(upstream) = upstream else { return Some(result.into()) };
    let gradients = if let Some(op) = call.args::<RowSoftmax>() {
        vec![(&op.values, kernels::softmax_gradient(m, op, [&result, upstream]))]
    } else if let Some(op) = call.args::<RowMatmul>() {
        [&op.values, &op.weights]
            .into_iter()
            .zip(kernels::matmul_gradients(m, op, upstream))
            .collect()
    } else {
        let op = call.args::<Attention>()?;
        [&op.q, &op.k, &op.v].into_iter().zip(Heads::load(m, op).backward(upstream)).collect()
    };
    let stored =
        gradients.into_iter().zip(1..).map(|((of, numbers), at)| m.store(at, of.shape(), numbers));
    Some([result].into_iter().chain(stored).collect::<Vec<_>>().into())
}

fn forward(m: &Machine, call: &Call) -> Option<AnyTensor> {
    macro_rules! first_of {
        ($($op:ident $kernel:expr),*) => {$(
            if let Some(op) = call.args::<$op>() {
                return Some(m.store(0, &op.answer_shape()?, $kernel(m, op)));
            }
        )*};
    }
    first_of!(RowReduce kernels::reduce, RowSoftmax kernels::softmax, RowCumsum kernels::cumsum);
    first_of!(RowMatmul kernels::matmul, RowContract kernels::contract);
    first_of!(Attention | m, op | Heads::load(m, op).forward());
    None
}

fn run_own(
    m: &Machine,
    kernel: OwnKernel,
    tensors: &[AnyTensor],
    offsets: &[i64],
) -> Vec<AnyTensor> {
    // The result has the shape of the first argument.
    let stored =
        |(at, numbers): (usize, _)| m.store(at, tensors[at.saturating_sub(1)].shape(), numbers);
    kernel(m, tensors, offsets).into_iter().enumerate().map(stored).collect()
}

fn rms_norm(m: &Machine, tensors: &[AnyTensor], _: &[i64]) -> Vec<Vec<f64>> {
    let (x, gain, upstream) =
        (Matrix::load(m, &tensors[0]), m.load(&tensors[1]), Matrix::load(m, &tensors[2]));
    let (d, mut result, mut of_x, mut of_gain) =
        (x.width, Vec::new(), Vec::new(), vec![0.0; x.width]);
    let mean =
        |term: &dyn Fn(usize) -> f64| m.divide(m.sum((0..d).map(|at| m.term(term(at)))), d as f64);
    for item in 0..tensors[0].shape()[0] {
        let factor = m.round(1.0 / (mean(&|at| x.at(item, at).powi(2)) + NORM_EPSILON).sqrt());
        let unit = |at| m.round(x.at(item, at) * factor);
        let pulled = |at: usize| m.round(upstream.at(item, at) * gain[at]);
        let along = m.divide(m.sum((0..d).map(|at| m.round(pulled(at) * unit(at)))), d as f64);
        for (at, sum) in of_gain.iter_mut().enumerate() {
            result.push(m.round(m.term(unit(at)) * gain[at]));
            of_x.push(m.round(factor * m.round(pulled(at) - m.round(unit(at) * along))));
            *sum = m.accumulate(*sum + m.term(upstream.at(item, at) * m.term(unit(at))));
            if m.makes(NarrowSharedGradient) {
                *sum = m.narrow(*sum);
            }
        }
    }
    vec![result, of_x, of_gain]
}

fn causal_attention(m: &Machine, tensors: &[AnyTensor], offsets: &[i64]) -> Vec<Vec<f64>> {
    let (n, d) = (tensors[0].shape()[0], tensors[0].shape()[1]);
    let [q, k, v, upstream] = [0, 1, 2, 3].map(|at| reshaped(&tensors[at], &[n, 1, d]));
    let (q_offsets, k_offsets, index_dtype) = (offsets.into(), offsets.into(), IndexType::Int64);
    let scale = 1.0 / (d as f64).sqrt();
    let op =
        Attention { q, k, v, q_offsets, k_offsets, index_dtype, scale, causal: true, window: None };
    let heads = Heads::load(m, &op);
    [heads.forward()].into_iter().chain(heads.backward(&upstream)).collect()
}

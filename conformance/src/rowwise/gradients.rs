//! The ranges of the built-in ops' gradients. Most are other ops, with those ops' bounds.

use jagcheck_reference::arithmetic::{
    Bounded, Format, attention_gradients, read_floats, row_contract, row_cumsum, row_matmul,
    row_softmax_gradient,
};
use jagcheck_types::{AnyTensor, Indices, Limits, Reduction, Result, Rules};

use crate::ops::arithmetic::operands::offsets_of;
use crate::rowwise::batch::Batch;
use crate::rowwise::built_in::Kind;
use crate::rowwise::options::{attention_options, reduction};
use crate::rowwise::padding::{exactly, padded, unpadded};
use crate::rowwise::signature::Signature;
use crate::spec::tensors::{reversed, transposed, zeros};

/// Of a mean's gradient: the length, its reciprocal and the product, with one to spare.
const MEAN_UNITS: f64 = 4.0;

/// One for each argument. `forward` has the ranges of the result, and `first` is the kernel's
/// first gradient.
pub fn ranges(
    kind: Kind,
    (signature, batch): (&Signature, &Batch),
    (forward, first): (&Bounded, &AnyTensor),
    rules: Rules,
) -> Result<Vec<Bounded>> {
    let (upstream, limits) = (batch.tensor("grad_out"), &Limits::DEFAULT);
    let tensor = |at: usize| batch.tensor(&signature.arguments[at].0);
    let lists: Vec<_> = signature.ragged_axes().iter().map(|axis| batch.offsets(axis)).collect();
    let offsets = |at: usize| Indices::Int64(&lists[at.min(lists.len() - 1)]);
    let matmul = |left, right: &AnyTensor| row_matmul(left, offsets(0), right, rules, limits);
    Ok(match kind {
        Kind::Reduce => vec![of_reduction(batch, (forward, first))],
        Kind::Softmax => {
            vec![row_softmax_gradient([tensor(0), upstream], offsets(0), rules, limits)?]
        }
        Kind::Cumsum => {
            let lengths: Vec<_> = batch.lengths["n"].iter().rev().copied().collect();
            let backward = Indices::Int64(&offsets_of(&lengths));
            let sums = row_cumsum(&reversed(upstream, 0), backward, rules, limits)?;
            let items = sums.cells().rchunks(batch.inner.iter().product::<usize>().max(1));
            vec![Bounded::around(
                batch.dtype,
                upstream.shape(),
                items.flatten().map(|it| (it.value, it.bound)),
            )]
        }
        Kind::Matmul => vec![
            matmul(upstream, &transposed(tensor(1), 1))?,
            row_contract(tensor(0), upstream, offsets(0), rules, limits)?,
        ],
        Kind::Contract => {
            vec![matmul(tensor(1), &transposed(upstream, 1))?, matmul(tensor(0), upstream)?]
        }
        Kind::Attention => {
            let options = attention_options(batch, tensor(0).shape()[2]);
            let tensors = [tensor(0), tensor(1), tensor(2), upstream];
            attention_gradients(tensors, [offsets(0), offsets(1)], options, rules, limits)?
        }
        Kind::Pad => vec![exactly(unpadded(upstream, batch))],
        Kind::Unpad => {
            vec![exactly(padded(upstream, batch, tensor(0).shape(), &zeros(batch.dtype, &[])))]
        }
    })
}

fn of_reduction(batch: &Batch, (forward, actual): (&Bounded, &AnyTensor)) -> Bounded {
    let [values, upstream] = ["values", "grad_out"].map(|it| read_floats(batch.tensor(it)));
    let (given, width) = (read_floats(actual), batch.inner.iter().product::<usize>());
    let reduction = reduction(batch);
    let format = Format::of(batch.dtype).expect("only floats have gradients");
    let (offsets, mut cells) = (batch.offsets("n"), vec![(f64::NAN, f64::INFINITY); values.len()]);
    for (at, (result, &upstream)) in forward.cells().iter().zip(&upstream).enumerate() {
        let items = offsets[at / width] as usize..offsets[at / width + 1] as usize;
        let column: Vec<_> = items.map(|item| item * width + at % width).collect();
        if !result.is_judged() || !result.value.is_finite() {
            continue;
        }
        let error = |share: f64| MEAN_UNITS * format.gap_at(share);
        let mean = upstream / column.len() as f64;
        match reduction {
            Reduction::Sum => column.iter().for_each(|&it| cells[it] = (upstream, 0.0)),
            Reduction::Mean => column.iter().for_each(|&it| cells[it] = (mean, error(mean))),
            Reduction::Max | Reduction::Min => {
                column.iter().for_each(|&it| cells[it] = (0.0, 0.0));
                // Equal items may share the gradient in any way, so the last must have what is left.
                let mut ties: Vec<_> =
                    column.into_iter().filter(|&it| result.allows(values[it])).collect();
                let Some(last) = ties.pop() else { continue };
                ties.iter().for_each(|&it| cells[it] = (upstream / 2.0, upstream.abs() / 2.0));
                let taken: f64 = ties.iter().map(|&it| given[it]).sum();
                let flushed = ties.len() as f64 * format.gap_at(0.0);
                cells[last] = (
                    upstream - taken,
                    if ties.is_empty() { 0.0 } else { error(upstream) + flushed },
                );
            }
        }
    }
    Bounded::around(batch.dtype, actual.shape(), cells.into_iter())
}

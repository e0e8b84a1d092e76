//! The inverse of plain padding, as `check()` in Python has it.

use jagcheck_reference::arithmetic::Bounded;
use jagcheck_types::PartitionType::RowSplits;
use jagcheck_types::{AnyTensor, DType, Limits, Result, Rules};

use crate::model::call::Call;
use crate::model::case::{Case, Setup};
use crate::op::generate::source::Source;
use crate::op::ragged::{Ragged, RowLayout};
use crate::ops::built_in::{AskReference, built_in};
use crate::ops::dense_to_ragged::DenseToRagged;
use crate::ops::pad;
use crate::ops::ragged_to_dense::arguments::RaggedToDense;
use crate::rowwise::batch::{Batch, lengths_of};
use crate::rowwise::definition::{Definition, TypedInput};
use crate::rowwise::draft::Workload;
use crate::rowwise::form;
use crate::rowwise::goal::Goal;
use crate::rowwise::input::Input;
use crate::rowwise::role::Role;
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;

pub struct UnpadOp;

impl Definition for UnpadOp {
    fn name(&self) -> &'static str {
        "unpad"
    }

    fn signature(&self) -> Signature {
        let dense = Role::per_row(&["width"]).with_inner();
        Signature::of([("dense", dense)], Role::packed(&["n"]).with_inner(), &[])
    }

    fn typed(&self, input: Input) -> Box<dyn TypedInput> {
        Box::new(Unpad::of(input))
    }

    fn takes_dtype(&self, _: DType) -> bool {
        true
    }

    fn workload(&self, signature: &Signature) -> Workload {
        pad::PadOp.workload(signature)
    }

    fn fit_sizes(
        &self,
        source: &mut Source,
        scope: &Scope,
        goal: Option<&Goal>,
        batch: &mut Batch,
    ) {
        let mut width = batch.sizes["width"];
        if !goal.is_some_and(|goal| goal.fixes_size("width")) {
            let wide_enough = batch.longest() + source.pick(&[0, 0, 1, 3]);
            width = scope.size_domain("width").nearest(width.max(wide_enough));
        }
        batch.sizes.insert("width".into(), width);
        batch.lengths.values_mut().flatten().for_each(|length| *length = width.min(*length));
    }

    fn draw_tensors(&self, source: &mut Source, input: Input) -> Vec<AnyTensor> {
        pad::PadOp.draw_tensors(source, input)
    }
}

struct Unpad(DenseToRagged);

impl Unpad {
    fn of(input: Input) -> Self {
        Self(DenseToRagged::plain(
            input.tensor("dense"),
            vec![input.offsets("n")],
            input.batch.index_dtype,
        ))
    }

    fn lengths(&self) -> impl Iterator<Item = usize> {
        lengths_of(&self.0.splits[0]).map(|length| length as usize)
    }
}

impl TypedInput for Unpad {
    fn ranges(&self, _: Rules, limits: &Limits) -> Result<Bounded> {
        self.0.reference(limits).map(Bounded::exact)
    }

    fn gradients(&self, upstream: &AnyTensor, _: &AnyTensor, _: Rules) -> Result<Vec<Bounded>> {
        let ragged =
            Ragged { layout: RowLayout(vec![self.lengths().collect()]), values: upstream.clone() };
        let inverse = RaggedToDense::plain(ragged, &[RowSplits], self.0.dense.shape().into());
        Ok(vec![Bounded::exact(inverse.reference(&Limits::DEFAULT)?)])
    }

    fn is_valid(&self) -> bool {
        self.lengths().all(|length| length <= self.0.dense.shape()[1])
    }
}

/// A case that `check()` saved, as one of `dense_to_ragged`.
pub fn as_dense_to_ragged(args: &str) -> serde_json::Result<Case> {
    let (batch, left_out) = form::read_valid(&UnpadOp, args)?;
    let Unpad(args) = Unpad::of(Input { signature: &UnpadOp.signature(), batch: &batch });
    Ok(Case {
        left_out,
        ..Case::new((), Call::new(built_in::<DenseToRagged>(), args), Setup::default())
    })
}

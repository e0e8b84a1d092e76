//! The softmax along each row.

use jagcheck_reference::arithmetic::{self as reference, Bounded};
use jagcheck_types::{AnyTensor, IndexType, Limits, Result, Rules};

use crate::model::classes::Classes;
use crate::op::generate::source::Source;
use crate::op::laws::{Law, require};
use crate::op::tensors::item_size;
use crate::rowwise::batch::filled_rows;
use crate::rowwise::definition::{Definition, TypedInput, at_width};
use crate::rowwise::describe::classify_numbers;
use crate::rowwise::draw::{Use, values_for};
use crate::rowwise::input::Input;
use crate::rowwise::role::Role;
use crate::rowwise::signature::Signature;

/// `row_softmax`: the softmax along each row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowSoftmax {
    /// The rows, end to end: `[n, ...]`.
    pub values: AnyTensor,
    /// Where each row starts, and the last ends.
    pub offsets: Vec<i64>,
    /// The width at which a kernel is to get the offsets.
    pub index_dtype: IndexType,
}

impl RowSoftmax {
    /// `None` if the shapes disagree. The values of the offsets may still be wrong.
    pub(crate) fn answer_shape(&self) -> Option<Vec<usize>> {
        let shape = self.values.shape();
        (!shape.is_empty() && !self.offsets.is_empty()).then(|| shape.into())
    }
}

pub struct SoftmaxOp;

impl Definition for SoftmaxOp {
    fn name(&self) -> &'static str {
        "row_softmax"
    }

    fn signature(&self) -> Signature {
        let values = Role::packed(&["n"]).with_inner();
        Signature::of([("values", values.clone())], values, &[])
    }

    fn typed(&self, input: Input) -> Box<dyn TypedInput> {
        let (values, offsets) = (input.tensor("values"), input.offsets("n"));
        Box::new(RowSoftmax { values, offsets, index_dtype: input.batch.index_dtype })
    }

    fn draw_tensors(&self, source: &mut Source, input: Input) -> Vec<AnyTensor> {
        vec![values_for(source, Use::Softmax, input.batch)]
    }

    fn real_argument(&self) -> (&'static str, usize) {
        // An exponential costs about as much as 8 terms.
        ("values", 8)
    }
}

impl TypedInput for RowSoftmax {
    fn ranges(&self, rules: Rules, limits: &Limits) -> Result<Bounded> {
        at_width(self.index_dtype, [&self.offsets], |[offsets]| {
            reference::row_softmax(&self.values, offsets, rules, limits)
        })
    }

    fn gradients(&self, upstream: &AnyTensor, _: &AnyTensor, rules: Rules) -> Result<Vec<Bounded>> {
        let (tensors, offsets) = ([&self.values, upstream], self.offsets[..].into());
        Ok(vec![reference::row_softmax_gradient(tensors, offsets, rules, &Limits::DEFAULT)?])
    }

    fn classify(&self, classes: &mut Classes) {
        classify_numbers([&self.values], classes);
    }

    fn laws(&self, ranges: &Bounded) -> Law {
        let width = item_size(&self.values);
        let holds = filled_rows(&self.offsets).all(|(_, items)| {
            let row = &ranges.cells()[items.start * width..items.end * width];
            (0..width).all(|column| {
                let total: f64 = row.iter().skip(column).step_by(width).map(|it| it.value).sum();
                !row[column].is_judged() || (total - 1.0).abs() <= items.len() as f64 * f64::EPSILON
            })
        });
        require(holds, "the weights of a row add up to 1")
    }
}

//! The running sum along each row.

use jagcheck_reference::arithmetic::{self as reference, Bounded};
use jagcheck_types::{AnyTensor, DType, Grade, IndexType, Limits, Reduction, Result, Rules};

use crate::model::classes::Classes;
use crate::op::generate::source::Source;
use crate::op::laws::{Law, require};
use crate::op::tensors::only;
use crate::ops::row_reduce::RowReduce;
use crate::rowwise::batch::filled_rows;
use crate::rowwise::definition::{Definition, TypedInput, at_width};
use crate::rowwise::describe::classify_numbers;
use crate::rowwise::draw::{Use, can_overflow, values_for};
use crate::rowwise::input::Input;
use crate::rowwise::role::Role;
use crate::rowwise::signature::Signature;

/// `row_cumsum`: the sum of each item and those before it in its row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowCumsum {
    /// The rows, end to end: `[n, ...]`.
    pub values: AnyTensor,
    /// Where each row starts, and the last ends.
    pub offsets: Vec<i64>,
    /// The width at which a kernel is to get the offsets.
    pub index_dtype: IndexType,
}

impl RowCumsum {
    /// `None` if the shapes disagree. The values of the offsets may still be wrong.
    pub(crate) fn answer_shape(&self) -> Option<Vec<usize>> {
        let shape = self.values.shape();
        (!shape.is_empty() && !self.offsets.is_empty()).then(|| shape.into())
    }
}

pub struct CumsumOp;

impl Definition for CumsumOp {
    fn name(&self) -> &'static str {
        "row_cumsum"
    }

    fn signature(&self) -> Signature {
        let values = Role::packed(&["n"]).with_inner();
        Signature::of([("values", values.clone())], values, &[])
    }

    fn typed(&self, input: Input) -> Box<dyn TypedInput> {
        let (values, offsets) = (input.tensor("values"), input.offsets("n"));
        Box::new(RowCumsum { values, offsets, index_dtype: input.batch.index_dtype })
    }

    fn takes_dtype(&self, dtype: DType) -> bool {
        dtype != DType::Bool
    }

    fn draw_tensors(&self, source: &mut Source, input: Input) -> Vec<AnyTensor> {
        vec![values_for(source, Use::Sum, input.batch)]
    }
}

impl TypedInput for RowCumsum {
    fn ranges(&self, rules: Rules, limits: &Limits) -> Result<Bounded> {
        at_width(self.index_dtype, [&self.offsets], |[offsets]| {
            reference::row_cumsum(&self.values, offsets, rules, limits)
        })
    }

    fn gradients(&self, upstream: &AnyTensor, _: &AnyTensor, rules: Rules) -> Result<Vec<Bounded>> {
        let offsets = self.offsets[..].into();
        Ok(vec![reference::row_cumsum_gradient(upstream, offsets, rules, &Limits::DEFAULT)?])
    }

    fn is_corner(&self) -> bool {
        can_overflow(&self.values, &self.offsets)
    }

    fn classify(&self, classes: &mut Classes) {
        classify_numbers([&self.values], classes);
        classes.add_if(self.is_corner(), "integer-overflow");
    }

    fn laws(&self, ranges: &Bounded) -> Law {
        let Self { values, offsets, index_dtype } = self.clone();
        let reduce = RowReduce { values, offsets, index_dtype, reduction: Reduction::Sum };
        let sums = reduce.under(Grade::Strict)?;
        let holds = filled_rows(&self.offsets).all(|(row, items)| {
            only(ranges.nearest(), 0, items.end - 1..items.end)
                == only(sums.nearest(), 0, row..row + 1)
        });
        require(holds, "a row's last running sum is its sum")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::op::entry::Form;
    use crate::op::interface::Op;
    use crate::rowwise::batch::Batch;
    use crate::rowwise::built_in::BuiltInRowOp;

    #[test]
    fn a_file_says_that_its_values_are_random_and_a_request_does_not() {
        let op = BuiltInRowOp::new(&CumsumOp);
        let batch = Batch { is_random: true, ..op.exhaustive().remove(0) };
        assert!(op.read(op.write(&batch).get()).unwrap().0.is_random);
        assert!(!op.write_request(&batch).get().contains("random"));
    }
}

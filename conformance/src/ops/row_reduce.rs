//! The sum, mean, maximum or minimum of each row.

use jagcheck_reference::arithmetic::{self as reference, Bounded, Format, read_floats};
use jagcheck_types::{AnyTensor, DType, Grade, IndexType, Limits, Reduction, Result, Rules};

use crate::model::classes::Classes;
use crate::op::generate::source::Source;
use crate::op::laws::{Law, require};
use crate::op::tensors::{item_size, like};
use crate::rowwise::batch::lengths_of;
use crate::rowwise::definition::{Definition, TypedInput, at_width};
use crate::rowwise::describe::classify_numbers;
use crate::rowwise::draw::{Use, can_overflow, values_for};
use crate::rowwise::goal::Goal;
use crate::rowwise::input::Input;
use crate::rowwise::options::{AnyOption, OpOption, Options};
use crate::rowwise::role::Role;
use crate::rowwise::signature::Signature;

/// `row_reduce`: one item for each row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowReduce {
    /// The rows, end to end: `[n, ...]`.
    pub values: AnyTensor,
    /// Where each row starts, and the last ends.
    pub offsets: Vec<i64>,
    /// The width at which a kernel is to get the offsets.
    pub index_dtype: IndexType,
    /// What to make of each row.
    pub reduction: Reduction,
}

impl RowReduce {
    /// `None` if the shapes disagree. The values of the offsets may still be wrong.
    pub(crate) fn answer_shape(&self) -> Option<Vec<usize>> {
        Some([&[self.offsets.len().checked_sub(1)?], self.values.shape().get(1..)?].concat())
    }
}

impl OpOption for Reduction {
    const NAME: &str = "reduction";

    fn usual() -> Self {
        Self::Sum
    }

    fn goals() -> Vec<Self> {
        Self::ALL.into()
    }

    fn simpler(&self) -> Vec<Self> {
        if *self == Self::Sum { Vec::new() } else { vec![Self::Sum] }
    }
}

pub struct ReduceOp;

impl Definition for ReduceOp {
    fn name(&self) -> &'static str {
        "row_reduce"
    }

    fn signature(&self) -> Signature {
        const OPTIONS: &[AnyOption] = &[AnyOption::of::<Reduction>()];
        let values = Role::packed(&["n"]).with_inner();
        Signature::of([("values", values)], Role::per_row(&[]).with_inner(), OPTIONS)
    }

    fn typed(&self, input @ Input { batch, .. }: Input) -> Box<dyn TypedInput> {
        let (values, offsets) = (input.tensor("values"), input.offsets("n"));
        Box::new(RowReduce {
            values,
            offsets,
            index_dtype: batch.index_dtype,
            reduction: batch.option(),
        })
    }

    fn takes_dtype(&self, dtype: DType) -> bool {
        dtype != DType::Bool
    }

    fn draw_options(&self, source: &mut Source, input: Input, _: Option<&Goal>) -> Options {
        let mut reductions = Reduction::ALL.to_vec();
        reductions.retain(|&it| it != Reduction::Mean || Format::of(input.batch.dtype).is_some());
        [source.pick(&reductions).entry()].into()
    }

    fn draw_tensors(&self, source: &mut Source, Input { batch, .. }: Input) -> Vec<AnyTensor> {
        let purpose = match batch.option() {
            Reduction::Sum | Reduction::Mean => Use::Sum,
            Reduction::Max => Use::Max,
            Reduction::Min => Use::Min,
        };
        vec![values_for(source, purpose, batch)]
    }
}

impl TypedInput for RowReduce {
    fn ranges(&self, rules: Rules, limits: &Limits) -> Result<Bounded> {
        at_width(self.index_dtype, [&self.offsets], |[offsets]| {
            reference::row_reduce(&self.values, offsets, self.reduction, rules, limits)
        })
    }

    fn gradients(
        &self,
        upstream: &AnyTensor,
        first: &AnyTensor,
        rules: Rules,
    ) -> Result<Vec<Bounded>> {
        let (tensors, offsets) = ([&self.values, upstream, first], self.offsets[..].into());
        Ok(vec![reference::row_reduce_gradient(
            tensors,
            offsets,
            self.reduction,
            rules,
            &Limits::DEFAULT,
        )?])
    }

    fn is_valid(&self) -> bool {
        self.reduction != Reduction::Mean || Format::of(self.values.dtype()).is_some()
    }

    fn is_corner(&self) -> bool {
        self.reduction == Reduction::Sum && can_overflow(&self.values, &self.offsets)
    }

    fn classify(&self, classes: &mut Classes) {
        classify_numbers([&self.values], classes);
        classes.add(format!("reduction:{}", self.reduction));
        classes.add_if(self.is_corner(), "integer-overflow");
    }

    fn conventions(&self, rules: Rules) -> Rules {
        let mut conventions = Rules::default();
        match self.reduction {
            Reduction::Sum => {}
            Reduction::Mean => conventions.empty_mean = rules.empty_mean,
            Reduction::Max | Reduction::Min => {
                (conventions.empty_max, conventions.nan_in_max) =
                    (rules.empty_max, rules.nan_in_max);
            }
        }
        conventions
    }

    fn laws(&self, ranges: &Bounded) -> Law {
        let cells = ranges.cells();
        let of =
            |reduction, values| Self { reduction, values, ..self.clone() }.under(Grade::Strict);
        match self.reduction {
            Reduction::Min if !cells.is_empty() => {
                let negated = read_floats(&self.values).into_iter().map(|number| -number);
                let maxima = of(Reduction::Max, like(&self.values, negated))?;
                let holds =
                    cells.iter().zip(maxima.cells()).all(|(min, max)| min.allows(-max.value));
                require(holds, "the minimum is minus the maximum of the negated row")
            }
            Reduction::Mean if !cells.is_empty() => {
                let sums = of(Reduction::Sum, self.values.clone())?;
                let rows =
                    sums.cells().chunks(item_size(sums.nearest())).zip(lengths_of(&self.offsets));
                let means =
                    rows.flat_map(|(sums, n)| sums.iter().map(move |it| it.value / n as f64));
                let holds = cells.iter().zip(means).all(|(cell, mean)| {
                    cell.allows(mean) || (cell.value - mean).abs() <= cell.bound
                });
                require(holds, "the mean is the sum over the length")
            }
            _ => Ok(()),
        }
    }
}

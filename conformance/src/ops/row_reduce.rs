//! The sum, mean, maximum or minimum of each row.

use jagcheck_reference::arithmetic::{self as reference, Bounded, read_floats, write_floats};
use jagcheck_types::{AnyTensor, Grade, IndexType, Indices, Limits, Reduction, Result, Rules};
use serde::{Deserialize, Serialize};

use crate::model::classes::Classes;
use crate::ops::arithmetic::Arithmetic;
use crate::ops::arithmetic::laws::width;
use crate::ops::arithmetic::operands::{Axis, Operands, lengths_of};
use crate::ops::arithmetic::values::{self, Use, can_overflow};
use crate::spec::generate::source::Source;
use crate::spec::laws::{Law, require};

/// `row_reduce`: one item for each row.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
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

impl Arithmetic for RowReduce {
    const NAME: &str = "row_reduce";
    const AXES: &[&[Axis]] = values::AXES;
    const ANSWER: &[Axis] = &[Axis::Rows, Axis::Inner];
    const LONG_SIZES: usize = values::LONG_SIZES;

    fn operands(&self) -> Operands {
        Operands::new([&self.values], [&self.offsets], self.index_dtype)
    }

    fn with(&self, operands: Operands) -> Self {
        let ([values], [offsets], index_dtype) = operands.into_parts();
        Self { values, offsets, index_dtype, reduction: self.reduction }
    }

    fn bounded(&self, offsets: &[Indices], rules: Rules, limits: &Limits) -> Result<Bounded> {
        reference::row_reduce(&self.values, offsets[0], self.reduction, rules, limits)
    }

    fn draw(source: &mut Source) -> Self {
        let (sum, mean) = ((Reduction::Sum, Use::Sum), (Reduction::Mean, Use::Sum));
        let (max, min) = ((Reduction::Max, Use::Max), (Reduction::Min, Use::Min));
        let (reduction, purpose) = source.pick(&[sum, mean, max, min, sum]);
        let dtype = source.number_dtype(reduction != Reduction::Mean);
        let (values, offsets) = values::draw(source, dtype, purpose);
        Self { values, offsets, index_dtype: source.index_type(), reduction }
    }

    fn small_inputs() -> Vec<Self> {
        let each_reduction = |(values, offsets): (AnyTensor, Vec<i64>)| {
            Reduction::ALL.iter().map(move |&reduction| Self {
                values: values.clone(),
                offsets: offsets.clone(),
                index_dtype: IndexType::Int64,
                reduction,
            })
        };
        values::all_small().flat_map(each_reduction).collect()
    }

    fn own_laws(&self, ranges: &Bounded) -> Law {
        let (cells, shape) = (ranges.cells(), self.values.shape());
        if cells.is_empty() {
            return Ok(());
        }
        let of =
            |reduction, values| Self { reduction, values, ..self.clone() }.under(Grade::Strict);
        match self.reduction {
            Reduction::Min => {
                let negated = read_floats(&self.values).into_iter().map(|it| -it);
                let maxima = of(Reduction::Max, write_floats(self.values.dtype(), shape, negated))?;
                let mut pairs = cells.iter().zip(maxima.cells());
                let holds = pairs.all(|(min, max)| min.allows(-max.value));
                require(holds, "the minimum is minus the maximum of the negated row")
            }
            Reduction::Mean => {
                let sums = of(Reduction::Sum, self.values.clone())?;
                let rows =
                    sums.cells().chunks(width(sums.nearest())).zip(lengths_of(&self.offsets));
                let means =
                    rows.flat_map(|(sums, n)| sums.iter().map(move |it| it.value / n as f64));
                let holds = cells.iter().zip(means).all(|(cell, mean)| {
                    cell.allows(mean) || (cell.value - mean).abs() <= cell.bound
                });
                require(holds, "the mean is the sum over the length")
            }
            Reduction::Sum | Reduction::Max => Ok(()),
        }
    }

    fn simpler_options(&self) -> Vec<Self> {
        let sum = Self { reduction: Reduction::Sum, ..self.clone() };
        (self.reduction != Reduction::Sum).then_some(sum).into_iter().collect()
    }

    fn classify_options(&self, classes: &mut Classes) {
        classes.add(format!("reduction:{}", self.reduction));
        classes.add_if(self.is_corner(), "integer-overflow");
    }

    fn is_corner(&self) -> bool {
        self.reduction == Reduction::Sum && can_overflow(&self.values, &self.offsets)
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
}

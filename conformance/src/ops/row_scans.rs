//! The ops that give an item for each item of a row: softmax and the running sum.

use jagcheck_reference::arithmetic::{self as reference, Bounded};
use jagcheck_types::{AnyTensor, Grade, IndexType, Indices, Limits, Reduction, Result, Rules};
use serde::{Deserialize, Serialize};

use crate::model::classes::Classes;
use crate::ops::arithmetic::Arithmetic;
use crate::ops::arithmetic::laws::width;
use crate::ops::arithmetic::operands::{Axis, Operands};
use crate::ops::arithmetic::values::{self, Use, can_overflow};
use crate::ops::row_reduce::RowReduce;
use crate::spec::generate::source::Source;
use crate::spec::laws::{Law, require};
use crate::spec::tensors::only;

/// Declares the arguments, and what of [`Arithmetic`] follows from them alone.
macro_rules! scan {
    ($(#[$doc:meta])* $op:ident, $name:ident, $purpose:expr, { $($rest:item)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $op {
            /// The rows, end to end: `[n, ...]`.
            pub values: AnyTensor,
            /// Where each row starts, and the last ends.
            pub offsets: Vec<i64>,
            /// The width at which a kernel is to get the offsets.
            pub index_dtype: IndexType,
        }

        impl Arithmetic for $op {
            const NAME: &str = stringify!($name);
            const AXES: &[&[Axis]] = values::AXES;
            const ANSWER: &[Axis] = values::AXES[0];
            const LONG_SIZES: usize = values::LONG_SIZES;

            fn operands(&self) -> Operands {
                Operands::new([&self.values], [&self.offsets], self.index_dtype)
            }

            fn with(&self, operands: Operands) -> Self {
                let ([values], [offsets], index_dtype) = operands.into_parts();
                Self { values, offsets, index_dtype }
            }

            fn bounded(&self, offsets: &[Indices], rules: Rules, limits: &Limits) -> Result<Bounded> {
                reference::$name(&self.values, offsets[0], rules, limits)
            }

            fn draw(source: &mut Source) -> Self {
                let dtype = source.number_dtype($purpose == Use::Sum);
                let (values, offsets) = values::draw(source, dtype, $purpose);
                Self { values, offsets, index_dtype: source.index_type() }
            }

            fn small_inputs() -> Vec<Self> {
                let index_dtype = IndexType::Int64;
                values::all_small().map(|(values, offsets)| Self { values, offsets, index_dtype }).collect()
            }

            $($rest)*
        }
    };
}

scan!(
    /// `row_softmax`: the softmax along each row.
    RowSoftmax, row_softmax, Use::Softmax, {
        fn own_laws(&self, ranges: &Bounded) -> Law {
            require(self.sums_to_one(ranges), "the weights of a row add up to 1")
        }
    }
);

scan!(
    /// `row_cumsum`: the sum of each item and those before it in its row.
    RowCumsum, row_cumsum, Use::Sum, {
        fn own_laws(&self, ranges: &Bounded) -> Law {
            require(self.ends_with_sums(ranges)?, "a row's last running sum is its sum")
        }

        fn classify_options(&self, classes: &mut Classes) {
            classes.add_if(self.is_corner(), "integer-overflow");
        }

        fn is_corner(&self) -> bool {
            can_overflow(&self.values, &self.offsets)
        }
    }
);

impl RowSoftmax {
    fn sums_to_one(&self, ranges: &Bounded) -> bool {
        let width = width(&self.values);
        filled_rows(&self.offsets).all(|(_, items)| {
            let row = &ranges.cells()[items.start * width..items.end * width];
            (0..width).all(|column| {
                let total: f64 = row.iter().skip(column).step_by(width).map(|it| it.value).sum();
                !row[column].is_judged() || (total - 1.0).abs() <= items.len() as f64 * f64::EPSILON
            })
        })
    }
}

impl RowCumsum {
    fn ends_with_sums(&self, ranges: &Bounded) -> Result<bool, String> {
        let Self { values, offsets, index_dtype } = self.clone();
        let reduce = RowReduce { values, offsets, index_dtype, reduction: Reduction::Sum };
        let sums = reduce.under(Grade::Strict)?;
        Ok(filled_rows(&self.offsets).all(|(row, items)| {
            only(ranges.nearest(), 0, items.end - 1..items.end)
                == only(sums.nearest(), 0, row..row + 1)
        }))
    }
}

/// The number and the items of each row that has any.
fn filled_rows(offsets: &[i64]) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let rows = offsets.windows(2).map(|pair| pair[0] as usize..pair[1] as usize);
    rows.enumerate().filter(|(_, items)| !items.is_empty())
}

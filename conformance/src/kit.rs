//! What an [`Op`](crate::Op) of your own is made of: drawing, simplifying and comparing.
//!
//! This op sums each row, and the kernel forgets that a row can be empty:
//!
//! ```should_panic
//! use jagcheck::kit::{Ragged, Source, Structure};
//! use jagcheck::{AnyTensor, DType, Kernel, Limits, Op, Result};
//!
//! struct RowSums;
//!
//! impl Op for RowSums {
//!     type Input = Ragged;
//!     type Answer = AnyTensor;
//!
//!     fn name(&self) -> &str {
//!         "row_sums"
//!     }
//!
//!     fn generate(&self, source: &mut Source) -> Ragged {
//!         let layout = source.layout(1);
//!         Ragged { values: source.tensor(DType::Int32, &[layout.value_count()]), layout }
//!     }
//!
//!     fn reference(&self, rows: &Ragged, _: &Limits) -> Result<AnyTensor> {
//!         let mut values = rows.values.view::<i32>()?.data().iter().map(|&it| i64::from(it));
//!         let sums = rows.layout.0[0].iter().map(|&length| values.by_ref().take(length).sum());
//!         Ok(sums.collect::<Vec<i64>>().into())
//!     }
//!
//!     fn simpler(&self, rows: &Ragged) -> Vec<Ragged> {
//!         rows.simpler()
//!     }
//! }
//!
//! jagcheck::test(&mut Kernel::new("mine", RowSums, |rows, memory| {
//!     let values = memory.input(rows.values.view::<i32>()?.data());
//!     let sum = |row: &[i64]| {
//!         let row = values[row[0] as usize..row[1] as usize].iter().map(|&it| i64::from(it));
//!         row.reduce(|sum, value| sum + value).unwrap()
//!     };
//!     Ok(rows.layout.splits()[0].windows(2).map(sum).collect::<Vec<_>>().into())
//! }));
//! ```

pub use crate::model::caller::Stop;
pub use crate::model::classes::{Classes, Profile};
pub use crate::model::shown::Shown;
pub use crate::op::compare::compare_exactly;
pub use crate::op::generate::source::Source;
pub use crate::op::interface::Caller;
pub use crate::op::ragged::{Ragged, RowLayout};
pub use crate::op::simplify::{Structure, each_changed, shorter, simpler_numbers, smaller};

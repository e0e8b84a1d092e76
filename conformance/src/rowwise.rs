//! Any op whose rows are independent, from a description of its arguments.
//!
//! A [`RowOp`] draws, shrinks and judges its own cases. With a reference for one row, each result
//! must be as near to it as rounding allows. With none, a kernel must still agree with itself: a
//! row alone, or beside rows of NaN, must give what it gave in the batch.
//!
//! This kernel centres each row, but on the mean of all of them:
//!
//! ```should_panic
//! use jagcheck::rowwise::{Role, RowOp};
//! use jagcheck::{AnyTensor, Kernel};
//!
//! let op = RowOp::new("centre", [("x", Role::packed(&["n"]))], [Role::packed(&["n"])])?;
//! jagcheck::test(&mut Kernel::new("mine", op, |batch, memory| {
//!     let x = memory.input(batch.tensor("x").view::<f32>()?.data());
//!     let mean = x.iter().sum::<f32>() / x.len() as f32;
//!     Ok(vec![AnyTensor::from(x.iter().map(|it| it - mean).collect::<Vec<_>>())])
//! }));
//! # Ok::<(), jagcheck::HarnessError>(())
//! ```

pub(crate) mod acceptance;
pub(crate) mod allowance;
pub(crate) mod answers;
pub(crate) mod batch;
pub(crate) mod built_in;
pub(crate) mod consistency;
pub(crate) mod constraints;
pub(crate) mod definition;
pub(crate) mod describe;
pub(crate) mod domain;
pub(crate) mod draft;
pub(crate) mod draw;
pub(crate) mod draw_pools;
pub(crate) mod form;
pub(crate) mod formula;
pub(crate) mod goal;
pub(crate) mod input;
pub(crate) mod judge;
pub(crate) mod launch_schedule;
pub(crate) mod noise;
pub(crate) mod op;
pub(crate) mod options;
pub(crate) mod pages;
pub(crate) mod per_row;
pub(crate) mod planner;
pub(crate) mod pool;
pub(crate) mod ranges;
pub(crate) mod role;
pub(crate) mod row_reference;
pub(crate) mod schedule;
pub(crate) mod scope;
pub(crate) mod search;
pub(crate) mod shake;
pub(crate) mod signature;
pub(crate) mod simpler;
pub(crate) mod solver;
pub(crate) mod storage;
pub(crate) mod stored;
pub(crate) mod ties;

pub use self::batch::Batch;
pub use self::op::RowOp;
pub use self::pages::Pages;
pub use self::role::Role;
pub use self::scope::Scope;
pub use self::storage::Storage;

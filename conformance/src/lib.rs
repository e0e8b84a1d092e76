//! A conformance harness for ragged-tensor kernels.
//!
//! It generates valid and invalid nested inputs, compares a [`Target`]'s answers with the
//! reference bit for bit, and shrinks what fails. This is a whole check of a faulty kernel:
//!
//! ```
//! use jagcheck::{Answer, Case, Check, Memory, Shape, Target, ops};
//!
//! struct Mine;
//!
//! impl Target for Mine {
//!     fn name(&self) -> &str {
//!         "mine"
//!     }
//!
//!     fn answer(&mut self, case: &Case, _: &Memory) -> Answer {
//!         let Some(args) = case.call.args::<ops::ShapeConcat>() else {
//!             return Answer::Unsupported("it only concatenates".into());
//!         };
//!         // The fault: an unknown rank is taken for no sizes at all.
//!         let dims = [&args.a, &args.b].map(|shape| shape.dims().unwrap_or_default());
//!         Answer::Ok(Shape::from_iter(dims.concat()).into())
//!     }
//! }
//!
//! let mut check = Check::default();
//! check.ops = vec!["shape_concat".into()];
//! let report = check.run(&mut [&mut Mine])?;
//!
//! let smallest = report.failures[0].case.call.args::<ops::ShapeConcat>().unwrap();
//! assert!([&smallest.a, &smallest.b].iter().all(|shape| shape.rank() <= Some(0)));
//! # Ok::<(), jagcheck::HarnessError>(())
//! ```
//!
//! In a test, end with [`Report::assert_conformed`].

#![deny(unsafe_code)]

#[cfg(doctest)]
#[doc = include_str!("../../docs/checking.md")]
struct ManualExample;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct ReadmeExample;

#[cfg(all(doctest, feature = "arrow"))]
#[doc = include_str!("../../docs/data.md")]
struct ArrowExample;

#[cfg(all(doctest, feature = "cuda"))]
#[doc = include_str!("../../docs/cuda.md")]
struct CudaExample;

mod answer;
mod backend;
mod case;
mod check;
mod classes;
#[cfg(feature = "cli")]
pub mod cli;
mod column;
mod compare;
#[cfg_attr(not(feature = "cuda"), path = "cuda/absent.rs")]
mod cuda;
mod error;
mod expected;
mod format;
pub mod fuzz;
mod generate;
mod huge;
mod jsonl;
mod judge;
mod laws;
mod layout;
mod memory;
mod minimize;
mod names;
mod op;
pub mod ops;
mod panics;
mod plan;
mod render;
mod report;
mod run;
pub mod selftest;
mod shrink;
mod signals;
mod tensors;
mod watchdog;
mod wire;

pub use jagcheck_types::*;

pub use self::answer::{Answer, Bytes, Info, Value};
pub use self::backend::{Backend, Target};
pub use self::case::{Case, Setup};
pub use self::check::{Check, assert_conforms};
pub use self::column::Column;
pub use self::compare::Symptom;
pub use self::error::HarnessError;
pub use self::expected::ExpectedFailure;
pub use self::memory::{Memory, Placement};
pub use self::op::Call;
pub use self::plan::Shard;
pub use self::report::{Failure, OpReport, Outputs, Report, Tally, Verdict};

//! A conformance harness for ragged-tensor kernels.
//!
//! It generates valid and invalid nested inputs, compares a kernel's answers with the reference's,
//! and shrinks what fails. Copies must match bit for bit, and arithmetic within derived bounds.
//! Implement [`Implementation`] for the ops that you have, and call [`test()`] in a test:
//!
//! ```should_panic
//! use jagcheck::{Implementation, Memory, Refusal, Shape, ops};
//!
//! struct Mine;
//!
//! impl Implementation for Mine {
//!     fn shape_concat(&mut self, args: &ops::ShapeConcat, _: &Memory) -> Result<Shape, Refusal> {
//!         // The fault: an unknown rank is taken for no sizes at all.
//!         let dims = [&args.a, &args.b].map(|shape| shape.dims().unwrap_or_default());
//!         Ok(Shape::from_iter(dims.concat()))
//!     }
//! }
//!
//! jagcheck::test(&mut Mine);
//! ```
//!
//! A [`Check`] has the settings of a run, and gives its [`Report`]. To check an operation that
//! jagcheck does not have, implement [`Op`] with the [`kit`].

#![deny(unsafe_code)]

#[cfg(all(doctest, feature = "proptest"))]
#[doc = include_str!("../../docs/rust.md")]
struct HarnessExamples;

#[cfg(all(doctest, feature = "arrow", feature = "cuda"))]
#[doc = include_str!("../../docs/kernels.md")]
struct KernelExamples;

#[cfg(all(doctest, feature = "arrow", feature = "cuda", feature = "proptest"))]
#[doc = include_str!("../tests/release/manual/rust.md")]
struct ReleasedExamples;

// Each layer uses only those above it.
mod model;

mod memory;

mod op;

mod data;

pub mod rowwise;

pub mod ops;

mod targets;

mod report;

mod engine;

#[cfg(feature = "cli")]
pub mod cli;
#[doc(hidden)]
pub mod embed;
pub mod fuzz;
pub mod kit;
pub mod selftest;
#[cfg(feature = "proptest")]
pub mod strategy;

pub use jagcheck_types::*;

pub use self::data::column::Column;
pub use self::engine::config::Check;
pub use self::engine::run::{assert_conforms, test};
pub use self::memory::slices::Memory;
pub use self::model::answer::{Answer, Bytes, Info, Value};
pub use self::model::call::Call;
pub use self::model::capabilities::Capabilities;
pub use self::model::case::{Case, Placement, Setup};
pub use self::model::error::HarnessError;
pub use self::model::finding::{ExpectedFailure, Finding, Symptom};
pub use self::model::shard::Shard;
pub use self::op::interface::Op;
pub use self::op::registry::Registry;
pub use self::report::failure::{Failure, Repeats};
pub use self::report::save::Outputs;
pub use self::report::summary::{Excused, OpReport, Report, Scrutiny, Tally, Untested, Verdict};
pub use self::targets::backend::Backend;
pub use self::targets::kernel::{Implementation, Kernel, Refusal};
pub use self::targets::program::Program;
pub use self::targets::target::{Runtime, Target};

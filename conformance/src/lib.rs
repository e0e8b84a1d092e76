//! A conformance harness for ragged-tensor kernels.
//!
//! It generates valid and invalid nested inputs, compares a kernel's answers with the reference
//! bit for bit, and shrinks what fails. Implement [`Implementation`] for the ops that you have,
//! and call [`test()`] in a test:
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

#[cfg(doctest)]
#[doc = include_str!("../../docs/checking.md")]
struct ManualExample;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct ReadmeExample;

#[cfg(all(doctest, feature = "proptest"))]
#[doc = include_str!("../../docs/property-tests.md")]
struct PropertyExample;

#[cfg(all(doctest, feature = "arrow"))]
#[doc = include_str!("../../docs/data.md")]
struct ArrowExample;

#[cfg(all(doctest, feature = "cuda"))]
#[doc = include_str!("../../docs/cuda.md")]
struct CudaExample;

#[cfg(all(doctest, feature = "arrow", feature = "cuda", feature = "proptest"))]
#[doc = include_str!("../tests/release/manual/rust.md")]
struct ReleasedExamples;

// Each layer uses only those above it.
mod model;

mod traps;

mod spec;

mod data;
pub mod ops;

pub mod rowwise;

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
pub use self::engine::check::{assert_conforms, test};
pub use self::engine::settings::Check;
pub use self::model::answer::{Answer, Bytes, Info, Value};
pub use self::model::call::Call;
pub use self::model::capabilities::Capabilities;
pub use self::model::case::{Case, Placement, Setup};
pub use self::model::error::HarnessError;
pub use self::model::expected::ExpectedFailure;
pub use self::model::finding::{Finding, Symptom};
pub use self::model::shard::Shard;
pub use self::report::failure::{Failure, Repeats};
pub use self::report::save::Outputs;
pub use self::report::scrutiny::Scrutiny;
pub use self::report::summary::{Excused, OpReport, Report, Tally, Untested, Verdict};
pub use self::spec::op::Op;
pub use self::spec::registry::Registry;
pub use self::targets::backend::Backend;
pub use self::targets::implementation::{Implementation, Refusal};
pub use self::targets::kernel::Kernel;
pub use self::targets::program::Program;
pub use self::targets::target::Target;
pub use self::traps::memory::Memory;

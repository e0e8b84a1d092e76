//! Entry points for fuzzers, which bring their own bytes.
//!
//! [`check`] is the whole body of a fuzz target for a kernel of yours, and [`Drawn`] gives one an
//! input with structure. A [`Subject`] is a fuzz target of jagcheck's own kernels:
//!
//! ```
//! use jagcheck::fuzz::Subject;
//!
//! let subject = Subject::named("split_v")?;
//! assert!(subject.case(b"any bytes at all").is_some());
//! subject.run(b"any bytes at all");
//! # Ok::<(), jagcheck::HarnessError>(())
//! ```

pub(crate) mod subject;
pub(crate) mod target;

pub use self::subject::Subject;
pub use self::target::Drawn;
pub use self::target::check;

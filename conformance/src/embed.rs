//! The harness inside a test in another language, which only lends tensors and calls functions.
//!
//! `jagcheck.testing` is built on this. Any release may change it.

mod advice;
mod binding;
mod conclusion;
mod exhibit;
mod harness;
mod host;
mod launch;
mod request;
mod sample;
mod scope;
mod settings;
mod target;

pub use self::harness::Harness;
pub use self::host::{Host, Parcel, Reply};
pub use crate::model::layout::Layout;
pub use crate::spec::tensors::from_bytes;
pub use crate::traps::lender::{Buffer, Fence, Lender, View};
pub use crate::traps::mutex::lock;

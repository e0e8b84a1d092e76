//! The harness inside a test in another language, which only lends tensors and calls functions.
//!
//! `jagcheck.testing` is built on this. Any release may change it.

mod binding;
mod budget;
mod conclusion;
mod costs;
mod exhibit;
mod exploration;
mod gaps;
mod harness;
mod hints;
mod host;
mod kernel;
mod launch;
mod request;
mod sample;
mod saved;
mod scope;
mod settings;
mod tally;
mod target;
mod worker;

pub use self::harness::Harness;
pub use self::host::{Host, Parcel, Reply};
pub use crate::model::layout::Layout;
pub use crate::spec::tensors::from_bytes;
pub use crate::traps::lender::{Buffer, Fence, Lender, View};
pub use crate::traps::mutex::lock;

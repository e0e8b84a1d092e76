//! The harness inside a test in another language, which only lends tensors and calls functions.
//!
//! `jagcheck.testing` is built on this. Any release may change it.

mod binding;
mod budget;
mod conclusion;
mod coverage;
mod description;
mod exploration;
mod guidance;
mod harness;
mod hints;
mod host;
mod kernel;
mod keywords;
mod launch;
mod limits;
mod reproducer;
mod sample;
mod scope;
mod settings;
mod simulation;
mod target;

pub use self::harness::Harness;
pub use self::host::{Host, Payload, Reply};
pub use self::simulation::Observation;
pub use crate::memory::allocator::{Fence, GuardedAllocator};
pub use crate::memory::buffer::Buffer;
pub use crate::memory::panics::lock;
pub use crate::memory::view::View;
pub use crate::model::finding::Cause;
pub use crate::model::layout::Layout;
pub use crate::op::tensors::{from_bytes, numbers_of};
pub use crate::rowwise::acceptance::Acceptance;
pub use crate::targets::program::launch::{Launcher, OnStderr, Silence, Transport};

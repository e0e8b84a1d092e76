//! What `jagcheck.testing` and the adapters need of the harness.

mod harness;
mod host;
mod numpy_memory;
mod terminal;
mod traps;

pub use self::harness::Harness;
pub use self::traps::{GuardedBuffer, Traps, widen};

//! What catches a kernel in the act: guarded memory, poison, and handlers for panics and signals.

pub mod arena;
pub mod fenced;
pub mod guards;
pub mod lender;
pub mod memory;
pub mod mutex;
pub mod panics;
pub mod signals;

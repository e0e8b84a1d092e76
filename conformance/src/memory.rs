//! What catches a kernel in the act: guarded memory, poison, and handlers for panics and signals.

pub mod allocator;
pub mod arena;
pub mod buffer;
pub mod guards;
pub mod panics;
pub mod signals;
pub mod slices;
pub mod view;
pub mod violation;

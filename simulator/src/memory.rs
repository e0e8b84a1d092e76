//! The memory of a launch.

pub mod runs;
pub mod storage;

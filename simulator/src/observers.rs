//! What watches a launch.

pub mod coverage;
pub mod flaws;
pub mod order;
pub mod promises;
pub mod races;
mod shadow;
pub mod trace;

//! Running a grid of programs.

mod access;
mod fold;
pub mod host;
pub mod launch;
mod machine;
mod print;
mod scheduler;

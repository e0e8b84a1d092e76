//! Running a grid of programs.

mod access;
mod clock;
mod compute;
mod fold;
pub mod host;
pub mod launch;
mod machine;
mod print;
mod program;
mod scheduler;

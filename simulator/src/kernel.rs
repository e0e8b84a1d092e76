//! A kernel as one list of instructions, in which a program can stop anywhere and go on later.

mod accesses;
mod analysis;
mod builder;
mod folds;
pub mod instruction;
mod lower;
mod plain;

//! Tests of the harness and its command.

mod arithmetic;
mod blame;
mod capabilities;
mod cli;
mod column;
mod cuda;
mod fatal;
mod finding;
mod interrupt;
mod jobs;
mod laws;
mod layers;
mod library;
mod memory;
mod merge;
mod own_op;
mod page;
mod program;
mod real_rows;
mod rowwise;
mod saved_by_check;
mod snapshots;
mod strategy;
#[path = "../support/mod.rs"]
mod support;
mod verdict;

use self::support::{check_of, in_crate, on_every_backend, stored};

const ARITHMETIC_OPS: [&str; 6] =
    ["row_reduce", "row_softmax", "row_cumsum", "row_matmul", "row_contract", "attention"];

//! Arithmetic over rows that lie end to end along the first axis.
//!
//! Each operation has a file that checks its arguments and walks its rows in blocks that stay in
//! cache. It takes a block through a few `passes`, which are the only code that is compiled once
//! for each instruction set. They widen and round 16-bit floats in registers. Only where a number
//! would be converted many times does a `stage` make a wide copy first, or a product
//! copy its `factors`.
//!
//! No order of summation depends on where the work was cut between threads.

mod attention;
mod blocks;
pub(crate) mod checks;
mod contract;
mod cumsum;
mod factors;
mod job;
mod left;
mod matmul;
mod matrix;
mod number;
mod passes;
mod product;
mod reduce;
mod room;
mod softmax;
mod stage;

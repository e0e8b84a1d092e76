//! Arithmetic over ragged rows, whose right answer is a range.
//!
//! Rows lie end to end along the first axis, and `offsets` says where each starts and the last
//! ends. For each cell, a function gives the real result and a bound on the error that correct
//! arithmetic can have, in any order of summation. `docs/bounds.md` has the model.
//!
//! ```
//! use jagcheck_reference::arithmetic::row_reduce;
//! use jagcheck_reference::{AnyTensor, Limits, Reduction, Rules};
//!
//! let values = AnyTensor::from(vec![1.0_f32, 2.0, 0.1, 0.2]);
//! let (rules, limits) = (Rules::default(), Limits::default());
//! let sums = row_reduce(&values, (&[0, 2, 4]).into(), Reduction::Sum, rules, &limits)?;
//!
//! let [whole, tenths] = sums.cells() else { unreachable!() };
//! assert!(whole.allows(3.0) && !whole.allows(3.000_000_3));
//! assert!(tenths.allows(0.3) && !tenths.allows(0.300_001));
//! # Ok::<(), jagcheck_reference::Error>(())
//! ```

mod attention;
mod bounded;
mod check;
mod estimate;
mod format;
mod gradients;
mod integers;
mod linear_gradients;
mod precision;
mod products;
mod real;
mod rows;
mod softmax;

pub use attention::attention;
pub use bounded::{Bounded, Cell};
#[doc(hidden)]
pub use format::{Format, read_floats, write_floats};
#[doc(hidden)]
pub use gradients::{attention_gradients, row_softmax_gradient};
#[doc(hidden)]
pub use linear_gradients::{
    row_contract_gradients, row_cumsum_gradient, row_matmul_gradients, row_reduce_gradient,
};
#[doc(hidden)]
pub use precision::are_alike;
pub use products::{row_contract, row_matmul};
pub use rows::{row_cumsum, row_reduce, row_softmax};

//! An input whose right answer is a range for each cell.

use jagcheck_reference::arithmetic::Bounded;
use jagcheck_types::{Limits, Result, Rules};

pub trait Ranged {
    /// What each cell of the answer may hold, unless the input is invalid.
    fn ranges(&self, rules: Rules, limits: &Limits) -> Result<Bounded>;

    /// `rules`, with the default for each that has no bearing on this input.
    fn relevant(&self, rules: Rules) -> Rules;
}

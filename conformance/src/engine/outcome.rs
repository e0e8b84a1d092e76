//! What came of giving a target one case.

use crate::model::answer::Answer;
use crate::model::call::Call;
use crate::model::examination::Evidence;
use crate::model::finding::Finding;
use crate::report::summary::Tally;

pub enum Outcome {
    Passed,
    NotAsked,
    /// It was asked, and gave this reason not to answer.
    Declined(String),
    Unimplemented,
    Failed(Finding, Box<Seen>),
}

/// What there is to show for a failure.
#[derive(Default)]
pub struct Seen {
    /// The target's answer, if it gave one.
    pub actual: Option<Answer>,
    pub evidence: Option<Box<Evidence>>,
    /// The input that failed, if an op made it from the case's.
    pub culprit: Option<Call>,
}

impl Outcome {
    pub fn failed(finding: Finding, actual: Option<Answer>) -> Self {
        Self::Failed(finding, Seen { actual, ..Seen::default() }.into())
    }

    pub fn is_judged(&self) -> bool {
        matches!(self, Self::Passed | Self::Failed(..))
    }
}

impl Tally {
    pub(crate) fn count(&mut self, outcome: &Outcome, is_excused: bool) {
        *match outcome {
            Outcome::Passed => &mut self.passed,
            Outcome::NotAsked | Outcome::Declined(_) | Outcome::Unimplemented => {
                &mut self.unsupported
            }
            Outcome::Failed(..) if is_excused => &mut self.excused,
            Outcome::Failed(..) => &mut self.failed,
        } += 1;
    }
}

//! What came of giving a target one case.

use crate::model::answer::Answer;
use crate::model::call::Call;
use crate::model::examination::{Evidence, Judged};
use crate::model::finding::Finding;
use crate::report::summary::Tally;

pub enum Outcome {
    /// If its op examines a target, with how each result was judged.
    Passed(Vec<Judged>),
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

    /// How each result was judged, if it passed.
    pub fn judged(&self) -> Option<&[Judged]> {
        if let Self::Passed(results) = self { Some(results) } else { None }
    }

    pub fn is_judged(&self) -> bool {
        matches!(self, Self::Passed(_) | Self::Failed(..))
    }
}

impl Tally {
    pub(crate) fn count(&mut self, outcome: &Outcome, is_excused: bool) {
        *match outcome {
            Outcome::Passed(_) => &mut self.passed,
            Outcome::NotAsked | Outcome::Declined(_) | Outcome::Unimplemented => {
                &mut self.unsupported
            }
            Outcome::Failed(..) if is_excused => &mut self.excused,
            Outcome::Failed(..) => &mut self.failed,
        } += 1;
    }
}

//! What came of giving a target one case, and the guide that follows a run by those outcomes.

use std::sync::Arc;

use crate::model::answer::Answer;
use crate::model::call::Call;
use crate::model::caller::{CellCounts, WrongCell};
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::finding::Finding;
use crate::op::entry::Entry;
use crate::report::summary::Tally;

pub enum Outcome {
    /// With how each result was judged, if its op counts cells.
    Passed(Vec<CellCounts>),
    NotAsked,
    /// It was asked, and gave this reason not to answer.
    Declined(String),
    Unimplemented,
    Failed(Finding, Box<Evidence>),
}

/// What there is to show for a failure.
#[derive(Default)]
pub struct Evidence {
    /// The target's answer, if it gave one.
    pub actual: Option<Answer>,
    pub cell: Option<WrongCell>,
    /// The input that failed, if a judge made it from the case's.
    pub other_input: Option<Call>,
}

impl Outcome {
    pub fn failed(finding: Finding, actual: Option<Answer>) -> Self {
        Self::Failed(finding, Evidence { actual, ..Evidence::default() }.into())
    }

    /// How each result was judged, if it passed.
    pub fn judged(&self) -> Option<&[CellCounts]> {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Run,
    Skip,
    Stop,
}

/// The first job asks it about each case. One that is skipped is not counted.
pub trait Guide {
    /// Asked before the case of this number is drawn, with the share of the run that is done.
    fn step(&mut self, share: f64, number: u64) -> Step;

    /// Asked before that, until it gives none. It gives the number of a case that this part of a run of
    /// one op is to have now, whichever part it was dealt to.
    fn claim(&mut self, _up_to: u64) -> Option<u64> {
        None
    }

    /// Asked once it has been drawn.
    fn affords(&mut self, _: &Case) -> bool {
        true
    }

    /// Told what came of it on each target, before any failure is shrunk.
    fn record(&mut self, _: &Case, _: &Outcome) {}

    /// A phrase for each thing that a target's capabilities leave out, of the ops that were asked for.
    fn untested(&self, capabilities: &Capabilities, asked: &[Arc<Entry>]) -> Vec<String> {
        capabilities.untested(asked)
    }
}

/// Runs every case, and shows the share that is done.
pub struct Progress<F>(pub F);

impl<F: FnMut(f64)> Guide for Progress<F> {
    fn step(&mut self, share: f64, _: u64) -> Step {
        self.0(share);
        Step::Run
    }
}

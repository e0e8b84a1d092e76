//! What a run found.

mod failure;
mod junit;
mod save;
mod text;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::failure::Failure;
pub(crate) use self::failure::printable;
pub use self::save::Outputs;
use crate::ExpectedFailure;
use crate::classes::Class;
use crate::judge::Outcome;

/// The result of a run. It prints as the command line shows it, and serializes as `--json` does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[must_use = "a run that found failures still returns a report"]
pub struct Report {
    /// The seed, if the cases were generated.
    pub seed: Option<u64>,
    /// How long the run took.
    pub seconds: f64,
    /// The names of the targets.
    pub targets: Vec<String>,
    /// Each op that had a case.
    pub ops: Vec<OpReport>,
    /// One case for each group of like failures.
    pub failures: Vec<Failure>,
    /// Expected failures whose op ran, but which excused nothing.
    pub stale_expectations: Vec<ExpectedFailure>,
    /// What was left out, for each target that did not get everything.
    pub untested: Vec<Untested>,
    /// What looks like a mistake in a target's hello.
    pub warnings: Vec<String>,
    /// Why a program could not go on, or any of the [`Outputs`] could not be written.
    pub errors: Vec<String>,
}

/// What a run says nothing about, for one target.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Untested {
    /// The name of the target.
    pub target: String,
    /// A phrase for each thing that was left out.
    pub what: Vec<String>,
}

/// The counts of one op.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpReport {
    /// Its name.
    pub op: &'static str,
    /// How many cases it had.
    pub cases: u64,
    /// How many of them were in each input class.
    pub classes: BTreeMap<String, u64>,
    /// How each target did, in the order of [`Report::targets`].
    pub tallies: Vec<Tally>,
}

/// How one target did on one op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Cases that it got right.
    pub passed: u64,
    /// Cases that it got wrong.
    pub failed: u64,
    /// Cases that it got wrong, as an [`ExpectedFailure`] said it would.
    pub excused: u64,
    /// Cases that it does not cover.
    pub unsupported: u64,
}

/// A run in one word. Its number is the command's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Cases ran, and none failed unexpectedly.
    Conformed = 0,
    /// A case failed.
    Failed = 1,
    /// No case was judged, a program could not go on, or an output could not be written.
    CouldNotRun = 2,
}

impl Report {
    /// Sums the run up.
    pub fn verdict(&self) -> Verdict {
        if !self.failures.is_empty() {
            Verdict::Failed
        } else if self.judged() == 0 || !self.errors.is_empty() {
            Verdict::CouldNotRun
        } else {
            Verdict::Conformed
        }
    }

    /// For the end of a test.
    ///
    /// # Panics
    /// With the report, unless the verdict is [`Verdict::Conformed`].
    #[track_caller]
    pub fn assert_conformed(&self) {
        assert!(self.verdict() == Verdict::Conformed, "\n{self}");
    }

    pub(crate) fn new(targets: Vec<String>, seed: Option<u64>) -> Self {
        let (ops, failures, stale_expectations, untested, warnings, errors) = Default::default();
        Self {
            seed,
            seconds: 0.0,
            targets,
            ops,
            failures,
            stale_expectations,
            untested,
            warnings,
            errors,
        }
    }

    /// The report of one case, such as that on which a target brought the process down.
    pub(crate) fn of_one(failure: Failure) -> Self {
        let mut report = Self::new(vec![failure.target.clone()], None);
        let op = report.op_mut(failure.case.call.op());
        (op.cases, op.tallies[0].failed) = (1, 1);
        report.failures.push(failure);
        report
    }

    pub(crate) fn op_mut(&mut self, op: &'static str) -> &mut OpReport {
        let position = self.ops.iter().position(|it| it.op == op).unwrap_or_else(|| {
            let tallies = vec![Tally::default(); self.targets.len()];
            self.ops.push(OpReport { op, cases: 0, classes: BTreeMap::new(), tallies });
            self.ops.len() - 1
        });
        &mut self.ops[position]
    }

    /// Only so many are shown in full, and those should not all be one op's.
    pub(crate) fn put_unlike_failures_first(&mut self) {
        let all = std::mem::take(&mut self.failures);
        let mut repeats = Vec::new();
        for failure in all {
            let is_repeat = self.failures.iter().any(|it| it.is_like(&failure));
            if is_repeat { &mut repeats } else { &mut self.failures }.push(failure);
        }
        self.failures.extend(repeats);
    }

    fn judged(&self) -> u64 {
        self.ops
            .iter()
            .flat_map(|op| &op.tallies)
            .map(|it| it.passed + it.failed + it.excused)
            .sum()
    }
}

impl OpReport {
    pub(crate) fn count_case<'a>(&mut self, classes: impl Iterator<Item = &'a Class>) {
        self.cases += 1;
        for class in classes {
            match self.classes.get_mut(&**class) {
                Some(count) => *count += 1,
                None => drop(self.classes.insert(class.to_string(), 1)),
            }
        }
    }
}

impl Tally {
    pub(crate) fn count(&mut self, outcome: &Outcome, is_excused: bool) {
        *match outcome {
            Outcome::Passed => &mut self.passed,
            Outcome::Unsupported | Outcome::Declined(_) | Outcome::Unimplemented => {
                &mut self.unsupported
            }
            Outcome::Failed(..) if is_excused => &mut self.excused,
            Outcome::Failed(..) => &mut self.failed,
        } += 1;
    }
}

//! Shrinking a failure to a case from which no simpler one fails in the same way.
//!
//! The op lists the cases that are one step simpler, boldest step first. The first that fails in the
//! same way replaces the case, and the search starts again from there, until none does or time is up.
//! "The same way" means the same symptom and wording, and a valid input stays valid, so that the search
//! cannot drift to another bug. For a slow target, the search goes on from the step that last worked,
//! since those before it have just failed to.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use jagcheck_types::{Error, Limits};

use crate::engine::config::Check;
use crate::engine::judge::Judge;
use crate::engine::outcome::{Evidence, Outcome};
use crate::engine::under_test::UnderTest;
use crate::model::answer::Value;
use crate::model::capabilities::Cost;
use crate::model::case::Case;
use crate::model::finding::Symptom;
use crate::op::simplify::simpler_cases;
use crate::op::truth::Truth;
use crate::report::failure::Failure;
use crate::targets::target::Exit;

/// Past this, the smallest case so far is reported.
const SHRINK_TIME: Duration = Duration::from_secs(20);
/// The same, where steps cost a target a restart.
const SHRINK_TIME_WITH_RESTARTS: Duration = Duration::from_secs(60);

/// Where a simpler case is tried.
#[derive(Clone, Copy, PartialEq)]
pub enum TrialProcess {
    /// Quick, but an earlier try may have left damage that makes this one fail.
    Same,
    Fresh,
}

/// Runs cases on a target to see whether they fail as a known failure does.
pub struct Trials<'a, 't> {
    pub judge: &'a mut Judge,
    pub target: &'a mut UnderTest<'t>,
    pub check: &'a Check,
    /// How much the target may have lost to restarts when the run ends.
    pub loss_limit: Duration,
}

/// When one search has to stop.
pub struct ShrinkBudget {
    until: Instant,
    loss_limit: Duration,
}

impl<'a, 't> Trials<'a, 't> {
    pub fn new(judge: &'a mut Judge, target: &'a mut UnderTest<'t>, check: &'a Check) -> Self {
        Self { judge, target, check, loss_limit: Duration::MAX }
    }

    /// A search gets half of what is left for restarts, so that later ones have some too.
    pub fn budget(&mut self, needs_restarts: bool) -> ShrinkBudget {
        let timing = self.target.timing();
        let share = self.loss_limit.saturating_sub(timing.lost) / 2;
        ShrinkBudget {
            until: Instant::now()
                + if needs_restarts { SHRINK_TIME_WITH_RESTARTS } else { SHRINK_TIME },
            loss_limit: timing.lost + share.max(2 * timing.quickest_start),
        }
    }

    pub fn has_time(&mut self, budget: &ShrinkBudget) -> bool {
        Instant::now() < budget.until
            && self.target.timing().lost <= budget.loss_limit
            && !self.target.is_out_of_time()
    }

    /// The target's failure on `case`, of whatever kind.
    pub fn failure_on(&mut self, case: &Case, truth: &Truth) -> Option<Failure> {
        match self.judge.judge(self.target, case, truth, None) {
            Outcome::Failed(finding, evidence) => {
                Some(self.target.failure(case.clone(), finding, *evidence, truth))
            }
            _ => None,
        }
    }

    /// The target's failure to end well, put down to its last case.
    pub fn failure_at_exit(&mut self, last: &Case, truth: &Truth) -> Option<Failure> {
        let Exit::Bad(finding) = self.target.finish() else { return None };
        Some(self.target.failure(last.clone(), finding, Evidence::default(), truth))
    }

    pub fn is_excused(&self, case: &Case, truth: &Truth, symptom: Symptom) -> bool {
        let mut entries = self.check.expected_failures.iter();
        entries.any(|entry| entry.covers(case.call.op(), &truth.classes, symptom))
    }

    pub fn shrink(&mut self, failure: Failure, process: TrialProcess) -> Failure {
        let budget = self.budget(process == TrialProcess::Fresh || failure.symptom.is_breakdown());
        // With a short timeout a slow answer can pass for a hang, so a second attempt has the full one.
        self.target.has_short_timeout =
            process == TrialProcess::Same || failure.symptom != Symptom::Timeout;
        let mut smallest: Option<Failure> = None;
        self.simplify(failure.case.clone(), failure.symptom, &budget, |trials, case, truth| {
            if process == TrialProcess::Fresh {
                trials.target.refresh();
            }
            let last = smallest.as_ref().unwrap_or(&failure);
            let found = trials.failure_on(case, truth).filter(|found| found.is_like(last));
            found.map(|found| smallest = Some(found)).is_some()
        });
        smallest.unwrap_or(failure)
    }

    /// Takes the first simpler case for which `fails` holds, again and again. Returns the last.
    pub fn simplify(
        &mut self,
        mut case: Case,
        symptom: Symptom,
        budget: &ShrinkBudget,
        mut fails: impl FnMut(&mut Self, &Case, &Truth) -> bool,
    ) -> Case {
        let bounds = ShrinkLimits::of(&case, &self.check.limits);
        // Two steps can undo each other, such as numbering all the inputs and numbering one alone.
        let (hasher, mut taken) = (RandomState::new(), HashSet::new());
        // Where each step is slow, those that have just failed wait for their turn.
        let (takes_turns, mut turn) = (self.target.capabilities.cost == Cost::Slow, 0);
        'steps: loop {
            let mut candidates: Vec<_> = simpler_cases(&case).into_iter().enumerate().collect();
            let first = if takes_turns { turn.min(candidates.len()) } else { 0 };
            candidates.rotate_left(first);
            for (number, candidate) in candidates {
                if !self.has_time(budget) {
                    break;
                }
                let Some(truth) = bounds.truth_of(&candidate) else { continue };
                let hash = || hasher.hash_one(candidate.to_string());
                if !self.is_excused(&candidate, &truth, symptom)
                    && fails(self, &candidate, &truth)
                    && taken.insert(hash())
                {
                    (case, turn) = (candidate, number);
                    continue 'steps;
                }
            }
            return case;
        }
    }
}

/// What a simpler case must keep of the one that failed.
pub struct ShrinkLimits {
    limits: Limits,
    /// A simpler input can have a far larger answer, such as a huge row count with its cut gone.
    modest: Limits,
    is_past_limits: bool,
    /// A crash on invalid input is another bug than one on valid input, and a lesser one.
    is_valid: bool,
}

impl ShrinkLimits {
    pub fn of(case: &Case, limits: &Limits) -> Self {
        let truth = Truth::of(case, limits);
        let bytes = truth.result().map_or(0, Value::bytes);
        let mut modest = *limits;
        modest.output_bytes = limits.output_bytes.min((1 << 20) + 2 * bytes);
        let (is_past_limits, is_valid) = (truth.is_past_limits(), truth.refusal.is_none());
        Self { limits: *limits, modest, is_past_limits, is_valid }
    }

    /// `None` if the case is out of bounds.
    pub fn truth_of(&self, case: &Case) -> Option<Truth> {
        let truth = Truth::of(case, &self.modest);
        match &truth.refusal {
            Some(_) if self.is_valid => None,
            Some(Error::OutputLimit { bytes, .. })
                if *bytes <= self.limits.output_bytes as u128 =>
            {
                None
            }
            _ if truth.is_past_limits() => {
                self.is_past_limits.then(|| Truth::of(case, &self.limits))
            }
            _ => Some(truth),
        }
    }
}

#[cfg(test)]
mod tests {
    use jagcheck_types::{AnyTensor, Result};

    use super::*;
    use crate::model::call::Call;
    use crate::model::case::Setup;
    use crate::op::generate::source::Source;
    use crate::op::interface::Op;
    use crate::targets::kernel::Kernel;

    /// Its input is a number, which shrinks by halves and by ones. It refuses 13.
    struct Echo;

    impl Op for Echo {
        type Input = i64;
        type Answer = AnyTensor;

        fn name(&self) -> &str {
            "echo"
        }

        fn generate(&self, source: &mut Source) -> i64 {
            source.below(100) as i64
        }

        fn reference(&self, &value: &i64, _: &Limits) -> Result<AnyTensor> {
            let refusal = Error::OutOfRange { argument: "it", value, requirement: "not 13" };
            if value == 13 { Err(refusal) } else { Ok(vec![value].into()) }
        }

        fn simpler(&self, &number: &i64) -> Vec<i64> {
            [number / 2, number - 1].into_iter().filter(|&it| (0..number).contains(&it)).collect()
        }
    }

    fn shrunk(start: i64, kernel: fn(i64) -> Vec<i64>) -> i64 {
        let (check, mut judge) = (Check::default(), Judge::default());
        let mut kernel = Kernel::new("faulty", Echo, |&number, _| Ok(kernel(number).into()));
        let mut target = UnderTest::new(&mut kernel, &check);
        let mut trials = Trials::new(&mut judge, &mut target, &check);
        let case = Case::new((), Call::new(Echo, start), Setup::default());
        let failure = trials.failure_on(&case, &Truth::of(&case, &check.limits)).unwrap();
        *trials.shrink(failure, TrialProcess::Same).case.call.args().unwrap()
    }

    #[test]
    fn it_ends_at_the_least_input_that_fails() {
        assert_eq!(shrunk(1000, |number| vec![number.min(64)]), 65);
    }

    #[test]
    fn it_does_not_drift_to_another_symptom() {
        assert_eq!(shrunk(1000, |number| if number > 40 { vec![0] } else { Vec::new() }), 41);
    }

    #[test]
    fn a_valid_input_stays_valid() {
        assert_eq!(shrunk(26, |number| vec![number.min(12)]), 14);
    }
}

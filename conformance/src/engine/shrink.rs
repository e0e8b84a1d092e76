//! Shrinking a failure to a case from which no simpler one fails in the same way.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use jagcheck_types::{Error, Limits};

use crate::engine::judge::Judge;
use crate::engine::outcome::{Outcome, Seen};
use crate::engine::settings::Check;
use crate::engine::under_test::UnderTest;
use crate::model::answer::Answer;
use crate::model::case::Case;
use crate::model::finding::Symptom;
use crate::report::failure::Failure;
use crate::spec::simplify::simpler_cases;
use crate::spec::truth::Truth;
use crate::targets::target::Exit;

/// Past this, the smallest case so far is reported.
const PATIENCE: Duration = Duration::from_secs(20);
/// The same, where steps cost a target a restart.
const PATIENCE_WITH_RESTARTS: Duration = Duration::from_secs(60);

/// Where a simpler case is tried.
#[derive(Clone, Copy, PartialEq)]
pub enum Process {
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
pub struct Patience {
    until: Instant,
    loss_limit: Duration,
}

impl<'a, 't> Trials<'a, 't> {
    pub fn new(judge: &'a mut Judge, target: &'a mut UnderTest<'t>, check: &'a Check) -> Self {
        Self { judge, target, check, loss_limit: Duration::MAX }
    }

    /// A search gets half of what is left for restarts, so that later ones have some too.
    pub fn patience(&mut self, needs_restarts: bool) -> Patience {
        let timing = self.target.timing();
        let share = self.loss_limit.saturating_sub(timing.lost) / 2;
        Patience {
            until: Instant::now() + if needs_restarts { PATIENCE_WITH_RESTARTS } else { PATIENCE },
            loss_limit: timing.lost + share.max(2 * timing.quickest_start),
        }
    }

    pub fn has_time(&mut self, patience: &Patience) -> bool {
        Instant::now() < patience.until
            && self.target.timing().lost <= patience.loss_limit
            && !self.target.is_out_of_time()
    }

    /// The target's failure on `case`, of whatever kind.
    pub fn failure_on(&mut self, case: &Case, truth: &Truth) -> Option<Failure> {
        match self.judge.judge(self.target, case, truth, None) {
            Outcome::Failed(finding, seen) => {
                Some(self.target.failure(case.clone(), finding, *seen, truth))
            }
            _ => None,
        }
    }

    /// The target's failure to end well, put down to its last case.
    pub fn failure_at_exit(&mut self, last: &Case, truth: &Truth) -> Option<Failure> {
        let Exit::Bad(finding) = self.target.finish() else { return None };
        Some(self.target.failure(last.clone(), finding, Seen::default(), truth))
    }

    pub fn is_excused(&self, case: &Case, truth: &Truth, symptom: Symptom) -> bool {
        let mut entries = self.check.expected_failures.iter();
        entries.any(|entry| entry.covers(case.call.op(), &truth.classes, symptom))
    }

    pub fn shrink(&mut self, failure: Failure, process: Process) -> Failure {
        let patience = self.patience(process == Process::Fresh || failure.symptom.is_breakdown());
        // Haste can take a slow answer for a hang, so it is only for a first attempt.
        self.target.is_hurried = process == Process::Same || failure.symptom != Symptom::Timeout;
        let mut smallest: Option<Failure> = None;
        self.simplify(failure.case.clone(), failure.symptom, &patience, |trials, case, truth| {
            if process == Process::Fresh {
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
        patience: &Patience,
        mut fails: impl FnMut(&mut Self, &Case, &Truth) -> bool,
    ) -> Case {
        let bounds = Bounds::of(&case, &self.check.limits);
        // Two steps can undo each other, such as numbering all the inputs and numbering one alone.
        let (hasher, mut taken) = (RandomState::new(), HashSet::new());
        // An examination takes many slow calls, so steps that have just failed wait for their turn.
        let (takes_turns, mut turn) = (case.call.0.profile().examines, 0);
        'steps: loop {
            let mut candidates: Vec<_> = simpler_cases(&case).into_iter().enumerate().collect();
            let first = if takes_turns { turn.min(candidates.len()) } else { 0 };
            candidates.rotate_left(first);
            for (number, candidate) in candidates {
                if !self.has_time(patience) {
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
pub struct Bounds {
    limits: Limits,
    /// A simpler input can have a far larger answer, such as a huge row count with its cut gone.
    modest: Limits,
    is_past_limits: bool,
    /// A crash on invalid input is another bug than one on valid input, and a lesser one.
    is_valid: bool,
}

impl Bounds {
    pub fn of(case: &Case, limits: &Limits) -> Self {
        let truth = Truth::of(case, limits);
        let bytes = if let Answer::Ok(value) = &truth.reference { value.bytes() } else { 0 };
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

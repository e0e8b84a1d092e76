//! Deciding which failures are worth investigating, and entering each in the report.
//!
//! A failure that an earlier one explains is usually only counted. The first few of each kind are
//! shrunk all the same, since a second bug can hide behind the first one's classes. A crash or a hang
//! costs a restart for each step, so those are shrunk only while the budget for restarts lasts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::engine::cases::CaseQueue;
use crate::engine::config::Check;
use crate::engine::judge::Judge;
use crate::engine::outcome::Evidence;
use crate::engine::reproduce::Investigation;
use crate::engine::shrink::Trials;
use crate::engine::target_run::TargetRun;
use crate::engine::under_test::CaseAt;
use crate::engine::watchdog::Watch;
use crate::op::truth::Truth;
use crate::report::failure::{Failure, Repeats};
use crate::targets::target::Exit;

/// One bug can fail most cases. Past this many of one symptom, the rest are only counted.
const MAX_SHRUNK_PER_SYMPTOM: u64 = 6;

/// Shrinking a known failure again seldom shows a second bug, so a slow target is soon spared it.
const MAX_RESHRINKING: Duration = Duration::from_secs(20);

/// Past this many groups, a failure that fits none is reported as it is.
const MAX_SHRUNK_GROUPS: usize = 100;

/// The part of a run that deals with one target's failures.
pub struct Triage<'a, 't> {
    pub check: &'a Check,
    pub judge: &'a mut Judge,
    pub watch: &'a Watch,
    pub target: &'a mut TargetRun<'t>,
    pub case_at: CaseAt<'a>,
    /// Stored cases are reported as they are.
    pub may_shrink: bool,
}

impl Triage<'_, '_> {
    pub fn report(&mut self, failure: Failure) {
        if self.may_shrink { self.shrink_and_group(failure) } else { self.confirm_and_add(failure) }
    }

    /// For a generated case.
    fn shrink_and_group(&mut self, mut failure: Failure) {
        let is_known = self.watch.builder().report.failures.iter().any(|it| it.explains(&failure));
        if !self.is_worth_shrinking(&failure, is_known) {
            return self.watch.builder().group(failure, false);
        }
        let (op, recurs) = (failure.case.call.op(), self.watch.builder().recurs(&failure));
        if (recurs || failure.symptom.is_breakdown()) && self.target.is_out_of_restarts() {
            self.target.record().restarts.abandon(op);
            failure.repeats = if recurs { Repeats::NotAlways } else { Repeats::Untried };
            return self.watch.builder().group(failure, false);
        }
        let start = Instant::now();
        let failure = self.investigate(failure);
        if is_known {
            self.target.record().reshrinking += start.elapsed();
        }
        if !failure.needs_history() {
            let classes = failure.unusual_classes().cloned().collect();
            self.target.record().restarts.note(op, classes, failure.symptom, false);
        }
        self.watch.builder().group(failure, true);
    }

    /// For a stored case. Each confirmation costs a restart, so one does for its like.
    fn confirm_and_add(&mut self, mut failure: Failure) {
        let is_confirmed = |it: &Failure| it.repeats == Repeats::Alone && it.is_like(&failure);
        if self.target.under_test.is_isolated()
            && !self.target.is_out_of_restarts()
            && !self.watch.builder().report.failures.iter().any(is_confirmed)
        {
            failure = self.investigate(failure);
        }
        self.watch.builder().add(failure);
    }

    /// Lets the process of the report's target number `index` end, and looks into a bad ending.
    pub fn await_exit(&mut self, index: usize, queue: &Arc<CaseQueue>) {
        let Some(failure) = self.failure_at_exit() else { return };
        let ticket = queue.take();
        ticket.wait_for_earlier_ones();
        // Each job's process is likely to end in the same way.
        if std::mem::replace(&mut self.target.record().has_exited_badly, true) {
            return;
        }
        let failure = self.investigate(failure);
        let (op, mut builder) = (failure.case.call.op(), self.watch.builder());
        let classes = Truth::of(&failure.case, &self.check.limits).classes;
        let is_excused =
            self.target.excuse(self.check, op, &classes, failure.symptom, &mut builder.report);
        // Its case was counted as passed.
        let tally = &mut builder.report.op_mut(op).tallies[index];
        tally.passed = tally.passed.saturating_sub(1);
        if is_excused {
            tally.excused += 1;
            builder.release_pending();
        } else {
            tally.failed += 1;
            builder.add(failure);
        }
    }

    /// A bad ending, put down for now to the last case.
    fn failure_at_exit(&mut self) -> Option<Failure> {
        let under_test = &mut self.target.under_test;
        let (name, wait) = (under_test.name().to_owned(), under_test.exit_wait());
        let (exit, last) = (under_test.finish(), under_test.history.last(1, self.case_at).pop());
        self.target.record().has_exited_after_a_case |= last.is_some();
        match (exit, last) {
            (Exit::Clean, _) => {}
            (Exit::Bad(finding), Some(last)) => {
                let truth = Truth::of(&last, &self.check.limits);
                return Some(self.target.under_test.failure(
                    last,
                    finding,
                    Evidence::default(),
                    &truth,
                ));
            }
            (Exit::Bad(finding), None) => {
                let error =
                    format!("{name} got no case, and {}\n{}", finding.detail, finding.stderr);
                self.target.record().bad_idle_exit = Some(error);
            }
            (Exit::Killed, _) => {
                let warning = format!(
                    "{name} was killed {wait:.0?} after the end of its input, so its exit status is not known"
                );
                let warnings = &mut self.watch.builder().report.warnings;
                warnings.extend((!warnings.contains(&warning)).then_some(warning));
            }
        }
        None
    }

    fn is_worth_shrinking(&self, failure: &Failure, is_known: bool) -> bool {
        let groups = &self.watch.builder().report.failures;
        let seen: u64 = groups.iter().filter(|it| it.is_like(failure)).map(|it| it.count).sum();
        let is_cheap =
            !failure.symptom.is_breakdown() && self.target.record().reshrinking < MAX_RESHRINKING;
        (seen < MAX_SHRUNK_PER_SYMPTOM && is_cheap)
            || (groups.len() < MAX_SHRUNK_GROUPS && !is_known)
    }

    fn investigate(&mut self, failure: Failure) -> Failure {
        let Self { check, judge, watch, target, case_at, may_shrink } = self;
        watch.builder().hold(failure.clone());
        let is_known =
            |it: &Failure| watch.builder().report.failures.iter().any(|group| group.explains(it));
        let (loss_limit, passed) =
            (target.loss_limit(), target.last_passed(failure.case.call.op()));
        let investigation = Investigation {
            trials: Trials { loss_limit, ..Trials::new(judge, &mut target.under_test, check) },
            case_at: *case_at,
            is_known: &is_known,
            is_recurring: *may_shrink && watch.builder().recurs(&failure),
            passed: passed.map(case_at),
            may_shrink: *may_shrink,
        };
        investigation.run(failure)
    }
}

//! A run in progress: it gives each case to each target, and has failures looked into.

use std::io::{Write, stderr};
use std::sync::Arc;
use std::time::Instant;

use crate::engine::gaps;
use crate::engine::history::CaseAt;
use crate::engine::judge::Judge;
use crate::engine::outcome::Outcome;
use crate::engine::plan::Plan;
use crate::engine::settings::Check;
use crate::engine::target_run::TargetRun;
use crate::engine::triage::Triage;
use crate::engine::watchdog::{Presenter, Watch};
use crate::model::call::Call;
use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Setup};
use crate::model::classes::Classes;
use crate::model::error::HarnessError;
use crate::model::expected::ExpectedFailure;
use crate::report::failure::Failure;
use crate::report::ledger::Ledger;
use crate::report::summary::Report;
use crate::spec::entry::Entry;
use crate::spec::huge::Huge;
use crate::spec::truth::Truth;
use crate::targets::target::Target;

/// Follows a run.
pub struct Observer {
    /// Often told what share of the run is done.
    pub progress: Box<dyn FnMut(f64)>,
    /// Shows the report if the process has to end before the run does.
    pub on_abort: Presenter,
}

impl Default for Observer {
    fn default() -> Self {
        // Straight to the descriptor, since a test runner's capture would be lost with the process.
        let print = |report: &Report| drop(write!(stderr(), "{report}"));
        Self { progress: Box::new(|_| {}), on_abort: Box::new(print) }
    }
}

pub struct Run<'a> {
    check: &'a Check,
    /// The ops that were asked for.
    entries: Vec<Arc<Entry>>,
    targets: Vec<TargetRun<'a>>,
    judge: Judge,
    watch: Arc<Watch>,
    progress: Box<dyn FnMut(f64)>,
    started: Instant,
    is_generated: bool,
}

impl<'a> Run<'a> {
    /// A run of stored cases has no `seed`.
    pub fn new(
        check: &'a Check,
        targets: &'a mut [&mut dyn Target],
        seed: Option<u64>,
        Observer { progress, on_abort }: Observer,
    ) -> Result<Self, HarnessError> {
        if !(0.0..=1.0).contains(&check.min_judged) {
            return Err(HarnessError::Malformed("min_judged must be from 0 to 1".into()));
        }
        let registry = check.registry_with(targets)?;
        let entries = check.entries(&registry)?;
        let mut report = Report::new(targets.iter().map(|it| it.name().into()).collect(), seed);
        let targets = targets
            .iter_mut()
            .map(|it| TargetRun::new(*it, check, &registry, &mut report.warnings));
        let targets = targets.collect::<Result<_, _>>()?;
        for entry in &check.expected_failures {
            let complaints = entry.classes.iter().filter_map(|it| registry.complaint_about(it));
            report.warnings.extend(
                complaints.map(|it| format!("an expected failure of {} has {it}", entry.op)),
            );
        }
        let watch = Watch::new(
            check.timeout,
            Ledger::new(report, check.outputs.clone(), registry.names().collect()),
            on_abort,
        );
        let (judge, started) = (Judge::under(watch.clone()), Instant::now());
        Ok(Self {
            check,
            entries,
            targets,
            judge,
            watch,
            progress,
            started,
            is_generated: seed.is_some(),
        })
    }

    /// Runs generated cases. Ops take turns, so that a run that is out of time has tried each.
    pub fn explore(mut self) -> Report {
        let (check, capabilities) = (self.check, self.common_capabilities());
        let entries = self.entries.clone();
        let entries = entries.iter().filter(|entry| self.wants(entry.name));
        let plans: Vec<_> = entries.map(|entry| Plan::new(entry, check, &capabilities)).collect();
        let (ops, cases) = (plans.len() as u64, check.cases_per_op());
        let draw = |position: u64| plans[(position % ops) as usize].case(position / ops);
        // Saved cases run first, but have the last positions, so that they move no other.
        let saved = check.embedding.as_ref().map_or(&[][..], |it| &it.saved);
        let saved_at = |position| saved.get(usize::try_from(u64::MAX - position).ok()?).cloned();
        let case_at = &|position| saved_at(position).unwrap_or_else(|| draw(position).0);
        for (case, position) in saved.iter().zip((0..=u64::MAX).rev()) {
            if !self.must_stop() {
                // It may now fail for another reason, which needs less of it.
                self.judge_and_shrink((case, &Truth::of(case, &check.limits)), position, case_at);
            }
        }

        let numbers = check.shard.numbers().take_while(|&number| number < cases && ops > 0);
        for position in numbers.flat_map(|number| number * ops..(number + 1) * ops) {
            let time_used =
                check.time.map_or(0.0, |it| self.started.elapsed().div_duration_f64(it));
            if time_used >= 1.0 || self.must_stop() {
                break;
            }
            (self.progress)(time_used.max((position / ops) as f64 / cases as f64));
            if self.wants(plans[(position % ops) as usize].entry.name) {
                let (case, truth) = draw(position);
                self.judge_and_shrink((&case, &truth), position, case_at);
            }
        }
        if check.huge && check.shard.numbers().next() == Some(0) {
            plans.iter().filter_map(|plan| plan.entry.op.huge()).for_each(|huge| self.huge(huge));
        }
        self.finish(Some(&capabilities), case_at)
    }

    /// Runs stored cases, and reports each failure as it is.
    pub fn replay(mut self, cases: &[Case]) -> Report {
        let case_at = &|position| cases[position as usize].clone();
        for (case, position) in cases.iter().zip(0..) {
            if !self.entries.iter().any(|entry| entry.name == case.call.op()) {
                continue;
            }
            let truth = Truth::of(case, &self.check.limits);
            for (target, failure) in self.judge_all(case, &truth, position) {
                self.triage(target, case_at).confirm_and_add(failure);
            }
        }
        self.finish(None, case_at)
    }

    fn judge_and_shrink(&mut self, (case, truth): (&Case, &Truth), position: u64, case_at: CaseAt) {
        for (target, failure) in self.judge_all(case, truth, position) {
            self.triage(target, case_at).shrink_and_group(failure);
        }
    }

    /// What to draw cases within. If the targets differ, each skips what it does not take.
    fn common_capabilities(&self) -> Capabilities {
        let mut all = self.targets.iter().map(|it| it.under_test.capabilities.of_inputs());
        let common = all.next().filter(|first| all.all(|other| other == *first));
        common.unwrap_or_else(|| Capabilities::everything(self.check.limits))
    }

    /// Whether to draw cases of `op`. A run with no targets counts their classes.
    fn wants(&self, op: &str) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|it| it.wants(op))
    }

    fn must_stop(&mut self) -> bool {
        let has_work = self.entries.iter().any(|entry| self.wants(entry.name));
        let is_lost = |it: &mut TargetRun| it.under_test.loss().is_some();
        !has_work
            || self.has_failed_fast()
            || self.targets.iter().any(|it| it.under_test.target.is_halted())
            || (!self.targets.is_empty() && self.targets.iter_mut().all(is_lost))
    }

    fn has_failed_fast(&self) -> bool {
        self.check.fail_fast && !self.watch.ledger().report.failures.is_empty()
    }

    fn huge(&mut self, huge: Huge<Call>) {
        let huge =
            &huge.map(|call| Case::new(format!("{}/huge", call.op()), call, Setup::default()));
        let (op, mut is_judged) = (huge.input.call.op(), false);
        for (position, target) in self.targets.iter_mut().enumerate() {
            let Some(outcome) = target.judge_huge(&mut self.judge, huge) else { continue };
            let mut ledger = self.watch.ledger();
            ledger.report.op_mut(op).tallies[position].count(&outcome, false);
            is_judged |= outcome.is_judged();
            if let Outcome::Failed(finding, _) = outcome {
                ledger.add(Failure::unshrunk(
                    &target.under_test.identity,
                    huge.input.clone(),
                    finding,
                ));
            }
        }
        let classes = Classes(["valid".into(), "cells>2^31".into()].into());
        self.watch.ledger().report.count_case(op, &classes, is_judged);
    }

    /// Counts the outcome on each target, and returns the failures that nothing excuses.
    fn judge_all(&mut self, case: &Case, truth: &Truth, position: u64) -> Vec<(usize, Failure)> {
        let judge = |target: &mut TargetRun| target.judge(&mut self.judge, case, truth, position);
        let outcomes: Vec<_> = self.targets.iter_mut().map(judge).collect();
        let (op, mut failures) = (case.call.op(), Vec::new());
        let report = &mut self.watch.ledger().report;
        report.count_case(op, &truth.classes, outcomes.iter().any(Outcome::is_judged));
        for ((index, target), outcome) in self.targets.iter_mut().enumerate().zip(outcomes) {
            let is_excused = matches!(&outcome, Outcome::Failed(finding, _)
                if target.excuse(self.check, op, &truth.classes, finding.symptom, report));
            let op = report.op_mut(op);
            op.tallies[index].count(&outcome, is_excused);
            if let (Outcome::Failed(finding, seen), false) = (outcome, is_excused) {
                let failure = target.under_test.failure(case.clone(), finding, *seen, truth);
                failures.push((index, Failure { found_after: op.cases, ..failure }));
            }
        }
        failures
    }

    fn triage<'s>(&'s mut self, target: usize, case_at: CaseAt<'s>) -> Triage<'s, 'a> {
        let Self { check, judge, watch, targets, is_generated, .. } = self;
        Triage {
            check,
            judge,
            watch,
            target: &mut targets[target],
            case_at,
            may_shrink: *is_generated,
        }
    }

    /// Generated cases were drawn within `drawn_within`.
    fn finish(mut self, drawn_within: Option<&Capabilities>, case_at: CaseAt) -> Report {
        let has_failed_fast = self.has_failed_fast();
        (0..self.targets.len()).for_each(|index| self.triage(index, case_at).see_out(index));
        let mut ledger = self.watch.ledger();
        let report = &mut ledger.report;
        // A generated case of an op that nothing has was only a way to find that out.
        let is_had = |op| self.targets.iter().any(|it| it.under_test.capabilities.has_op(op));
        report.ops.retain(|it| !self.is_generated || self.targets.is_empty() || is_had(it.op));
        let is_stale = |entry: &&ExpectedFailure| {
            !report.excused.iter().any(|it| it.entry == **entry)
                && report.ops.iter().any(|it| it.op == entry.op)
        };
        report.stale_expectations =
            self.check.expected_failures.iter().filter(is_stale).cloned().collect();
        for target in &mut self.targets {
            target.conclude(&self.entries, report);
        }
        if !has_failed_fast {
            gaps::report(self.check, &self.entries, &self.targets, drawn_within, report);
        }
        drop(ledger);
        self.watch.close()
    }
}

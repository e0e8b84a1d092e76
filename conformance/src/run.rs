//! A run in progress: it counts outcomes, and groups failures that have one cause.

mod standing;

use std::time::Instant;

use self::standing::Standing;
use crate::classes::Classes;
use crate::huge::Huge;
use crate::judge::{Judge, Outcome, Truth};
use crate::minimize::minimize;
use crate::op::Entry;
use crate::watchdog::Watch;
use crate::{Capabilities, Case, Check, Failure, HarnessError, Report, Target};

/// One bug can fail most cases. Past this many of one symptom, the rest are only counted.
const MAX_SHRUNK_PER_SYMPTOM: u64 = 6;

pub struct Run<'a> {
    check: &'a Check,
    /// The ops that were asked for.
    entries: Vec<&'static Entry>,
    targets: Vec<Standing<'a>>,
    judge: Judge,
    report: Report,
    started: Instant,
    /// Whether each expected failure has excused one.
    has_excused: Vec<bool>,
}

impl<'a> Run<'a> {
    pub fn new(
        check: &'a Check,
        entries: Vec<&'static Entry>,
        targets: &'a mut [&mut dyn Target],
        seed: Option<u64>,
    ) -> Result<Self, HarnessError> {
        let names = targets.iter().map(|target| target.name().into()).collect();
        let targets = targets.iter_mut().map(|target| Standing::new(*target, check.timeout));
        Ok(Self {
            targets: targets.collect::<Result<_, _>>()?,
            judge: Judge::under(Watch::new(check.timeout, check.outputs.clone())),
            report: Report::new(names, seed),
            started: Instant::now(),
            has_excused: vec![false; check.expected_failures.len()],
            check,
            entries,
        })
    }

    /// What to draw cases within. If the targets differ, each skips what it does not take.
    pub fn common_capabilities(&self) -> Capabilities {
        let mut all = self.targets.iter().map(|it| &it.defendant.capabilities);
        let common = all.next().filter(|&first| all.all(|other| other == first));
        common.cloned().unwrap_or_else(|| Capabilities::everything(self.check.limits))
    }

    /// Whether to draw cases of `op`. A run with no targets counts their classes.
    pub fn wants(&self, op: &str) -> bool {
        self.targets.is_empty()
            || self.targets.iter().any(|it| it.defendant.capabilities.has_op(op))
    }

    pub fn has_failed(&self) -> bool {
        !self.report.failures.is_empty()
    }

    /// Whether no target is left to answer any case.
    pub fn is_over(&mut self) -> bool {
        let has_work = self.entries.iter().any(|entry| self.wants(entry.name));
        !has_work
            || (!self.targets.is_empty() && self.targets.iter_mut().all(|it| it.loss().is_some()))
    }

    pub fn replay(&mut self, case: &Case) {
        let failures = self.judge_all(case, &Truth::of(case, &self.check.limits));
        self.report.failures.extend(failures.into_iter().map(|(_, failure)| failure));
    }

    pub fn explore(&mut self, case: &Case, truth: &Truth) {
        for (target, failure) in self.judge_all(case, truth) {
            self.group(target, failure);
        }
    }

    pub fn huge(&mut self, huge: &Huge) {
        let op = self.report.op_mut(huge.case.call.op());
        op.count_case(["valid".into(), "cells>2^31".into()].iter());
        for (position, target) in self.targets.iter_mut().enumerate() {
            let Some(outcome) = target.judge_huge(&mut self.judge, huge) else { continue };
            self.report.op_mut(huge.case.call.op()).tallies[position].count(&outcome, false);
            if let Outcome::Failed(finding, _) = outcome {
                let name = target.defendant.name();
                self.report.failures.push(Failure::unshrunk(name, huge.case.clone(), finding));
            }
        }
    }

    /// Counts the outcome on each target, and returns the failures that nothing excuses.
    fn judge_all(&mut self, case: &Case, truth: &Truth) -> Vec<(usize, Failure)> {
        let op = self.report.op_mut(case.call.op());
        op.count_case(truth.classes.0.iter());
        let mut failures = Vec::new();
        for (position, target) in self.targets.iter_mut().enumerate() {
            let outcome = target.judge(&mut self.judge, case, truth);
            let mut is_excused = false;
            for (entry, has_excused) in
                self.check.expected_failures.iter().zip(&mut self.has_excused)
            {
                if let Outcome::Failed(finding, _) = &outcome
                    && entry.covers(op.op, &truth.classes)
                {
                    (is_excused, *has_excused) = (true, true);
                    target.setbacks.note(op.op, entry.classes.clone(), finding.symptom);
                }
            }
            op.tallies[position].count(&outcome, is_excused);
            if let (Outcome::Failed(finding, actual), false) = (outcome, is_excused) {
                let failure =
                    Failure::new(target.defendant.name(), case.clone(), finding, actual, truth);
                failures.push((position, Failure { found_after: op.cases, ..failure }));
            }
        }
        failures
    }

    fn group(&mut self, target: usize, mut failure: Failure) {
        let (groups, target) = (&mut self.report.failures, &mut self.targets[target]);
        let seen: u64 = groups.iter().filter(|it| it.is_like(&failure)).map(|it| it.count).sum();
        let is_explained = groups.iter().any(|it| it.explains(&failure));
        let is_cheap = seen < MAX_SHRUNK_PER_SYMPTOM && !failure.symptom.is_breakdown();
        if is_cheap || (!is_explained && groups.len() < 100) {
            let (op, expected) = (failure.case.call.op(), &self.check.expected_failures);
            let is_excused = |classes: &Classes| expected.iter().any(|it| it.covers(op, classes));
            let (judge, limits) = (&mut self.judge, &self.check.limits);
            failure = minimize(judge, &mut target.defendant, failure, limits, is_excused);
            target.setbacks.note(op, failure.unusual_classes().cloned().collect(), failure.symptom);
        }
        if let Some(group) = groups.iter_mut().find(|it| it.explains(&failure)) {
            group.count += 1;
            return;
        }
        // It is simpler than these, so it stands for them.
        let replaced: Vec<_> = groups.extract_if(.., |it| failure.explains(it)).collect();
        failure.count += replaced.iter().map(|it| it.count).sum::<u64>();
        failure.found_after =
            replaced.iter().map(|it| it.found_after).fold(failure.found_after, u64::min);
        groups.push(failure);
    }

    pub fn finish(mut self) -> Report {
        let unused = self
            .check
            .expected_failures
            .iter()
            .zip(&self.has_excused)
            .filter(|(_, has_excused)| !**has_excused);
        let ran = |op: &str| self.report.ops.iter().any(|it| it.op == op);
        self.report.stale_expectations =
            unused.map(|(entry, _)| entry).filter(|it| ran(&it.op)).cloned().collect();
        let is_generated = self.report.seed.is_some();
        let mut ops = std::mem::take(&mut self.report.ops);
        // A generated case of an op that nothing has was only a way to find that out.
        ops.retain(|it| !is_generated || self.wants(it.op));
        self.report.ops = ops;
        for target in &mut self.targets {
            target.conclude(&self.entries, &mut self.report);
        }
        self.report.ops.sort_by_key(|it| crate::ops::names().position(|name| name == it.op));
        if is_generated {
            self.report.put_unlike_failures_first();
        }
        self.report.seconds = self.started.elapsed().as_secs_f64();
        self.report.saved(&self.check.outputs)
    }
}

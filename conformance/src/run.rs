//! A run in progress: it counts outcomes, and groups failures that have one cause.

use std::time::Instant;

use crate::huge::Huge;
use crate::judge::{Judge, Outcome, Truth};
use crate::minimize::minimize;
use crate::watchdog::Watch;
use crate::{Case, Check, Failure, Report, Target};

/// One bug can fail most cases. Past this many of one symptom, the rest are only counted.
const MAX_SHRUNK_PER_SYMPTOM: u64 = 6;

pub struct Run<'a, 't> {
    check: &'a Check,
    targets: &'a mut [&'t mut dyn Target],
    judge: Judge,
    report: Report,
    started: Instant,
    /// Whether each expected failure has excused one.
    has_excused: Vec<bool>,
}

impl<'a, 't> Run<'a, 't> {
    pub fn new(check: &'a Check, targets: &'a mut [&'t mut dyn Target], seed: Option<u64>) -> Self {
        Self {
            judge: Judge::under(Watch::new(check.timeout, check.outputs.clone())),
            report: Report::new(targets.iter().map(|target| target.name().into()).collect(), seed),
            started: Instant::now(),
            has_excused: vec![false; check.expected_failures.len()],
            check,
            targets,
        }
    }

    pub fn has_failed(&self) -> bool {
        !self.report.failures.is_empty()
    }

    pub fn replay(&mut self, case: &Case) {
        let failures = self.judge_all(case);
        self.report.failures.extend(failures.into_iter().map(|(_, failure)| failure));
    }

    pub fn explore(&mut self, case: &Case) {
        for (target, failure) in self.judge_all(case) {
            self.group(target, failure);
        }
    }

    pub fn huge(&mut self, huge: &Huge) {
        let op = self.report.op_mut(huge.case.call.op());
        op.count_case(["valid".into(), "cells>2^31".into()].iter());
        // The reference would take minutes, and the closed form stands in for it.
        for (position, target) in
            self.targets.iter_mut().enumerate().filter(|(_, it)| !it.is_reference())
        {
            let outcome = huge.judge(&mut self.judge, *target);
            self.report.op_mut(huge.case.call.op()).tallies[position].count(&outcome, false);
            if let Outcome::Failed(finding, _) = outcome {
                self.report.failures.push(Failure::unshrunk(
                    target.name(),
                    huge.case.clone(),
                    finding,
                ));
            }
        }
    }

    /// Counts the outcome on each target, and returns the failures that nothing excuses.
    fn judge_all(&mut self, case: &Case) -> Vec<(usize, Failure)> {
        let truth = Truth::of(case, &self.check.limits);
        let op = self.report.op_mut(case.call.op());
        op.count_case(truth.classes.0.iter());
        let mut failures = Vec::new();
        for (position, target) in self.targets.iter_mut().enumerate() {
            let outcome = self.judge.judge(*target, case, &truth);
            let mut is_excused = false;
            for (entry, has_excused) in
                self.check.expected_failures.iter().zip(&mut self.has_excused)
            {
                if matches!(outcome, Outcome::Failed(..)) && entry.covers(op.op, &truth.classes) {
                    (is_excused, *has_excused) = (true, true);
                }
            }
            op.tallies[position].count(&outcome, is_excused);
            if let (Outcome::Failed(finding, actual), false) = (outcome, is_excused) {
                let failure = Failure::new(target.name(), case.clone(), finding, actual, &truth);
                failures.push((position, Failure { found_after: op.cases, ..failure }));
            }
        }
        failures
    }

    fn group(&mut self, target: usize, mut failure: Failure) {
        let groups = &mut self.report.failures;
        let seen: u64 = groups.iter().filter(|it| it.is_like(&failure)).map(|it| it.count).sum();
        let is_explained = groups.iter().any(|it| it.explains(&failure));
        if seen < MAX_SHRUNK_PER_SYMPTOM || (!is_explained && groups.len() < 100) {
            let (op, expected) = (failure.case.call.op(), &self.check.expected_failures);
            let is_excused = |classes: &_| expected.iter().any(|entry| entry.covers(op, classes));
            failure = minimize(
                &mut self.judge,
                self.targets[target],
                failure,
                &self.check.limits,
                is_excused,
            );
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
            .zip(self.has_excused)
            .filter(|(_, has_excused)| !has_excused);
        let ran = |op: &str| self.report.ops.iter().any(|it| it.op == op);
        self.report.stale_expectations =
            unused.map(|(entry, _)| entry).filter(|it| ran(&it.op)).cloned().collect();
        self.report.ops.sort_by_key(|it| crate::ops::names().position(|name| name == it.op));
        self.report.seconds = self.started.elapsed().as_secs_f64();
        self.report.saved(&self.check.outputs)
    }
}

//! One job of a run: it takes the next case, gives it to its own targets, and has failures looked into.

use std::sync::Arc;
use std::time::Instant;

use crate::engine::agenda::{Agenda, Item};
use crate::engine::guide::{Guide, Step};
use crate::engine::judge::Judge;
use crate::engine::outcome::Outcome;
use crate::engine::settings::Check;
use crate::engine::target_run::TargetRun;
use crate::engine::triage::Triage;
use crate::engine::turns::{Turn, Turns};
use crate::engine::watchdog::Watch;
use crate::model::call::Call;
use crate::model::case::{Case, Setup};
use crate::model::classes::Classes;
use crate::report::failure::Failure;
use crate::spec::entry::Entry;
use crate::spec::huge::Huge;

/// What the jobs of a run have in common.
#[derive(Clone)]
pub struct Common<'a> {
    pub check: &'a Check,
    /// The ops that were asked for.
    pub entries: Vec<Arc<Entry>>,
    pub watch: Arc<Watch>,
    pub turns: Arc<Turns>,
    pub started: Instant,
    /// Stored cases are all run, and reported as they are.
    pub is_generated: bool,
}

pub struct Job<'a> {
    pub common: Common<'a>,
    pub targets: Vec<TargetRun<'a>>,
    judge: Judge,
}

impl<'a> Job<'a> {
    pub fn new(common: Common<'a>, targets: Vec<TargetRun<'a>>) -> Self {
        Self { judge: Judge::under(common.watch.clone()), common, targets }
    }

    /// Takes cases until none is left for any job.
    pub fn work(&mut self, agenda: &Agenda, guide: &mut dyn Guide) {
        let Common { check, started, is_generated, .. } = self.common;
        let time = check.time.filter(|_| is_generated);
        loop {
            let time_used = time.map_or(0.0, |it| started.elapsed().div_duration_f64(it));
            if time_used >= 1.0 || (is_generated && self.must_stop()) {
                return;
            }
            let turn = self.common.turns.take();
            let Some(item) = agenda.item(turn.number) else { return };
            match guide.step(time_used.max(agenda.share_before(item)), item.number) {
                Step::Run if !is_generated || self.wants(item.op) => {
                    self.take_case(agenda, item, Some(&turn), guide)
                }
                Step::Run | Step::Skip => {}
                Step::Stop => return,
            }
        }
    }

    /// A saved case is shrunk too. It may now fail for another reason, which needs less of it.
    pub fn try_saved(&mut self, agenda: &Agenda, guide: &mut dyn Guide) {
        for item in agenda.saved() {
            if !self.must_stop() {
                self.take_case(agenda, item, None, guide);
            }
        }
    }

    /// Counts the outcome on each target, and looks into the failures that nothing excuses.
    fn take_case(
        &mut self,
        agenda: &Agenda,
        item: Item,
        turn: Option<&Turn>,
        guide: &mut dyn Guide,
    ) {
        let (case, truth) = &agenda.case(item.position);
        // A saved case has no turn, and is run whatever it costs.
        if turn.is_some() && !guide.affords(case) {
            return;
        }
        let judge = |it: &mut TargetRun| it.judge(&mut self.judge, case, truth, item.position);
        let outcomes: Vec<_> = self.targets.iter_mut().map(judge).collect();
        outcomes.iter().for_each(|outcome| guide.record(case, outcome));
        if outcomes.iter().any(|it| matches!(it, Outcome::Failed(..))) {
            turn.into_iter().for_each(Turn::wait_for_earlier_ones);
            if self.common.is_generated && self.has_failed_fast() {
                return;
            }
        }
        let (check, mut ledger, mut failures) =
            (self.common.check, self.common.watch.ledger(), vec![]);
        let report = &mut ledger.report;
        report.count_case(item.op, &truth.classes, outcomes.iter().any(Outcome::is_judged));
        for ((index, target), outcome) in self.targets.iter_mut().enumerate().zip(outcomes) {
            let is_excused = matches!(&outcome, Outcome::Failed(finding, _)
                if target.excuse(check, item.op, &truth.classes, finding.symptom, report));
            report.op_mut(item.op).tallies[index].count(&outcome, is_excused);
            if let (Outcome::Failed(finding, seen), false) = (outcome, is_excused) {
                failures.push((index, finding, seen));
            }
        }
        drop(ledger);
        for (index, finding, seen) in failures {
            let failure =
                self.targets[index].under_test.failure(case.clone(), finding, *seen, truth);
            let failure = Failure { found_after: item.count, ..failure };
            self.triage(index, agenda, |triage| triage.report(failure));
        }
    }

    pub fn try_huge(&mut self, huge: Huge<Call>) {
        let huge =
            &huge.map(|call| Case::new(format!("{}/huge", call.op()), call, Setup::default()));
        let (op, mut is_judged) = (huge.input.call.op(), false);
        for (position, target) in self.targets.iter_mut().enumerate() {
            let Some(outcome) = target.judge_huge(&mut self.judge, huge) else { continue };
            let mut ledger = self.common.watch.ledger();
            ledger.report.op_mut(op).tallies[position].count(&outcome, false);
            is_judged |= outcome.is_judged();
            if let Outcome::Failed(finding, _) = outcome {
                let identity = &target.under_test.identity;
                ledger.add(Failure::unshrunk(identity, huge.input.clone(), finding));
            }
        }
        let classes = Classes(["valid".into(), "cells>2^31".into()].into());
        self.common.watch.ledger().report.count_case(op, &classes, is_judged);
    }

    /// Lets the targets' processes end, and adds what only this job knows of them to the report.
    pub fn finish(&mut self, agenda: &Agenda) {
        let turns = self.common.turns.clone();
        for index in 0..self.targets.len() {
            self.triage(index, agenda, |triage| triage.see_out(index, &turns));
            self.targets[index].hand_in(&mut self.common.watch.ledger().report);
        }
    }

    /// Whether to draw cases of `op`. A run with no targets counts their classes.
    pub fn wants(&self, op: &str) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|it| it.wants(op))
    }

    pub fn has_failed_fast(&self) -> bool {
        self.common.check.fail_fast && !self.common.watch.ledger().report.failures.is_empty()
    }

    fn must_stop(&mut self) -> bool {
        let has_work = self.common.entries.iter().any(|entry| self.wants(entry.name));
        let is_lost = |it: &mut TargetRun| it.under_test.loss().is_some();
        !has_work
            || self.has_failed_fast()
            || self.targets.iter().any(|it| it.under_test.target.is_halted())
            || (!self.targets.is_empty() && self.targets.iter_mut().all(is_lost))
    }

    fn triage(&mut self, target: usize, agenda: &Agenda, work: impl FnOnce(&mut Triage)) {
        let Common { check, watch, is_generated, .. } = &self.common;
        work(&mut Triage {
            check,
            judge: &mut self.judge,
            watch,
            target: &mut self.targets[target],
            case_at: &|position| agenda.case(position).0,
            may_shrink: *is_generated,
        });
    }
}

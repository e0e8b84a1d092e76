//! One job of a run: it takes the next case, gives it to its own targets, and has failures looked into.

use std::sync::Arc;
use std::time::Instant;

use crate::engine::cases::{CaseList, CaseQueue, CaseRef, Ticket};
use crate::engine::config::Check;
use crate::engine::judge::Judge;
use crate::engine::outcome::{Guide, Outcome, Step};
use crate::engine::target_run::TargetRun;
use crate::engine::triage::Triage;
use crate::engine::watchdog::Watch;
use crate::model::call::Call;
use crate::model::case::{Case, Setup};
use crate::model::classes::Classes;
use crate::op::entry::Entry;
use crate::op::huge::Huge;
use crate::report::failure::Failure;

/// What the jobs of a run have in common.
#[derive(Clone)]
pub struct Common<'a> {
    pub check: &'a Check,
    /// The ops that were asked for.
    pub entries: Vec<Arc<Entry>>,
    pub watch: Arc<Watch>,
    pub queue: Arc<CaseQueue>,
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
    pub fn work(&mut self, case_list: &CaseList, guide: &mut dyn Guide) {
        let Common { check, started, is_generated, .. } = self.common;
        let time = check.time.filter(|_| is_generated);
        let mut last = None;
        loop {
            let time_used = time.map_or(0.0, |it| started.elapsed().div_duration_f64(it));
            if time_used >= 1.0 || (is_generated && self.must_stop()) {
                return;
            }
            let ticket = self.common.queue.take();
            let next = case_list.item(ticket.number);
            last = next.or(last);
            let up_to = next.map_or(check.cases_per_op().saturating_sub(1), |it| it.number);
            while let Some((number, near)) = guide.claim(up_to).zip(last) {
                let item = CaseRef { position: number, number, ..near };
                self.take_case(case_list, item, Some(&ticket), guide);
                if self.must_stop() {
                    return;
                }
            }
            let Some(item) = next else { return };
            match guide.step(time_used.max(case_list.share_before(item)), item.number) {
                Step::Run if !is_generated || self.wants(item.op) => {
                    self.take_case(case_list, item, Some(&ticket), guide)
                }
                Step::Run | Step::Skip => {}
                Step::Stop => return,
            }
        }
    }

    /// A saved case is shrunk too. It may now fail for another reason, which needs less of it.
    pub fn try_saved(&mut self, case_list: &CaseList, guide: &mut dyn Guide) {
        for item in case_list.saved() {
            if !self.must_stop() {
                self.take_case(case_list, item, None, guide);
            }
        }
    }

    /// Counts the outcome on each target, and looks into the failures that nothing excuses.
    fn take_case(
        &mut self,
        case_list: &CaseList,
        item: CaseRef,
        ticket: Option<&Ticket>,
        guide: &mut dyn Guide,
    ) {
        let (case, truth) = &case_list.case(item.position);
        // A saved case has no ticket, and is run whatever it costs.
        if ticket.is_some() && !guide.affords(case) {
            return;
        }
        let judge = |it: &mut TargetRun| it.judge(&mut self.judge, case, truth, item.position);
        let outcomes: Vec<_> = self.targets.iter_mut().map(judge).collect();
        outcomes.iter().for_each(|outcome| guide.record(case, outcome));
        if outcomes.iter().any(|it| matches!(it, Outcome::Failed(..))) {
            ticket.into_iter().for_each(Ticket::wait_for_earlier_ones);
            if self.common.is_generated && self.has_failed_fast() {
                return;
            }
        }
        let (check, mut builder, mut failures) =
            (self.common.check, self.common.watch.builder(), vec![]);
        let report = &mut builder.report;
        report.count_case(item.op, &truth.classes, outcomes.iter().any(Outcome::is_judged));
        for ((index, target), outcome) in self.targets.iter_mut().enumerate().zip(outcomes) {
            let is_excused = matches!(&outcome, Outcome::Failed(finding, _)
                if target.excuse(check, item.op, &truth.classes, finding.symptom, report));
            report.op_mut(item.op).tallies[index].count(&outcome, is_excused);
            if let (Outcome::Failed(finding, evidence), false) = (outcome, is_excused) {
                failures.push((index, finding, evidence));
            }
        }
        drop(builder);
        for (index, finding, evidence) in failures {
            let failure =
                self.targets[index].under_test.failure(case.clone(), finding, *evidence, truth);
            let failure = Failure { found_after: item.count, ..failure };
            self.triage(index, case_list, |triage| triage.report(failure));
        }
    }

    pub fn try_huge(&mut self, huge: Huge<Call>) {
        let huge =
            &huge.map(|call| Case::new(format!("{}/huge", call.op()), call, Setup::default()));
        let (op, mut is_judged) = (huge.input.call.op(), false);
        for (position, target) in self.targets.iter_mut().enumerate() {
            let Some(outcome) = target.judge_huge(&mut self.judge, huge) else { continue };
            let mut builder = self.common.watch.builder();
            builder.report.op_mut(op).tallies[position].count(&outcome, false);
            is_judged |= outcome.is_judged();
            if let Outcome::Failed(finding, _) = outcome {
                let identity = &target.under_test.identity;
                builder.add(Failure::unshrunk(identity, huge.input.clone(), finding));
            }
        }
        let classes = Classes(["valid".into(), "cells>2^31".into()].into());
        self.common.watch.builder().report.count_case(op, &classes, is_judged);
    }

    /// Lets the targets' processes end, and adds what only this job knows of them to the report.
    pub fn finish(&mut self, case_list: &CaseList) {
        let queue = self.common.queue.clone();
        for index in 0..self.targets.len() {
            self.triage(index, case_list, |triage| triage.await_exit(index, &queue));
            self.targets[index].report_to(&mut self.common.watch.builder().report);
        }
    }

    /// Whether to draw cases of `op`. A run with no targets counts their classes.
    pub fn wants(&self, op: &str) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|it| it.wants(op))
    }

    pub fn has_failed_fast(&self) -> bool {
        self.common.check.fail_fast && !self.common.watch.builder().report.failures.is_empty()
    }

    fn must_stop(&mut self) -> bool {
        let has_work = self.common.entries.iter().any(|entry| self.wants(entry.name));
        let is_lost = |it: &mut TargetRun| it.under_test.loss().is_some();
        !has_work
            || self.has_failed_fast()
            || self.targets.iter_mut().any(|it| it.under_test.is_halted())
            || (!self.targets.is_empty() && self.targets.iter_mut().all(is_lost))
    }

    fn triage(&mut self, target: usize, case_list: &CaseList, work: impl FnOnce(&mut Triage)) {
        let Common { check, watch, is_generated, .. } = &self.common;
        work(&mut Triage {
            check,
            judge: &mut self.judge,
            watch,
            target: &mut self.targets[target],
            case_at: &|position| case_list.case(position).0,
            may_shrink: *is_generated,
        });
    }
}

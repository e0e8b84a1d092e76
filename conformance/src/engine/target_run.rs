//! What a run has learned about one target.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::engine::config::Check;
use crate::engine::judge::Judge;
use crate::engine::outcome::Outcome;
use crate::engine::restarts::Restarts;
use crate::engine::under_test::UnderTest;
use crate::memory::panics::lock;
use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Placement};
use crate::model::classes::Classes;
use crate::model::error::HarnessError;
use crate::model::finding::Symptom;
use crate::op::entry::Entry;
use crate::op::huge::Huge;
use crate::op::registry::Registry;
use crate::op::truth::Truth;
use crate::report::summary::{Omission, Report, Untested};
use crate::targets::target::Target;

/// A target in one job.
pub struct TargetRun<'a> {
    pub under_test: UnderTest<'a>,
    record: Arc<Mutex<TargetRecord>>,
}

/// What all the jobs have learned.
#[derive(Default)]
pub struct TargetRecord {
    pub restarts: Restarts,
    /// The time spent on shrinking failures that a reported one already explained.
    pub reshrinking: Duration,
    pub has_exited_badly: bool,
    pub has_exited_after_a_case: bool,
    /// How a process ended that got no case. With several jobs, that may be mere chance.
    pub bad_idle_exit: Option<String>,
    ops: HashMap<&'static str, OpRecord>,
    /// For each op, the first position at which the target left a case out, and its reason.
    declined: BTreeMap<&'static str, (u64, String)>,
    unimplemented: Vec<&'static str>,
    /// Why it could not be started again.
    losses: BTreeSet<String>,
    missed_huge: bool,
    /// See [`Case::left_out`].
    left_out: BTreeSet<&'static str>,
}

/// What another job needs to take up the same target.
pub struct SharedTargetState {
    name: String,
    offered: Capabilities,
    resolved: Capabilities,
    record: Arc<Mutex<TargetRecord>>,
}

#[derive(Clone, Copy, Default)]
struct OpRecord {
    offered: u64,
    /// Of those, the cases within its capabilities.
    admitted: u64,
    has_answered: bool,
    /// The position in the run of the last case that it got right.
    last_passed: Option<u64>,
}

impl<'a> TargetRun<'a> {
    pub fn new(
        target: &'a mut dyn Target,
        check: &Check,
        registry: &Registry,
        warnings: &mut Vec<String>,
    ) -> Result<Self, HarnessError> {
        let mut under_test = UnderTest::new(target, check);
        if under_test.is_reference {
            under_test.capabilities.ops = registry.names().map(Into::into).collect();
        }
        registry.validate(&under_test.capabilities)?;
        warnings.extend(under_test.process().into_iter().flat_map(|it| it.warnings()));
        for complaint in registry.resolve_without(&mut under_test.capabilities) {
            let name = under_test.name();
            warnings
                .push(format!("{name} asks to be without {complaint}, so that leaves nothing out"));
        }
        Ok(Self { under_test, record: Arc::default() })
    }

    pub fn shared(&self) -> SharedTargetState {
        let UnderTest { target, capabilities, .. } = &self.under_test;
        let (offered, resolved) = (target.capabilities(), capabilities.clone());
        SharedTargetState {
            name: target.name().into(),
            offered,
            resolved,
            record: self.record.clone(),
        }
    }

    /// It must be given back before the target is called, and is never held while the report is locked.
    pub fn record(&self) -> MutexGuard<'_, TargetRecord> {
        lock(&self.record)
    }

    pub fn wants(&self, op: &str) -> bool {
        self.under_test.capabilities.has_op(op) && !self.record().restarts.is_abandoned(op)
    }

    pub fn judge(
        &mut self,
        judge: &mut Judge,
        case: &Case,
        truth: &Truth,
        position: u64,
    ) -> Outcome {
        let (op, under_test) = (case.call.op(), &mut self.under_test);
        let mut record = lock(&self.record);
        record.ops.entry(op).or_default().offered += 1;
        record.left_out.extend(&case.left_out);
        if record.restarts.skips(op, &truth.classes) {
            record.ops.entry(op).or_default().admitted += 1;
            return Outcome::NotAsked;
        }
        under_test.has_short_timeout = record.restarts.expects_hang(op, &truth.classes);
        drop(record);
        let started = Instant::now();
        let outcome = judge.judge(under_test, case, truth, Some(position));
        let TargetRecord { restarts, ops, declined, unimplemented, .. } = &mut *lock(&self.record);
        let record = ops.entry(op).or_default();
        record.admitted += u64::from(!matches!(outcome, Outcome::NotAsked));
        record.has_answered |= outcome.is_judged();
        match &outcome {
            Outcome::Passed(_) => record.last_passed = Some(position),
            Outcome::Failed(finding, _) if finding.symptom.is_breakdown() => {
                let cost = started.elapsed() + under_test.timing().quickest_start;
                restarts.charge(op, &truth.classes, cost);
            }
            Outcome::Declined(reason) if declined.get(op).is_none_or(|it| position < it.0) => {
                declined.insert(op, (position, reason.clone()));
            }
            // One that has answered the op cannot take back that it has it.
            Outcome::Unimplemented if !record.has_answered => {
                under_test.capabilities.ops.retain(|name| name != op);
                unimplemented.push(op);
            }
            _ => {}
        }
        outcome
    }

    /// `None` for the reference, which would take minutes. The closed form stands in for it.
    pub fn judge_huge(&mut self, judge: &mut Judge, huge: &Huge<Case>) -> Option<Outcome> {
        let under_test = &mut self.under_test;
        // As text, the answer would be many gigabytes.
        let is_taken = !under_test.is_isolated()
            && !under_test.is_out_of_time()
            && under_test.capabilities.has_op(huge.input.call.op())
            && huge.input.call.0.is_within(&under_test.capabilities, None)
            && under_test.capabilities.without.is_empty();
        lock(&self.record).missed_huge |= !is_taken;
        let mut run = |under_test| {
            let answer = judge.runner.run(under_test, &huge.input, (Placement::Allocated, 0))?;
            huge.verify(&answer).map_err(|finding| Outcome::failed(finding, None))
        };
        (!under_test.is_reference).then(|| match is_taken {
            true => run(under_test).err().unwrap_or(Outcome::Passed(Vec::new())),
            false => Outcome::NotAsked,
        })
    }

    /// Whether a failure is an expected one, in which case the report counts it.
    pub fn excuse(
        &mut self,
        check: &Check,
        op: &'static str,
        classes: &Classes,
        symptom: Symptom,
        report: &mut Report,
    ) -> bool {
        let mut is_excused = false;
        for entry in check.expected_failures.iter().filter(|it| it.covers(op, classes, symptom)) {
            is_excused = true;
            report.count_excused(entry, symptom, 1);
            self.record().restarts.note(op, entry.classes.clone(), symptom, true);
        }
        is_excused
    }

    pub fn offered(&self, op: &str) -> u64 {
        self.of_op(op).offered
    }

    pub fn admitted(&self, op: &str) -> u64 {
        self.of_op(op).admitted
    }

    pub fn last_passed(&self, op: &str) -> Option<u64> {
        self.of_op(op).last_passed
    }

    /// Whether it says that it has `op`.
    ///
    /// A target in Rust need not list its ops. An `Implementation` then has those that it is asked
    /// and implements. Any other has those that it answers, or that the check names.
    pub fn claims(&self, op: &str, is_named: bool) -> bool {
        let (capabilities, record) = (&self.under_test.capabilities, self.of_op(op));
        let lacks_an_op = !self.record().unimplemented.is_empty();
        let is_shown = match lacks_an_op {
            true => record.admitted > 0,
            false => {
                self.under_test.is_isolated()
                    || capabilities.vouches_for_ops
                    || capabilities.ops != Capabilities::default().ops
            }
        };
        capabilities.has_op(op) && (is_named || is_shown || record.has_answered)
    }

    /// How much it may have lost to restarts when the run ends.
    pub fn loss_limit(&mut self) -> Duration {
        lock(&self.record).restarts.limit(self.under_test.timing(), self.under_test.timeout)
    }

    pub fn is_out_of_restarts(&mut self) -> bool {
        self.under_test.timing().lost >= self.loss_limit()
    }

    /// Adds to the report what only this job knows of the target, and learns what the others do.
    pub fn report_to(&mut self, report: &mut Report) {
        let (name, mut record) = (self.under_test.name().to_owned(), lock(&self.record));
        record.losses.extend(self.under_test.loss());
        self.under_test.capabilities.ops.retain(|op| !record.unimplemented.contains(&&**op));
        let stderr = self.under_test.process().map(|it| it.take_stderr());
        if let Some(text) = stderr.filter(|it| !it.trim().is_empty()) {
            // The first job reports last, so its text is the one that stays.
            report.stderr.insert(name.clone(), text);
        }
        if self.under_test.scrutiny.cells() > 0 {
            report.scrutiny.entry(name).or_default().add(self.under_test.scrutiny);
        }
    }

    /// Adds what is left to say of this target to the report, once every job has reported. `what`
    /// is already known to be untested.
    pub fn conclude(&self, what: Vec<String>, unsuited: &[Arc<Entry>], report: &mut Report) {
        let mut what: Vec<_> = what.into_iter().map(Omission::from).collect();
        let record @ TargetRecord { restarts, declined, losses, missed_huge, .. } = &*self.record();
        report
            .errors
            .extend(record.bad_idle_exit.clone().filter(|_| !record.has_exited_after_a_case));
        if !record.left_out.is_empty() {
            let left_out = Vec::from_iter(record.left_out.iter().copied()).join(", ");
            what.push(format!("{left_out}, which only check() in Python gives a kernel").into());
        }
        what.extend(
            self.under_test.capabilities.without_data(unsuited).into_iter().map(Omission::from),
        );
        what.extend(restarts.untested());
        what.extend(missed_huge.then(|| String::from("answers of more than 2^31 cells").into()));
        for (op, (_, reason)) in declined.iter().filter(|(_, it)| !losses.contains(&it.1)) {
            let topic = format!("cases of {op} that it declined");
            what.push(Omission { topic, count: None, example: Some(reason.clone()) });
        }
        report.errors.extend(losses.iter().map(|loss| format!("Not started again: {loss}")));
        if !what.is_empty() {
            report.untested.push(Untested::new(self.under_test.name(), what));
        }
    }

    fn of_op(&self, op: &str) -> OpRecord {
        self.record().ops.get(op).copied().unwrap_or_default()
    }
}

impl SharedTargetState {
    pub fn adopt<'a>(
        &self,
        target: &'a mut dyn Target,
        check: &Check,
    ) -> Result<TargetRun<'a>, HarnessError> {
        if target.name() != self.name || target.capabilities() != self.offered {
            let (own, first) = (target.name(), &self.name);
            return Err(HarnessError::Malformed(format!(
                "{own:?} must have the name and the capabilities of the first job's {first:?}"
            )));
        }
        let mut under_test = UnderTest::new(target, check);
        under_test.capabilities = self.resolved.clone();
        Ok(TargetRun { under_test, record: self.record.clone() })
    }
}

//! What a run has learned about one target.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::engine::judge::Judge;
use crate::engine::outcome::Outcome;
use crate::engine::restarts::Restarts;
use crate::engine::settings::Check;
use crate::engine::under_test::UnderTest;
use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Placement};
use crate::model::classes::Classes;
use crate::model::error::HarnessError;
use crate::model::finding::Symptom;
use crate::report::summary::{Report, Untested};
use crate::spec::entry::Entry;
use crate::spec::huge::Huge;
use crate::spec::registry::Registry;
use crate::spec::truth::Truth;
use crate::targets::target::Target;

pub struct TargetRun<'a> {
    pub under_test: UnderTest<'a>,
    pub restarts: Restarts,
    /// The time spent on shrinking failures that a reported one already explained.
    pub reshrinking: Duration,
    ops: HashMap<&'static str, OpRecord>,
    /// For each op, the first reason that the target gave for leaving a case out.
    declined: BTreeMap<&'static str, String>,
    missed_huge: bool,
    has_disowned_an_op: bool,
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
        if under_test.target.is_reference() {
            under_test.capabilities.ops = registry.names().map(Into::into).collect();
        }
        registry.validate(&under_test.capabilities)?;
        warnings.extend(under_test.target.isolated().into_iter().flat_map(|it| it.warnings()));
        for complaint in registry.resolve_without(&mut under_test.capabilities) {
            let name = under_test.name();
            warnings
                .push(format!("{name} asks to be without {complaint}, so that leaves nothing out"));
        }
        let (restarts, reshrinking, ops, declined, missed_huge, has_disowned_an_op) =
            Default::default();
        Ok(Self {
            under_test,
            restarts,
            reshrinking,
            ops,
            declined,
            missed_huge,
            has_disowned_an_op,
        })
    }

    pub fn wants(&self, op: &str) -> bool {
        self.under_test.capabilities.has_op(op) && !self.restarts.is_abandoned(op)
    }

    pub fn judge(
        &mut self,
        judge: &mut Judge,
        case: &Case,
        truth: &Truth,
        position: u64,
    ) -> Outcome {
        let (op, under_test) = (case.call.op(), &mut self.under_test);
        let record = self.ops.entry(op).or_default();
        record.offered += 1;
        if self.restarts.skips(op, &truth.classes) {
            record.admitted += 1;
            return Outcome::NotAsked;
        }
        under_test.is_hurried = self.restarts.expects_hang(op, &truth.classes);
        let started = Instant::now();
        let outcome = judge.judge(under_test, case, truth, Some(position));
        record.admitted += u64::from(!matches!(outcome, Outcome::NotAsked));
        record.has_answered |= outcome.is_judged();
        match &outcome {
            Outcome::Passed => record.last_passed = Some(position),
            Outcome::Failed(finding, _) if finding.symptom.is_breakdown() => {
                let cost = started.elapsed() + under_test.timing().quickest_start;
                self.restarts.charge(op, &truth.classes, cost);
            }
            Outcome::Declined(reason) => {
                _ = self.declined.entry(op).or_insert_with(|| reason.clone())
            }
            // One that has answered the op cannot take back that it has it.
            Outcome::Unimplemented if !record.has_answered => {
                under_test.capabilities.ops.retain(|name| name != op);
                self.has_disowned_an_op = true;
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
        self.missed_huge |= !is_taken;
        let UnderTest { target, identity, .. } = under_test;
        (!target.is_reference()).then(|| match is_taken {
            true => {
                judge.runner.run(*target, identity, &huge.input, (Placement::Allocated, 0), |it| {
                    huge.verify(it)
                })
            }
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
            report.count_excused(entry, symptom);
            self.restarts.note(op, entry.classes.clone(), symptom, true);
        }
        is_excused
    }

    pub fn offered(&self, op: &str) -> u64 {
        self.record(op).offered
    }

    pub fn admitted(&self, op: &str) -> u64 {
        self.record(op).admitted
    }

    pub fn last_passed(&self, op: &str) -> Option<u64> {
        self.record(op).last_passed
    }

    /// Whether it says that it has `op`.
    ///
    /// A target in Rust need not list its ops. An `Implementation` then has those that it is asked
    /// and does not disown. Any other has those that it answers, or that the check names.
    pub fn claims(&self, op: &str, is_named: bool) -> bool {
        let (ops, record) = (&self.under_test.capabilities.ops, self.record(op));
        let is_shown = match self.has_disowned_an_op {
            true => record.admitted > 0,
            false => self.under_test.is_isolated() || *ops != Capabilities::default().ops,
        };
        self.under_test.capabilities.has_op(op) && (is_named || is_shown || record.has_answered)
    }

    /// How much it may have lost to restarts when the run ends.
    pub fn loss_limit(&mut self) -> Duration {
        self.restarts.limit(self.under_test.timing(), self.under_test.timeout)
    }

    pub fn is_out_of_restarts(&mut self) -> bool {
        self.under_test.timing().lost >= self.loss_limit()
    }

    /// Adds what is left to say of this target to the report.
    pub fn conclude(&mut self, asked: &[Arc<Entry>], report: &mut Report) {
        let (name, loss) = (self.under_test.name().to_owned(), self.under_test.loss());
        // A test in another language says what its own keywords leave out.
        let mut what = match self.under_test.identity.is_embedded {
            true => Vec::new(),
            false => self.under_test.capabilities.untested(asked),
        };
        what.extend(self.restarts.untested());
        what.extend(self.missed_huge.then(|| "answers of more than 2^31 cells".into()));
        let declined = self.declined.iter().filter(|(_, reason)| Some(*reason) != loss.as_ref());
        what.extend(
            declined.map(|(op, it)| format!("cases of {op} that it declined, first with {it:?}")),
        );
        report.errors.extend(loss.map(|loss| format!("Not started again: {loss}")));
        let stderr = self.under_test.target.isolated().map(|it| it.take_stderr());
        report
            .stderr
            .extend(stderr.filter(|it| !it.trim().is_empty()).map(|it| (name.clone(), it)));
        if self.under_test.scrutiny.cells() > 0 {
            report.scrutiny.insert(name.clone(), self.under_test.scrutiny);
        }
        if !what.is_empty() {
            report.untested.push(Untested { target: name, what });
        }
    }

    fn record(&self, op: &str) -> OpRecord {
        self.ops.get(op).copied().unwrap_or_default()
    }
}

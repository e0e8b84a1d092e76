//! What a run has learned about one target.

use std::time::{Duration, Instant};

use crate::huge::Huge;
use crate::judge::{Defendant, Judge, Outcome, Truth};
use crate::op::Entry;
use crate::setbacks::Setbacks;
use crate::{Backend, Case, HarnessError, Report, Target, Untested};

pub struct Standing<'a> {
    pub defendant: Defendant<'a>,
    pub setbacks: Setbacks,
    /// The first reason that the target gave for leaving a case out.
    declined: Option<String>,
    missed_huge: bool,
}

impl<'a> Standing<'a> {
    pub fn new(
        target: &'a mut dyn Target,
        timeout: Option<Duration>,
    ) -> Result<Self, HarnessError> {
        let defendant = Defendant::new(target, timeout);
        defendant.capabilities.validate()?;
        Ok(Self { defendant, setbacks: Setbacks::default(), declined: None, missed_huge: false })
    }

    pub fn judge(&mut self, judge: &mut Judge, case: &Case, truth: &Truth) -> Outcome {
        let (op, started) = (case.call.op(), Instant::now());
        if self.setbacks.skips(op, &truth.classes) {
            return Outcome::Unsupported;
        }
        self.defendant.is_hurried = self.setbacks.expects_hang(op, &truth.classes);
        let outcome = judge.judge(&mut self.defendant, case, truth);
        match &outcome {
            Outcome::Failed(finding, _) if finding.symptom.is_breakdown() => {
                self.setbacks.charge(op, &truth.classes, started.elapsed());
            }
            Outcome::Declined(reason) => drop(self.declined.get_or_insert_with(|| reason.clone())),
            Outcome::Unimplemented => self.defendant.capabilities.ops.retain(|name| name != op),
            _ => {}
        }
        outcome
    }

    /// `None` for the reference, which would take minutes. The closed form stands in for it.
    pub fn judge_huge(&mut self, judge: &mut Judge, huge: &Huge) -> Option<Outcome> {
        let Defendant { target, capabilities, .. } = &mut self.defendant;
        // As text, the answer would be many gigabytes.
        let is_taken = target.as_program().is_none()
            && capabilities.has_op(huge.case.call.op())
            && huge.case.call.0.is_within(capabilities, None)
            && capabilities.without.is_empty();
        self.missed_huge |= !is_taken;
        let is_judged = !target.is_reference();
        is_judged.then(|| if is_taken { huge.judge(judge, *target) } else { Outcome::Unsupported })
    }

    /// Why a program is no longer running, if it is not.
    pub fn loss(&mut self) -> Option<String> {
        self.defendant.target.as_program()?.loss().cloned()
    }

    /// Adds what is left to say of this target to the report.
    pub fn conclude(&mut self, asked: &[&'static Entry], report: &mut Report) {
        let name = self.defendant.name().to_owned();
        let mut what = self.defendant.capabilities.untested(asked);
        what.extend(self.setbacks.untested());
        what.extend(self.missed_huge.then(|| "answers of more than 2^31 cells".into()));
        let loss = self.loss();
        let declined = self.declined.take().filter(|reason| Some(reason) != loss.as_ref());
        // That jagcheck's own back ends do not all have every op shows in the table.
        let is_own =
            self.defendant.target.as_program().is_none() && Backend::NAMES.contains(&&*name);
        what.extend(
            declined
                .filter(|_| !is_own)
                .map(|it| format!("cases that it declined, first with {it:?}")),
        );
        if let Some(program) = self.defendant.target.as_program() {
            for failure in report.failures.iter_mut().filter(|it| it.target == name) {
                failure.flag = Some(program.flag().clone());
            }
            report.warnings.extend(
                program
                    .unknown_keys()
                    .map(|key| format!("{name} has a capability {key:?}, which means nothing")),
            );
        }
        report.errors.extend(loss.map(|loss| format!("Not started again: {loss}")));
        if !what.is_empty() {
            report.untested.push(Untested { target: name, what });
        }
    }
}

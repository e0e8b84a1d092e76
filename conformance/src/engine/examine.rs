//! Running a target for an op that examines it by itself.

use std::any::Any;

use crate::engine::outcome::{Outcome, Seen};
use crate::engine::runner::{NAN_POISON, Runner, SECOND_POISON, other_side};
use crate::engine::under_test::UnderTest;
use crate::model::answer::{Answer, Value};
use crate::model::case::Case;
use crate::model::examination::{Examinee, Stop, Terms, Traps};
use crate::model::finding::Symptom;

struct Examination<'a, 't> {
    runner: &'a mut Runner,
    under_test: &'a mut UnderTest<'t>,
    case: &'a Case,
    /// What came in place of an answer.
    outcome: Outcome,
}

/// Only the cases of the run itself are counted, and not those of a shrink.
pub fn examine(
    runner: &mut Runner,
    under_test: &mut UnderTest,
    case: &Case,
    is_counted: bool,
) -> Outcome {
    let capabilities = &under_test.capabilities;
    let terms = Terms { rules: capabilities.rules(), is_repeatable: capabilities.repeatable };
    let mut examination = Examination { runner, under_test, case, outcome: Outcome::NotAsked };
    match case.call.0.examine(terms, &mut examination) {
        Ok(results) => {
            for result in results.iter().filter(|_| is_counted) {
                under_test.scrutiny.count_result(result);
            }
            Outcome::Passed(results)
        }
        Err(Stop::NoAnswer) => examination.outcome,
        Err(Stop::Wrong(finding, evidence)) => {
            let actual = evidence.as_ref().map(|it| Answer::Ok(it.actual.clone().into()));
            Outcome::Failed(finding, Seen { actual, evidence, culprit: None }.into())
        }
    }
}

impl Examinee for Examination<'_, '_> {
    fn answer(&mut self, input: &dyn Any, traps: Traps) -> Result<Value, Stop> {
        let is_own = std::ptr::addr_eq(input, self.case.call.0.input());
        let call = if is_own { self.case.call.clone() } else { self.case.call.0.with(input) };
        let case = Case { call, ..self.case.clone() };
        let traps = match traps {
            Traps::Usual => (case.setup.placement, NAN_POISON),
            Traps::Other => (other_side(case.setup.placement), SECOND_POISON),
        };
        let (UnderTest { target, identity, .. }, mut value) = (&mut *self.under_test, None);
        self.outcome = self.runner.run(*target, identity, &case, traps, |answer| {
            let Answer::Ok(result) = answer else {
                return Err(Symptom::Refused.with("the input is valid"));
            };
            value = Some(result.clone());
            Ok(())
        });
        if let Outcome::Failed(finding, seen) = &mut self.outcome {
            seen.culprit = (!is_own).then_some(case.call);
            seen.actual.take_if(|_| finding.symptom != Symptom::Refused);
        }
        value.ok_or(Stop::NoAnswer)
    }
}

//! What is right for one case, and whether an answer is.

use std::sync::Arc;

use jagcheck_reference::arithmetic::Bounded;
use jagcheck_types::{Error, Limits, Rules};

use crate::model::answer::{Answer, Value};
use crate::model::call::Call;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::classes::Classes;
use crate::model::finding::{Finding, Symptom};
use crate::spec::compare::same;
use crate::spec::laws::UNSOUND;
use crate::spec::loose;
use crate::spec::ranges::{self, Ranges, Review};
use crate::spec::unknowns::InputNames;

/// What is known about a case before any target runs it.
pub struct Truth {
    pub expected: Answer,
    pub classes: Classes,
    /// The reference's answer as it gave it, which is what the laws are about.
    pub reference: Answer,
    pub refusal: Option<Error>,
    /// The reference refused only because of these limits.
    pub past: Option<Limits>,
    /// For a valid case of arithmetic.
    ranges: Option<Ranges>,
}

impl Truth {
    pub fn of(case: &Case, limits: &Limits) -> Self {
        let ranges = case.call.0.ranged().map(|input| Ranges::of(input, limits));
        let result = match &ranges {
            Some(Ok(ranges)) => Ok(ranges.usual().nearest().clone().into()),
            // Such an op runs its reference only when it examines a target.
            _ if case.call.0.profile().examines => Ok(Value::List(Vec::new())),
            _ => case.call.reference(limits),
        };
        // A stored answer that is out of range is compared exactly, as any stored answer is.
        let is_in_range = |it: &Ranges| case.expect.as_ref().is_none_or(|stored| it.allow(stored));
        let ranges = ranges.and_then(Result::ok).filter(is_in_range);
        let refusal = result.as_ref().err().cloned();
        let classes = Classes::of(case, refusal.as_ref());
        let is_past = matches!(
            refusal,
            Some(Error::OutputLimit { .. } | Error::RankLimit { .. } | Error::DepthLimit { .. })
        );
        let reference = Answer::from(result);
        let expected = case.expect.clone().unwrap_or_else(|| match reference.clone() {
            Answer::Ok(value) => {
                Answer::Ok(InputNames::of(&case.call.0.shapes()).name_unknowns(value))
            }
            // With two flaws in one input, either kind of error is right.
            Answer::Error { message, .. } if !case.call.0.profile().orders_errors => {
                Answer::Error { kind: None, message }
            }
            refusal => refusal,
        });
        Self { expected, classes, reference, refusal, past: is_past.then_some(*limits), ranges }
    }

    /// What each cell may hold under these rules, if the case is valid arithmetic.
    pub fn ranges(&self, call: &Call, rules: Rules) -> Option<Arc<Bounded>> {
        Some(self.ranges.as_ref()?.under(call.0.ranged()?, rules))
    }

    /// What there is to say of an answer with cells out of their range.
    pub fn review(&self, call: &Call, actual: &Answer, rules: Rules) -> Option<Review> {
        self.ranges.as_ref()?.review(call.0.ranged()?, actual, rules)
    }

    pub fn is_past_limits(&self) -> bool {
        self.past.is_some()
    }

    /// Judges a target's answer, with the freedom that its capabilities give it.
    pub fn judge(
        &self,
        call: &Call,
        actual: &Answer,
        capabilities: &Capabilities,
    ) -> Result<(), Finding> {
        let Answer::Ok(value) = actual else {
            return compare(call, &self.expected, actual, capabilities);
        };
        if let Some(ranges) = self.ranges(call, capabilities.rules()) {
            return ranges::judge(&ranges, value);
        }
        let result =
            match (&self.expected, loose::shapes(value).filter(|_| capabilities.loose_inference)) {
                (Answer::Ok(expected), Some(claims)) => {
                    let known = loose::shapes(expected).unwrap_or_default();
                    loose::follows(&InputNames::of(&call.0.shapes()), &known, &claims)
                }
                // No tensor comes of invalid input, so no claim about one is false.
                (_, Some(_)) => Ok(()),
                (_, None) => compare(call, &self.expected, actual, capabilities),
            };
        let is_valid = matches!(self.expected, Answer::Ok(_));
        result.map_err(|finding| unsoundness(call, value).filter(|_| is_valid).unwrap_or(finding))
    }

    /// The reference answers to the laws, and to a stored answer if the case has one.
    pub fn judge_reference(&self, case: &Case, capabilities: &Capabilities) -> Result<(), Finding> {
        if let Some(stored) = case.expect.as_ref().filter(|_| self.ranges.is_none()) {
            compare(&case.call, stored, &self.reference, capabilities)?;
        }
        let value = if let Answer::Ok(value) = &self.reference { Some(value) } else { None };
        let law = if self.is_past_limits() { Ok(()) } else { case.call.check_laws(value) };
        law.map_err(|law| Symptom::BrokenLaw.with(law))
    }
}

/// A false claim is far worse than one that only says more, or less, than the reference does.
fn unsoundness(call: &Call, value: &Value) -> Option<Finding> {
    loose::shapes(value)?;
    Some(Symptom::Unsound.with(call.check_laws(Some(value)).err()?.strip_prefix(UNSOUND)?))
}

fn compare(
    call: &Call,
    expected: &Answer,
    actual: &Answer,
    capabilities: &Capabilities,
) -> Result<(), Finding> {
    match (expected, actual) {
        (Answer::Ok(expected), Answer::Ok(actual)) => {
            call.0.compare(expected, actual, capabilities)
        }
        (Answer::Ok(_), _) => Err(Symptom::Refused.with("the input is valid")),
        (_, Answer::Ok(_)) => Err(Symptom::Accepted.with("the input is invalid")),
        (Answer::Error { kind: Some(expected), .. }, Answer::Error { kind: Some(actual), .. }) => {
            same(Symptom::WrongErrorKind, "the kind", expected, actual)
        }
        _ => Ok(()),
    }
}

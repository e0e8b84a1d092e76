//! What is right for one case, and whether an answer is.

use std::collections::BTreeMap;
use std::iter::zip;
use std::sync::OnceLock;

use jagcheck_types::{Dim, Error, Limits, Result, Shape};

use crate::model::answer::{Answer, Value};
use crate::model::call::Call;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::classes::Classes;
use crate::model::finding::{Finding, Symptom};
use crate::op::compare::{InputNames, same};
use crate::op::laws::UNSOUND;

/// What is known about a case before any target runs it.
pub struct Truth {
    pub classes: Classes,
    /// Why a target must refuse the input, if it must.
    pub refusal: Option<Error>,
    pub limits: Limits,
    /// For an input that is known to be valid, the reference runs only if a judge asks for it.
    answers: OnceLock<Answers>,
}

pub struct Answers {
    /// The reference's answer as it gave it, which is what the laws are about.
    pub reference: Answer,
    /// What a target must answer: what the case has stored, or else what the reference says.
    pub expected: Answer,
}

impl Answers {
    fn new(case: &Case, result: Result<Value>) -> Self {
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
        Self { reference, expected }
    }
}

impl Truth {
    pub fn of(case: &Case, limits: &Limits) -> Self {
        let result = (!case.call.0.is_known_valid()).then(|| case.call.reference(limits));
        let refusal = result.as_ref().and_then(|result| result.as_ref().err().cloned());
        let answers = result.map_or_else(OnceLock::new, |result| Answers::new(case, result).into());
        Self { classes: Classes::of(case, refusal.as_ref()), refusal, limits: *limits, answers }
    }

    pub fn answers(&self, case: &Case) -> &Answers {
        self.answers.get_or_init(|| Answers::new(case, case.call.reference(&self.limits)))
    }

    /// What a target must answer, if the reference has run.
    pub fn expected(&self) -> Option<&Answer> {
        Some(&self.answers.get()?.expected)
    }

    /// The reference's result, if it has run and has given one.
    pub fn result(&self) -> Option<&Value> {
        if let Answer::Ok(value) = &self.answers.get()?.reference { Some(value) } else { None }
    }

    /// Whether the reference refused only because of the limits.
    pub fn is_past_limits(&self) -> bool {
        use Error::{DepthLimit, OutputLimit, RankLimit};
        matches!(self.refusal, Some(OutputLimit { .. } | RankLimit { .. } | DepthLimit { .. }))
    }

    /// Compares a target's answer with the expected one, as freely as its capabilities allow.
    pub fn compare(
        &self,
        case: &Case,
        actual: &Answer,
        capabilities: &Capabilities,
    ) -> Result<(), Finding> {
        let (call, expected) = (&case.call, &self.answers(case).expected);
        let Answer::Ok(value) = actual else {
            return compare(call, expected, actual, capabilities);
        };
        let result = match (expected, shapes(value).filter(|_| capabilities.loose_inference)) {
            (Answer::Ok(expected), Some(claims)) => {
                let known = shapes(expected).unwrap_or_default();
                follows(&InputNames::of(&call.0.shapes()), &known, &claims)
            }
            // No tensor comes of invalid input, so no claim about one is false.
            (_, Some(_)) => Ok(()),
            (_, None) => compare(call, expected, actual, capabilities),
        };
        let is_valid = matches!(expected, Answer::Ok(_));
        result.map_err(|finding| unsoundness(call, value).filter(|_| is_valid).unwrap_or(finding))
    }

    /// The reference answers to the laws, and to a stored answer if the case has one.
    pub fn judge_reference(&self, case: &Case, capabilities: &Capabilities) -> Result<(), Finding> {
        let reference = &self.answers(case).reference;
        if let Some(stored) = &case.expect {
            compare(&case.call, stored, reference, capabilities)?;
        }
        let law = if self.is_past_limits() { Ok(()) } else { case.call.check_laws(self.result()) };
        law.map_err(|law| Symptom::BrokenLaw.with(law))
    }
}

/// A false claim is far worse than one that only says more, or less, than the reference does.
fn unsoundness(call: &Call, value: &Value) -> Option<Finding> {
    shapes(value)?;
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

/// The shapes of an answer, if that is what it holds.
pub fn shapes(value: &Value) -> Option<Vec<&Shape>> {
    match value {
        Value::Shape(shape) => Some(vec![shape]),
        Value::List(items) if !items.is_empty() => {
            items.iter().map(|it| if let Value::Shape(it) = it { Some(it) } else { None }).collect()
        }
        _ => None,
    }
}

/// Requires each size and each equality in `actual` to be one that `expected` has too.
pub fn follows(inputs: &InputNames, expected: &[&Shape], actual: &[&Shape]) -> Result<(), Finding> {
    same(Symptom::WrongForm, "the length", expected.len(), actual.len())?;
    let mut meanings = BTreeMap::new();
    for (item, (expected, actual)) in zip(expected, actual).enumerate() {
        let Some(claims) = actual.dims() else { continue };
        same(Symptom::WrongForm, "the rank", expected.rank(), actual.rank())?;
        let is_unfounded = |(known, claim): (&Dim, &Dim)| match claim {
            Dim::Unknown => false,
            Dim::Named(name) if !inputs.contains(name) => meanings
                .insert(name.clone(), known.clone())
                .is_some_and(|earlier| earlier != *known || earlier == Dim::Unknown),
            _ => claim != known,
        };
        if let Some(axis) = zip(expected.dims().unwrap_or_default(), claims).position(is_unfounded)
        {
            let detail = format!("shape {item} claims more of axis {axis} than the input implies");
            return Err(Symptom::WrongValue.with(detail));
        }
    }
    Ok(())
}

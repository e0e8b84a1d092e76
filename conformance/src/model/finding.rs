//! What can be wrong with an answer, and the failures that are known and accepted.

use std::fmt;

use serde::de::{Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};

use crate::model::classes::Classes;
use crate::model::escape::printable;

/// The class of a failure. Shrinking holds it fixed, so as not to drift to another bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Symptom {
    /// An element, split, byte or inferred size is wrong.
    WrongValue,
    /// A dtype, shape, length or kind of container is wrong.
    WrongForm,
    /// An inferred shape is false of some input that fits the arguments.
    Unsound,
    /// Valid input got an error.
    Refused,
    /// Invalid input got a result.
    Accepted,
    /// Invalid input got an error of another kind than the specified one.
    WrongErrorKind,
    /// A pool with its own random source returns samples at the wrong rate.
    WrongFrequency,
    /// A second run, with other poison and placement, gave another answer.
    Unrepeatable,
    /// A guard page or canary was touched.
    OutOfBounds,
    /// An input buffer was written to.
    InputChanged,
    /// The reference's answer breaks a law.
    BrokenLaw,
    /// The target panicked.
    Panic,
    /// The target raised a fatal signal, or its process ended.
    Crash,
    /// The target did not answer in time.
    Timeout,
    /// What the target printed is not an answer.
    Garbled,
    /// The target's process ended with a status other than 0, once its input was closed.
    BadExit,
    /// A cell depends on memory that nothing had written.
    Unwritten,
    /// A row's answer changes with the layout, or with the other rows.
    Inconsistent,
    /// The results are right, but a gradient is not.
    WrongGradient,
    /// Two programs of a Triton kernel, or two lanes of one, touch a cell in no set order.
    Race,
    /// An assumption, an assertion or a hint of a Triton kernel does not hold.
    FalsePromise,
    /// A Triton kernel uses the result of a division by 0, or of a shift past the width.
    UndefinedValue,
    /// A Triton kernel's arithmetic overflows on its way to an address.
    WrappedOffset,
    /// CUDA would refuse the grid of a Triton kernel.
    RefusedLaunch,
    /// A Triton kernel passed the simulator's bound on steps.
    Hang,
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = serde_json::to_value(self).map_err(|_| fmt::Error)?;
        f.pad(&name.as_str().unwrap_or_default().replace('_', " "))
    }
}

impl Symptom {
    /// A finding of this kind.
    pub fn with(self, detail: impl Into<String>) -> Finding {
        Finding { symptom: self, detail: detail.into(), stderr: String::new(), cause: None }
    }

    /// Whether it costs a program its process.
    pub(crate) fn is_breakdown(self) -> bool {
        matches!(self, Self::Crash | Self::Timeout | Self::Garbled)
    }
}

/// What went wrong on one case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of failure.
    pub symptom: Symptom,
    /// The first thing that is wrong.
    pub detail: String,
    /// What a program wrote to standard error, if it broke down; of a long text, both ends.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cause: Option<Cause>,
}

/// What a script or the shrinker must know of a finding, besides its symptom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The stray access lies before its buffer.
    AccessBeforeStart,
    /// The stray access is a write between the elements of a strided input.
    WriteToGap,
    /// The kernel ended its process in a way that can look like success.
    Exit,
    /// The reference had to break a tie, and the kernel may only have broken it another way.
    Tie,
}

impl Finding {
    #[doc(hidden)]
    #[must_use]
    pub fn caused_by(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// The same flaw, in the second answer to a case whose first was right.
    pub(crate) fn on_a_second_run(&self) -> Self {
        Symptom::Unrepeatable.with(format!("on a second run, {}", self.detail))
    }
}

/// Excuses the failures of one op on inputs that are in every one of some classes.
///
/// It is one line of an expected-failures file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with op, classes and reason")]
#[non_exhaustive]
pub struct ExpectedFailure {
    /// The name of the operation.
    pub op: String,
    /// Input classes, as a failure's report lists them. With none, every input is excused.
    pub classes: Vec<String>,
    /// The only symptoms that it excuses. With none, it excuses all.
    #[serde(default, deserialize_with = "symptoms", skip_serializing_if = "Vec::is_empty")]
    pub symptoms: Vec<Symptom>,
    /// For people.
    #[serde(default)]
    pub reason: String,
}

impl ExpectedFailure {
    /// Excuses `op` on inputs that are in all of `classes`.
    pub fn new(op: &str, classes: &[&str], reason: &str) -> Self {
        Self {
            op: op.into(),
            classes: classes.iter().map(|&it| it.into()).collect(),
            symptoms: Vec::new(),
            reason: reason.into(),
        }
    }

    pub(crate) fn covers(&self, op: &str, classes: &Classes, symptom: Symptom) -> bool {
        self.op == op
            && classes.has_all(&self.classes)
            && (self.symptoms.is_empty() || self.symptoms.contains(&symptom))
    }
}

/// Takes the spelling of the text report, "wrong value", or of the JSON one, "wrong_value".
fn symptoms<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Symptom>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    if names.is_empty() {
        return Err(D::Error::custom("symptoms is empty; leave it out to excuse every symptom"));
    }
    let symptom =
        |name: &String| Symptom::deserialize(printable(name).replace(' ', "_").into_deserializer());
    names.iter().map(symptom).collect()
}

impl fmt::Display for ExpectedFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {:?}", self.op.escape_debug(), self.classes)?;
        let symptoms: Vec<_> = self.symptoms.iter().map(Symptom::to_string).collect();
        if symptoms.is_empty() { Ok(()) } else { write!(f, " as {}", symptoms.join(" or ")) }
    }
}

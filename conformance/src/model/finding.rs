//! What can be wrong with an answer.

use std::fmt;

use serde::{Deserialize, Serialize};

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
        Finding { symptom: self, detail: detail.into(), stderr: String::new() }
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
}

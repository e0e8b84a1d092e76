//! One input to one operation, as a line of JSON.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::model::answer::Answer;
use crate::model::call::Call;

/// A call, how to run it, and perhaps its answer. It prints as its line of JSON.
///
/// ```
/// use jagcheck::{Limits, Registry};
///
/// let line = r#"{"id":"x","op":"shape_refines","args":{"a":[2],"b":null},"expect":{"ok":true}}"#;
/// assert_eq!(Registry::default().parse_case(line, &Limits::DEFAULT)?.to_string(), line);
/// # Ok::<(), jagcheck::HarnessError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// Any JSON value; answers repeat it.
    pub id: serde_json::Value,
    /// The operation and its arguments.
    pub call: Call,
    /// Conditions that must not change the answer.
    pub setup: Setup,
    /// The right answer, if it is not to come from the reference.
    pub expect: Option<Answer>,
    /// What it was saved with that only `check()` in Python can give a kernel, such as strides.
    pub(crate) left_out: Vec<&'static str>,
}

/// Conditions that send a small case down the paths of a large one, or lay traps around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Setup {
    /// The most threads to use. On a GPU, arithmetic is spread over at least its square in blocks.
    pub threads: u8,
    /// The least output worth a thread. It is ignored if there is one thread.
    pub bytes_per_thread: usize,
    /// Whether to use the 64-bit offsets that only buffers of 2^31 bytes need.
    pub wide_offsets: bool,
    /// Where buffers lie.
    pub placement: Placement,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            threads: 1,
            bytes_per_thread: 1,
            wide_offsets: false,
            placement: Placement::Allocated,
        }
    }
}

/// Where a case's buffers lie. A guard page catches any access but fixes the alignment, and
/// canaries catch only writes, so cases vary it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Placement {
    /// The target allocates its own result, if it can.
    Allocated,
    /// Plain heap buffers, for a sanitizer to watch.
    Heap,
    /// Each buffer ends at a guard page.
    GuardAfter,
    /// Each buffer starts at a guard page.
    GuardBefore,
    /// Each buffer lies between canaries, about this many bytes past an aligned address.
    Misaligned(u8),
}

/// A case as JSON has it. `E` is the form of its expected answer.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "a case: an object with op and args")]
pub(crate) struct Line<'a, E> {
    #[serde(default)]
    pub id: serde_json::Value,
    pub op: String,
    #[serde(borrow)]
    pub args: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<E>,
}

impl Case {
    pub(crate) fn new(id: impl Into<serde_json::Value>, call: Call, setup: Setup) -> Self {
        Self { id: id.into(), call, setup, expect: None, left_out: Vec::new() }
    }
}

impl Serialize for Case {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let line = Line {
            id: self.id.clone(),
            op: self.call.op().into(),
            args: &self.call.0.to_json(),
            setup: Some(self.setup).filter(|setup| *setup != Setup::default()),
            expect: self.expect.as_ref(),
        };
        line.serialize(serializer)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

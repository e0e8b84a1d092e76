//! How an op judges a target by itself, where one answer compared with another is not enough.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use jagcheck_reference::arithmetic::Cell;
use jagcheck_types::{AnyTensor, Rules};

use crate::model::answer::Value;
use crate::model::finding::Finding;

/// The target, as such an op sees it.
pub trait Examinee {
    /// Its answer to this input of the op.
    ///
    /// # Errors
    /// With [`Stop::NoAnswer`], which the op must pass on.
    fn answer(&mut self, input: &dyn Any, traps: Traps) -> Result<Value, Stop>;

    /// Notes how these cells were judged.
    fn count(&mut self, cells: &[Cell]);
}

/// What the target is held to.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub rules: Rules,
    pub is_repeatable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Traps {
    /// The case's own placement, and a poison that is NaN.
    Usual,
    /// The guard page on the other side, and another poison.
    Other,
}

/// Why a target did not pass.
#[derive(Debug)]
pub enum Stop {
    /// It sprang a trap, broke down, refused or declined.
    NoAnswer,
    Wrong(Finding, Option<Box<Evidence>>),
}

impl From<Finding> for Stop {
    fn from(finding: Finding) -> Self {
        Self::Wrong(finding, None)
    }
}

/// The first wrong cell, with all that it takes to show that it is wrong.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// Which of the answer's tensors.
    pub result: usize,
    pub position: usize,
    pub actual: AnyTensor,
    /// The same, with its wrong cells put right, if it is known how.
    pub corrected: Option<AnyTensor>,
    pub standard: Standard,
    pub would_pass_with: BTreeMap<&'static str, String>,
}

/// What a cell is held to.
#[derive(Clone, Debug)]
pub enum Standard {
    /// The lowest and the highest right answer.
    Range(AnyTensor),
    /// It must not depend on what fresh memory holds.
    Poison,
    /// It must be near a cell of the answer to another input.
    Peer { input: Arc<dyn Any + Send + Sync>, position: usize, allowance: f64 },
}

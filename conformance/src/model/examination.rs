//! How an op judges a target by itself, where one answer compared with another is not enough.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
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
}

/// How each of the results was judged, if the target has passed.
pub type Examined = Result<Vec<Judged>, Stop>;

/// How the cells of one result were judged.
#[derive(Clone, Debug, Default)]
pub struct Judged {
    pub exact: u64,
    pub bounded: u64,
    pub unjudged: u64,
    /// The rows that have cells, of which none was judged.
    pub blank_rows: Vec<usize>,
}

impl Judged {
    /// From the cells of each row, and how each cell was judged.
    pub fn of(rows: &[Range<usize>], cells: &[Strictness]) -> Self {
        let count = |wanted| cells.iter().filter(|&&cell| cell == wanted).count() as u64;
        let is_blank = |&row: &usize| {
            let own = &cells[rows[row].clone()];
            !own.is_empty() && own.iter().all(|&cell| cell == Strictness::Unjudged)
        };
        Self {
            exact: count(Strictness::Exact),
            bounded: count(Strictness::Bounded),
            unjudged: count(Strictness::Unjudged),
            blank_rows: (0..rows.len()).filter(is_blank).collect(),
        }
    }

    /// The share of the cells that were judged, if there are any.
    pub fn share(&self) -> Option<f64> {
        let (judged, all) = (self.exact + self.bounded, self.exact + self.bounded + self.unjudged);
        (all > 0).then(|| judged as f64 / all as f64)
    }
}

/// How many answers are right for a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    Exact,
    Bounded,
    Unjudged,
}

impl From<&Cell> for Strictness {
    fn from(cell: &Cell) -> Self {
        match (cell.is_judged(), cell.is_exact()) {
            (true, true) => Self::Exact,
            (true, false) => Self::Bounded,
            (false, _) => Self::Unjudged,
        }
    }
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

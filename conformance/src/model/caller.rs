//! The target as an op's judge sees it, and what judging an answer shows.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use jagcheck_reference::arithmetic::Cell;
use jagcheck_types::{AnyTensor, Limits};
use serde::Serialize;

use crate::model::answer::{Answer, Value};
use crate::model::capabilities::Capabilities;
use crate::model::finding::Finding;

/// A [`Caller`](crate::kit::Caller) without its types.
pub trait AnyCaller {
    /// The target's answer to a valid input of the op.
    fn call(&mut self, input: &dyn Any, traps: TrapSet) -> Result<Value, Stop>;

    /// Holds the target to the one right answer of the case.
    fn compare_with_reference(&mut self) -> Result<(), Stop>;

    fn capabilities(&self) -> &Capabilities;

    fn limits(&self) -> &Limits;

    /// The answer that was stored with the case, if any was.
    fn stored_answer(&self) -> Option<&Answer>;

    /// Whether the target's buffers have traps around them, and poison in them.
    fn has_traps(&self) -> bool;

    /// Whether a right answer is to be asked for again, to show whether it repeats.
    fn wants_second_run(&self) -> bool;

    /// Notes how each result of a right answer was judged.
    fn count_cells(&mut self, results: Vec<CellCounts>);

    fn count_second_run(&mut self, has_same_bits: bool);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrapSet {
    /// The case's own placement, and a poison that is NaN.
    Usual,
    /// The guard page on the other side, and another poison.
    Other,
}

/// Why a kernel has not passed a case. A [`Finding`] converts into it.
#[derive(Debug)]
pub struct Stop(pub(crate) Option<Box<Wrong>>);

/// What a judge has found wrong with an answer.
#[derive(Debug)]
pub struct Wrong {
    pub finding: Finding,
    pub cell: Option<WrongCell>,
}

impl Stop {
    /// The target gave no answer to judge, and its caller knows why.
    pub(crate) const NO_ANSWER: Self = Self(None);

    pub(crate) fn at(cell: WrongCell, finding: Finding) -> Self {
        Self(Some(Box::new(Wrong { finding, cell: Some(cell) })))
    }

    /// The same, with what `change` makes of a wrong answer.
    pub(crate) fn amended(mut self, change: impl FnOnce(&mut Wrong)) -> Self {
        if let Some(wrong) = &mut self.0 {
            change(wrong);
        }
        self
    }
}

impl From<Finding> for Stop {
    fn from(finding: Finding) -> Self {
        Self(Some(Box::new(Wrong { finding, cell: None })))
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

/// How the cells of one result were judged.
#[derive(Clone, Debug, Default)]
pub struct CellCounts {
    pub exact: u64,
    pub bounded: u64,
    pub unjudged: u64,
    /// The rows that have cells, of which none was judged.
    pub blank_rows: Vec<usize>,
}

impl CellCounts {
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

/// The first wrong cell, with all that it takes to show that it is wrong.
#[derive(Clone, Debug)]
pub struct WrongCell {
    /// Which of the answer's tensors.
    pub result: usize,
    pub position: usize,
    pub actual: AnyTensor,
    /// The same, with its wrong cells put right, if it is known how.
    pub corrected: Option<AnyTensor>,
    pub criterion: Criterion,
    /// The fewest capabilities to change for the answer to be right. Empty if none would do.
    pub would_pass_with: BTreeMap<&'static str, String>,
}

/// What a cell is held to.
#[derive(Clone, Debug)]
pub enum Criterion {
    /// The lowest and the highest right answer.
    Range(AnyTensor),
    /// It is the worst of some cells whose errors, together, must be within their noise.
    Noise(Excess),
    /// It must not depend on what fresh memory holds.
    Poison,
    /// It lies in a pool and belongs to no row, so it must stay as it was: this, twice.
    Unchanged(AnyTensor),
    /// It is the first of a row whose results were refused. Each of those has these positions and values.
    Refused(Vec<(Range<usize>, Vec<f64>)>),
    /// It must be near a cell of the answer to another input.
    Peer { input: Arc<dyn Any + Send + Sync>, position: usize, allowance: f64 },
}

/// Some cells of a result, whose errors are larger than rounding explains.
#[derive(Clone, Debug, Serialize)]
pub struct Excess {
    #[serde(skip)]
    pub positions: Vec<usize>,
    /// The real result of each.
    pub real: Vec<f64>,
    /// The root mean square of the error that each may have.
    pub noise: Vec<f64>,
    /// The root mean square of their errors, each over its noise.
    #[serde(skip)]
    pub ratio: f64,
    /// The highest ratio that would pass.
    pub limit: f64,
}

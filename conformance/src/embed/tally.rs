//! Noting which goals each case has met. Only cells that were judged, and right, are evidence.

use std::collections::BTreeSet;
use std::iter::zip;

use crate::engine::outcome::Outcome;
use crate::model::examination::Judged;
use crate::report::coverage::{Attempts, Coverage};
use crate::rowwise::batch::Batch;
use crate::rowwise::goal::Goal;
use crate::rowwise::op::RowOp;

/// The names of these hold a space, which no size of the user's can.
pub const ROWS: &str = "all rows";
pub const LENGTH: &str = "a row";
pub const ITEMS: &str = "all items";
pub const INNER: &str = "an inner size";

/// A goal that this many cases have failed to meet is given up.
pub const MOST_ATTEMPTS: u64 = 6;

/// What a goal is called in a [`Coverage`].
pub fn key(goal: &Goal) -> String {
    format!("{goal:?}")
}

pub struct Tally<'a> {
    op: &'a RowOp,
    /// For each aim of the op's schedule.
    pub attempts: Vec<Attempts>,
    coverage: Coverage,
}

impl<'a> Tally<'a> {
    pub fn new(op: &'a RowOp) -> Self {
        let attempts = vec![Attempts::default(); op.planner.schedule.aims.len()];
        Self { op, attempts, coverage: Coverage::default() }
    }

    /// Adds the case to those of which a share must be judged.
    pub fn weigh(&mut self, outcome: &Outcome) {
        self.coverage.cases += 1;
        if let Outcome::Passed(results) = outcome {
            let shares: Vec<_> = results.iter().filter_map(Judged::share).collect();
            let mean = shares.iter().sum::<f64>() / shares.len() as f64;
            self.coverage.evidence += if shares.is_empty() { 1.0 } else { mean };
        }
    }

    /// `aimed` is the aim that the case was drawn for.
    pub fn count(&mut self, batch: &Batch, aimed: Option<usize>, outcome: &Outcome) {
        let (op, results) = (self.op, outcome.judged());
        let input = (&op.signature, &op.scope);
        let blank_rows: BTreeSet<_> =
            results.into_iter().flatten().flat_map(|result| &result.blank_rows).collect();
        let counts = |row| !blank_rows.contains(&row);
        let has_items = |row: usize| batch.lengths.values().any(|lengths| lengths[row] > 0);
        let has_evidence = (0..batch.rows()).any(|row| has_items(row) && counts(row));
        for ((aim, attempts), number) in zip(&op.planner.schedule.aims, &mut self.attempts).zip(0..)
        {
            // Other cases have a probe's layouts only by chance, where they make no difference.
            let may_have = aim.goal.probe().is_none() || aimed == Some(number);
            if !may_have || !aim.goal.is_in(input, batch, |_| true) {
                continue;
            }
            let is_judged = match (&aim.goal, results) {
                (_, None) => {
                    attempts.refused += 1;
                    continue;
                }
                (Goal::Result(at), Some(results)) => results[*at].share().map(|share| share > 0.0),
                (goal, _) if (0..batch.rows()).any(has_items) => {
                    Some(has_evidence && goal.is_in(input, batch, counts))
                }
                (goal, _) => matches!(goal, Goal::Size(_, 0)).then_some(true),
            };
            attempts.judged += u64::from(is_judged == Some(true));
            attempts.blank += u64::from(is_judged == Some(false));
        }
        if results.is_some() && has_evidence {
            self.note_reach(batch, counts);
        }
    }

    /// `unfinished` are the aims for which there was no time.
    pub fn close(self, unfinished: &[usize]) -> Coverage {
        let aims = &self.op.planner.schedule.aims;
        Coverage {
            goals: zip(aims, self.attempts)
                .map(|(aim, attempts)| (key(&aim.goal), attempts))
                .collect(),
            unfinished: unfinished.iter().map(|&aim| key(&aims[aim].goal)).collect(),
            ..self.coverage
        }
    }

    fn note_reach(&mut self, batch: &Batch, counts: impl Fn(usize) -> bool) {
        let coverage = &mut self.coverage;
        let last = (0..batch.rows()).rfind(|&row| counts(row));
        coverage.note_size(ROWS, last.map_or(0, |row| row + 1));
        for (axis, lengths) in &batch.lengths {
            let judged = zip(lengths, 0..).filter(|&(_, row)| counts(row));
            coverage.note_size(LENGTH, judged.map(|(&length, _)| length).max().unwrap_or(0));
            coverage.note_size(ITEMS, batch.items_reached(axis, &counts));
        }
        batch.sizes.iter().for_each(|(name, &size)| coverage.note_size(name, size));
        batch.inner.iter().for_each(|&size| coverage.note_size(INNER, size));
    }
}

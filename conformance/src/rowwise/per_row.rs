//! Judging a batch by a reference for one row.
//!
//! A cheap allowance passes most answers. Only the rows that it does not pass are run again, shaken,
//! and no more often than it takes to pass them.

use std::iter::{repeat_n, zip};
use std::ops::Range;

use jagcheck_reference::arithmetic::{Bounded, Format};
use jagcheck_types::{AnyTensor, Grade};

use crate::model::caller::{Stop, Strictness, Wrong};
use crate::model::finding::{Cause, Finding};
use crate::op::tensors::{count, from_lanes, numbers_of, zeros};
use crate::rowwise::allowance::{
    Float8Row, RowScale, allowances, has_narrow_sums, least_variance, remainder, sum_of_rows,
    terms_in,
};
use crate::rowwise::answers::{require_right, strictness, suspects};
use crate::rowwise::input::Input;
use crate::rowwise::row_reference::{Reference, Row, RowReference, whole_numbers};
use crate::rowwise::ties::is_tied;

/// A tie is sought in so many of the rows that share a gradient. A shrunk case has no more.
const TIE_ROWS: usize = 4;

const TIE: &str = ". This comes of a tie: the reference's own answer there jumps if its inputs move \
                   by a rounding error. Make the two break ties alike, or judge it by accepts";

/// The reference's answer for each row of a batch.
#[derive(Clone)]
pub struct RowAnswers<'a> {
    input: Input<'a>,
    reference: RowReference<'a>,
    /// `None` for a row that is not judged.
    rows: Vec<Option<Row>>,
}

impl<'a> RowAnswers<'a> {
    pub fn new(reference: &'a Reference, input: Input<'a>, grade: Grade) -> Result<Self, Finding> {
        let reference = RowReference::new(reference, input, grade);
        Ok(Self { input, rows: reference.rows()?, reference })
    }

    /// The real results, rounded once. A row that is not judged has NaN or 0.
    pub fn nearest(&self) -> Vec<AnyTensor> {
        let (batch, results) = (self.input.batch, self.reference.results.iter());
        let blanks = results.map(|(_, role)| zeros(role.dtype_in(batch), &role.shape_in(batch)));
        blanks
            .enumerate()
            .map(|(result, blank)| self.ranges(result, &blank).nearest().clone())
            .collect()
    }

    /// Gives how each cell of this result was judged.
    pub fn judge(&mut self, result: usize, actual: &AnyTensor) -> Result<Vec<Strictness>, Stop> {
        let (ranges, is_right) = self.measured_ranges(result, actual)?;
        if !is_right {
            require_right(self.input, result, &ranges, actual)
                .map_err(|stop| stop.amended(|wrong| self.explain(wrong, actual)))?;
        }
        Ok(self.strictness(result, &ranges))
    }

    fn is_exact(&self, result: usize) -> bool {
        self.input.signature.is_exact && result < self.input.signature.returns.len()
    }

    /// The cells of each row.
    fn parts(&self, result: usize) -> Vec<Range<usize>> {
        self.reference.results[result].1.parts_in(self.input.batch)
    }

    /// The ranges and whether they pass `actual`, once they do or its first wrong cells have had every
    /// shaken run.
    fn measured_ranges(
        &mut self,
        result: usize,
        actual: &AnyTensor,
    ) -> Result<(Bounded, bool), Finding> {
        loop {
            let ranges = self.ranges(result, actual);
            let suspects = suspects(self.input.batch, &ranges, actual);
            if suspects.is_empty() || Format::of(actual.dtype()).is_none() || self.is_exact(result)
            {
                return Ok((ranges, suspects.is_empty()));
            }
            let parts = self.parts(result);
            let mut spans: Vec<_> = suspects.iter().map(|cells| rows_with(&parts, cells)).collect();
            spans.dedup();
            let first = spans[0].clone();
            let is_measured = |row: &Row| row.moves.next(first.len()).is_none();
            if self.rows[first.clone()].iter().flatten().all(is_measured) {
                return Ok((ranges, false));
            }
            let mut is_suspect = vec![false; parts.len()];
            spans.into_iter().for_each(|rows| is_suspect[rows].fill(true));
            for row in self.rows.iter_mut().flatten().filter(|row| is_suspect[row.number]) {
                // The first go ahead, so that a wrong answer costs the other rows only a few runs.
                let (runs, rows) = match first.contains(&row.number) {
                    true => (row.moves.runs().max(1), first.len()),
                    false => (1, 1),
                };
                (0..runs).try_for_each(|_| self.reference.shake(row, rows))?;
            }
        }
    }

    /// Adds to a failure that it comes of a tie, or else that narrow sums would account for it.
    fn explain(&self, Wrong { finding, cell }: &mut Wrong, actual: &AnyTensor) {
        let Some(cell) = cell else { return };
        let (result, position, parts) = (cell.result, cell.position, self.parts(cell.result));
        let rows = self.rows[rows_with(&parts, &(position..position + 1))].iter().flatten();
        let own = numbers_of(actual)[position];
        let has_tie = |row: &Row| {
            is_tied(&self.reference, row, [result, position - parts[row.number].start], own)
        };
        if rows.take(TIE_ROWS).any(has_tie) {
            finding.detail += TIE;
            finding.cause = Some(Cause::Tie);
        } else if self.passes_if_narrow(result, actual) {
            cell.would_pass_with.insert("grade", Grade::Narrow.to_string());
        }
    }

    fn passes_if_narrow(&self, result: usize, actual: &AnyTensor) -> bool {
        // Without its steps, what `narrow` allows a reference is so wide as to explain nothing.
        let is_opaque = self.rows.iter().flatten().any(|row| row.moves.is_opaque());
        let [now, then] =
            [self.reference.grade, Grade::Narrow].map(|it| has_narrow_sums(self.input.batch, it));
        if is_opaque || now == then {
            return false;
        }
        let mut narrow = self.clone();
        narrow.reference.grade = Grade::Narrow;
        narrow.rows.iter_mut().flatten().for_each(|row| row.moves.forget_steps());
        narrow.measured_ranges(result, actual).is_ok_and(|(_, is_right)| is_right)
    }

    fn strictness(&self, result: usize, ranges: &Bounded) -> Vec<Strictness> {
        if Format::of(ranges.nearest().dtype()).is_some() {
            return strictness(ranges);
        }
        let of_row = |row: &Option<Row>| {
            if row.is_some() { Strictness::Exact } else { Strictness::Unjudged }
        };
        zip(&self.rows, self.parts(result))
            .flat_map(|(row, part)| repeat_n(of_row(row), part.len()))
            .collect()
    }

    /// Integers are exact, so in a row that is not judged, they are to be as in `actual`.
    fn ranges(&self, result: usize, actual: &AnyTensor) -> Bounded {
        let (dtype, shape, grade) = (actual.dtype(), actual.shape(), self.reference.grade);
        let rows = zip(&self.rows, self.parts(result));
        let Some(format) = self.reference.format_of(result) else {
            let own = whole_numbers(actual);
            let mut all = rows.flat_map(|(row, part)| match row {
                Some(row) => whole_numbers(&row.results[result]),
                None => own[part].to_vec(),
            });
            return Bounded::exact(from_lanes(dtype, shape, &mut || all.next().unwrap_or(0)));
        };
        let cells = rows.map(|(row, part)| match row {
            Some(row) => self.cells(row, result, format),
            None => vec![[f64::NAN, f64::INFINITY, 0.0]; part.len()],
        });
        if self.reference.results[result].1.is_shared() {
            let sums = sum_of_rows(cells, count(actual), format, (self.input.batch, grade));
            return Bounded::around(dtype, shape, sums);
        }
        Bounded::around(dtype, shape, cells.flatten())
    }

    /// The value, the bound and the variance of each cell of one row of one result.
    fn cells(&self, row: &Row, result: usize, format: Format) -> Vec<[f64; 3]> {
        let (real, mut moves) = (numbers_of(&row.results[result]), row.moves.furthest(result));
        let float8 =
            Float8Row::of(self.reference.results[result].1.dtype_in(self.input.batch), &real);
        if let Some(float8) = float8 {
            float8.forget_steps(&real, &mut moves);
        }
        let mut cells = match self.is_exact(result) {
            true => real.iter().map(|&value| [value, 0.0, 0.0]).collect(),
            false => self.measured_cells(row, result, (&real, &moves), format),
        };
        if let Some(float8) = float8 {
            cells
                .iter_mut()
                .for_each(|[value, bound, _]| *bound += float8.slack(*value, !moves.is_empty()));
        }
        cells
    }

    fn measured_cells(
        &self,
        row: &Row,
        result: usize,
        (real, moves): (&[f64], &[f64]),
        format: Format,
    ) -> Vec<[f64; 3]> {
        let Input { signature, batch } = self.input;
        let is_narrow = has_narrow_sums(batch, self.reference.grade);
        let least = RowScale {
            format,
            largest: self.reference.least_scale(row, result),
            terms: terms_in(&signature.arguments, batch, row.number),
            has_hidden_narrow_sums: is_narrow && row.moves.is_opaque(),
        };
        let random = Format::of(batch.dtype).filter(|_| batch.is_random);
        let floor = random.map(|format| least_variance(real, format, least.largest));
        let is_summed = self.reference.results[result].1.is_shared();
        let cell = |(at, bound): (usize, f64)| {
            // Its error is the rounding of the terms that cancel, which the reference need not have.
            let has_cancelled = !is_summed && real[at].abs() < remainder(least.largest);
            let variance = |floor| match has_cancelled {
                true => f64::INFINITY,
                false => floor + least.variance(real[at], row.moves.variance(result, at)),
            };
            let may_overflow = is_narrow && moves.get(at).is_some_and(|it| it.is_infinite());
            [
                real[at],
                if may_overflow { f64::INFINITY } else { bound },
                floor.map_or(0.0, variance),
            ]
        };
        allowances(real, moves, least).into_iter().enumerate().map(cell).collect()
    }
}

/// The rows that have some of these cells. Each has all of a shared tensor.
fn rows_with(parts: &[Range<usize>], cells: &Range<usize>) -> Range<usize> {
    parts.partition_point(|it| it.end <= cells.start)
        ..parts.partition_point(|it| it.start < cells.end)
}

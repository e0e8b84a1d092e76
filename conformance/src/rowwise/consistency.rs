//! Judging a kernel with no reference, by its own answers to inputs that must not change a row.

use std::collections::BTreeMap;
use std::iter::zip;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use jagcheck_reference::arithmetic::{Format, read_floats};
use jagcheck_types::{AnyTensor, Grade};

use crate::model::examination::{
    Evidence, Examined, Examinee, Judged, Standard, Stop, Strictness, Traps,
};
use crate::model::finding::Symptom;
use crate::rowwise::answers::{Results, about, follows_poison, unwritten};
use crate::rowwise::batch::Batch;
use crate::rowwise::edit::{Editor, like, numbers_of, tensor_of};
use crate::rowwise::tolerance::{
    SHAKEN_RUNS, Scale, largest, largest_finite, shaken, terms_in, unit_format,
};
use crate::spec::ranges::{cell, number_text};
use crate::spec::tensors::elements;

/// Noise would widen its own allowance. Unlike sensitivity, it does not grow with the shake, so a
/// second run is held to the spread of a shake of this many units, divided by them.
const WIDE_SHAKE: u8 = 64;

const ANY_NUMBER: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// Another input, in which some rows must give what they gave.
struct Variation {
    /// How it differs, as the end of a sentence.
    change: String,
    batch: Batch,
    traps: Traps,
    /// Each such row, by its number in the case and then here.
    rows: Vec<[usize; 2]>,
}

pub struct SelfComparison<'a> {
    editor: Editor<'a>,
    grade: Grade,
    target: &'a mut dyn Examinee,
    first: &'a [AnyTensor],
    /// By the units of the shake: the results for the plain batch, and then for shaken copies of it.
    shaken: BTreeMap<u8, Vec<Vec<Vec<f64>>>>,
}

impl<'a> SelfComparison<'a> {
    pub fn new(
        editor: Editor<'a>,
        grade: Grade,
        target: &'a mut dyn Examinee,
        first: &'a [AnyTensor],
    ) -> Self {
        Self { editor, grade, target, first, shaken: BTreeMap::new() }
    }

    /// `takes` says whether the kernel may be given an input.
    pub fn judge(mut self, takes: impl Fn(&Batch) -> bool) -> Examined {
        let is_new = |it: &Variation| it.traps == Traps::Other || it.batch != *self.editor.batch;
        let variations: Vec<_> = variations(self.editor).into_iter().filter(is_new).collect();
        for variation in variations.iter().filter(|it| takes(&it.batch)) {
            let input = (self.editor.signature, &variation.batch);
            let others = Results::ask(self.target, input, variation.traps)?.rows;
            for (result, other) in others.iter().enumerate() {
                self.compare(variation, result, other)?;
            }
        }
        (0..self.first.len()).map(|result| self.require_numbers(result)).collect()
    }

    /// NaN agrees with itself, and so shows nothing. It is wrong unless it may be an empty row's.
    fn require_numbers(&self, result: usize) -> Result<Judged, Stop> {
        let Editor { signature, batch } = self.editor;
        let (role, own) = (signature.results()[result].1, &self.first[result]);
        let (numbers, parts) = (numbers_of(own), role.parts_in(batch));
        let is_empty = |row: usize| match role.is_shared() {
            true => batch.has_empty_row(),
            false => batch.lengths.values().any(|lengths| lengths[row] == 0),
        };
        let mut inputs = batch.tensors.values().flat_map(read_floats);
        let rows = 0..if role.is_shared() { parts.len().min(1) } else { parts.len() };
        let mut cells = rows.filter(|&row| !is_empty(row)).flat_map(|row| parts[row].clone());
        let nan = cells.find(|&at| numbers[at].is_nan());
        if let Some(position) = nan.filter(|_| inputs.all(f64::is_finite)) {
            let evidence = Evidence {
                result,
                position,
                actual: own.clone(),
                corrected: None,
                standard: Standard::Range(tensor_of(own.dtype(), &[2], ANY_NUMBER)),
                would_pass_with: BTreeMap::new(),
            };
            let detail = format!(
                "{}, though every input is finite; if that is meant, give the op a reference",
                cell(own, position)
            );
            let finding = about(signature, result, signature.symptom_in(result), &detail);
            return Err(Stop::Wrong(finding, Some(evidence.into())));
        }
        let strictness = |number: &f64| match Format::of(own.dtype()) {
            None => Strictness::Exact,
            Some(_) if number.is_finite() => Strictness::Bounded,
            Some(_) => Strictness::Unjudged,
        };
        Ok(Judged::of(&role.own_parts_in(batch), &Vec::from_iter(numbers.iter().map(strictness))))
    }

    fn compare(
        &mut self,
        variation: &Variation,
        result: usize,
        other: &AnyTensor,
    ) -> Result<(), Stop> {
        let Editor { signature, batch } = self.editor;
        let (role, own) = (signature.results()[result].1, &self.first[result]);
        // The gradient of a shared argument comes of every row.
        let rows = match role.is_shared() {
            true if variation.rows.len() < batch.rows() => &[],
            true => &variation.rows[..variation.rows.len().min(1)],
            false => &variation.rows[..],
        };
        let parts = [batch, &variation.batch].map(|it| role.parts_in(it));
        let bytes = [own, other].map(|it| elements(it).collect::<Vec<_>>());
        let numbers = [own, other].map(numbers_of);
        for &[row, other_row] in rows {
            let pairs = zip(parts[0][row].clone(), parts[1][other_row].clone());
            let are_nan =
                |&(a, b): &(usize, usize)| numbers[0][a].is_nan() && numbers[1][b].is_nan();
            let mut unequal: Vec<_> =
                pairs.filter(|it| bytes[0][it.0] != bytes[1][it.1] && !are_nan(it)).collect();
            let mut allowance = 0.0;
            if let Some(format) =
                unit_format(own.dtype(), self.grade).filter(|_| !unequal.is_empty())
            {
                let own_row = &numbers[0][parts[0][row].clone()];
                let items =
                    batch.lengths.values().flatten().sum::<usize>() * usize::from(role.is_shared());
                let terms = terms_in(&signature.arguments, batch, row).max(items);
                let scale =
                    Scale { format, largest: largest_finite(own_row.iter().copied()), terms };
                // An infinity may be a large number that rounded up.
                let distance = |&(a, b): &(usize, usize)| {
                    let [a, b] = [numbers[0][a], numbers[1][b]]
                        .map(|it| it.clamp(-format.largest, format.largest));
                    largest(&[a - b])
                };
                allowance = scale.allowance(None);
                unequal.retain(|it| distance(it) > allowance);
                if !unequal.is_empty() && unequal.iter().all(|it| distance(it).is_finite()) {
                    let units = if variation.traps == Traps::Other { WIDE_SHAKE } else { 1 };
                    allowance =
                        scale.allowance(Some(self.spread(result, parts[0][row].clone(), units)?));
                }
                unequal.retain(|it| distance(it) > allowance);
            }
            if let Some(&positions) = unequal.first() {
                return Err(self.failure(variation, (result, other), positions, allowance));
            }
        }
        Ok(())
    }

    /// How far these cells move when the kernel's inputs are shaken, for each of so many units.
    fn spread(&mut self, result: usize, cells: Range<usize>, units: u8) -> Result<f64, Stop> {
        let runs = self.shaken.entry(units).or_default();
        if runs.is_empty() {
            let (plain, mut rng) = (self.editor.plain(), Rng::with_seed(0));
            for _ in 0..=SHAKEN_RUNS {
                let batch = Editor { batch: &plain, ..self.editor }.tensors(|role, tensor| {
                    let format =
                        unit_format(tensor.dtype(), self.grade).filter(|_| !runs.is_empty())?;
                    Some(like(tensor, shaken(tensor, role, (format, units), &mut rng)))
                });
                let all = Results::ask(self.target, (self.editor.signature, &batch), Traps::Usual)?;
                runs.push(all.rows.iter().map(numbers_of).collect());
            }
        }
        let moves = runs[1..]
            .iter()
            .flat_map(|run| cells.clone().map(|at| (run[result][at] - runs[0][result][at]).abs()));
        Ok(moves.filter(|it| it.is_finite()).fold(0.0, f64::max) / f64::from(units))
    }

    fn failure(
        &self,
        variation: &Variation,
        (result, other): (usize, &AnyTensor),
        (position, other_position): (usize, usize),
        allowance: f64,
    ) -> Stop {
        let (signature, own) = (self.editor.signature, &self.first[result]);
        let input = Arc::new(variation.batch.clone());
        let mut evidence = Box::new(Evidence {
            result,
            position,
            actual: own.clone(),
            corrected: None,
            standard: Standard::Peer { input, position: other_position, allowance },
            would_pass_with: BTreeMap::new(),
        });
        let is_rerun = variation.traps == Traps::Other;
        if is_rerun && follows_poison([own, other], position) {
            evidence.standard = Standard::Poison;
            return Stop::Wrong(unwritten(signature, &evidence), Some(evidence));
        }
        let (cell, other) = (cell(own, position), number_text(other, other_position));
        let detail = format!("{cell}, but {other} {}", variation.change);
        let symptom = if is_rerun { Symptom::Unrepeatable } else { Symptom::Inconsistent };
        Stop::Wrong(about(signature, result, symptom, &detail), Some(evidence))
    }
}

fn variations(editor: Editor) -> Vec<Variation> {
    let (batch, count) = (editor.batch, editor.batch.rows());
    let variation = |change: &str, batch, rows: Vec<_>| Variation {
        change: change.into(),
        batch,
        traps: Traps::Usual,
        rows,
    };
    let in_place = |step, first| (first..count).step_by(step).map(|row| [row, row]).collect();
    let plain = if batch.repeat.is_some() {
        "when there is no other call"
    } else if batch.layouts.is_empty() {
        "with no spare rows"
    } else {
        "when every input is contiguous"
    };
    let mut all = vec![
        Variation {
            traps: Traps::Other,
            ..variation("on a second run", batch.clone(), in_place(1, 0))
        },
        variation(plain, editor.plain(), in_place(1, 0)),
    ];
    if count > 1 {
        // The last row is furthest from the start, unless it is empty.
        let has_items = |&row: &usize| batch.lengths.values().any(|it| it[row] > 0);
        let alone = (0..count).rfind(has_items).unwrap_or(count - 1);
        all.push(variation(
            &format!("when row {alone} is alone"),
            editor.rows(&[alone]),
            vec![[alone, 0]],
        ));
        for (kept, others) in [(0, "odd"), (1, "even")] {
            let with_nan = editor.nan_in(|row| row % 2 != kept);
            all.push(variation(
                &format!("when the {others} rows hold NaN"),
                with_nan,
                in_place(2, kept),
            ));
        }
        let order: Vec<_> = (0..count).rev().collect();
        let rows = order.iter().enumerate().map(|(at, &row)| [row, at]).collect();
        all.push(variation("when the rows are in reverse order", editor.rows(&order), rows));
    }
    all
}

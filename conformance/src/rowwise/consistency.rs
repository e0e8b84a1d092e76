//! Judging a kernel with no reference, by its own answers to inputs that must not change a row.
//!
//! Each variation of the batch is run once: again with other poison, plain, one row alone, beside
//! rows of NaN, and in reverse order. Cells with the same bits agree. Others may differ by a few
//! units of the row's largest cell. Only if that is not enough is the kernel run on shaken inputs,
//! to measure how far rounding can move this row.

use std::collections::BTreeMap;
use std::iter::zip;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use jagcheck_reference::arithmetic::{Format, read_floats};
use jagcheck_types::{AnyTensor, Grade};

use crate::model::caller::{AnyCaller, Criterion, Stop, Strictness, TrapSet};
use crate::model::finding::Symptom;
use crate::op::tensors::{elements, like, numbers_of, tensor_of};
use crate::rowwise::allowance::{
    RowScale, has_narrow_sums, largest, largest_finite, terms_in, unit_format,
};
use crate::rowwise::answers::{
    KernelResults, about, cell, follows_poison, number_text, unwritten, wrong_cell,
};
use crate::rowwise::batch::Batch;
use crate::rowwise::input::Input;
use crate::rowwise::shake::{INPUT_RUNS, either_way, shaken};

/// Noise would widen its own allowance. Unlike sensitivity, it does not grow with the shake, so a
/// second run is held to the spread of a shake of this many units, divided by them.
const WIDE_SHAKE: u8 = 64;

const ANY_NUMBER: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// Another input, in which some rows must give what they gave.
struct Variation {
    /// How it differs, as the end of a sentence.
    change: String,
    batch: Batch,
    traps: TrapSet,
    /// Each such row, by its number in the case and then here.
    rows: Vec<[usize; 2]>,
}

pub struct SelfComparison<'a> {
    input: Input<'a>,
    grade: Grade,
    caller: &'a mut dyn AnyCaller,
    first: &'a [AnyTensor],
    /// By the units of the shake: the results for the plain batch, and then for shaken copies of it.
    shaken: BTreeMap<u8, Vec<Vec<Vec<f64>>>>,
}

impl<'a> SelfComparison<'a> {
    pub fn new(
        input: Input<'a>,
        grade: Grade,
        caller: &'a mut dyn AnyCaller,
        first: &'a [AnyTensor],
    ) -> Self {
        Self { input, grade, caller, first, shaken: BTreeMap::new() }
    }

    /// Gives how each cell was judged. `takes` says whether the kernel may be given an input.
    pub fn judge(mut self, takes: impl Fn(&Batch) -> bool) -> Result<Vec<Vec<Strictness>>, Stop> {
        let is_new = |it: &Variation| it.traps == TrapSet::Other || it.batch != *self.input.batch;
        let variations: Vec<_> = variations(self.input).into_iter().filter(is_new).collect();
        for variation in variations.iter().filter(|it| takes(&it.batch)) {
            let input = Input { batch: &variation.batch, ..self.input };
            let others = KernelResults::ask(self.caller, input, variation.traps)?.rows;
            for (result, other) in others.iter().enumerate() {
                self.compare(variation, result, other)?;
            }
        }
        (0..self.first.len()).map(|result| self.require_numbers(result)).collect()
    }

    /// NaN agrees with itself, and so shows nothing. It is wrong unless its row is empty, or padding.
    fn require_numbers(&self, result: usize) -> Result<Vec<Strictness>, Stop> {
        let Input { signature, batch } = self.input;
        let (role, own) = (signature.results()[result].1, &self.first[result]);
        let (numbers, parts) = (numbers_of(own), role.parts_in(batch));
        let may_be_nan = |row: usize| match role.is_shared() {
            true => batch.has_empty_row() || !batch.padding_rows.is_empty(),
            false => {
                batch.lengths.values().any(|it| it[row] == 0) || batch.padding_rows.contains(&row)
            }
        };
        let mut inputs = batch.tensors.values().flat_map(read_floats);
        let rows = 0..if role.is_shared() { parts.len().min(1) } else { parts.len() };
        let mut cells = rows.filter(|&row| !may_be_nan(row)).flat_map(|row| parts[row].clone());
        let nan = cells.find(|&at| numbers[at].is_nan());
        if let Some(position) = nan.filter(|_| inputs.all(f64::is_finite)) {
            let criterion = Criterion::Range(tensor_of(own.dtype(), &[2], ANY_NUMBER));
            let detail = format!(
                "{}, though every input is finite; if that is meant, give the op a reference",
                cell(own, position)
            );
            let finding = about(signature, result, signature.symptom_in(result), &detail);
            return Err(Stop::at(wrong_cell(result, own, position, criterion), finding));
        }
        let strictness = |number: &f64| match Format::of(own.dtype()) {
            None => Strictness::Exact,
            Some(_) if number.is_finite() => Strictness::Bounded,
            Some(_) => Strictness::Unjudged,
        };
        Ok(numbers.iter().map(strictness).collect())
    }

    fn compare(
        &mut self,
        variation: &Variation,
        result: usize,
        other: &AnyTensor,
    ) -> Result<(), Stop> {
        let Input { signature, batch } = self.input;
        let (role, own) = (signature.results()[result].1, &self.first[result]);
        // The gradient of a shared argument comes of every row.
        let rows = match role.is_shared() {
            true if variation.rows.len() < batch.rows() || !batch.padding_rows.is_empty() => &[],
            true => &variation.rows[..variation.rows.len().min(1)],
            false => &variation.rows[..],
        };
        let parts = [batch, &variation.batch].map(|it| role.parts_in(it));
        let bytes = [own, other].map(|it| elements(it).collect::<Vec<_>>());
        let numbers = [own, other].map(numbers_of);
        for &[row, other_row] in rows.iter().filter(|[row, _]| !batch.padding_rows.contains(row)) {
            let pairs = zip(parts[0][row].clone(), parts[1][other_row].clone());
            let are_nan =
                |&(a, b): &(usize, usize)| numbers[0][a].is_nan() && numbers[1][b].is_nan();
            let mut unequal: Vec<_> =
                pairs.filter(|it| bytes[0][it.0] != bytes[1][it.1] && !are_nan(it)).collect();
            let mut allowance = 0.0;
            // Two runs may round to neighbours in FP8.
            let float8 = Format::of(own.dtype()).filter(|_| own.dtype().is_float8());
            if let Some(format) =
                float8.or(unit_format(own.dtype(), self.grade)).filter(|_| !unequal.is_empty())
            {
                let own_row = &numbers[0][parts[0][row].clone()];
                let items =
                    batch.lengths.values().flatten().sum::<usize>() * usize::from(role.is_shared());
                let terms = terms_in(&signature.arguments, batch, row).max(items);
                let scale = RowScale {
                    format,
                    largest: largest_finite(own_row.iter().copied()),
                    terms,
                    has_hidden_narrow_sums: has_narrow_sums(batch, self.grade),
                };
                // An infinity may be a large number that rounded up.
                let distance = |&(a, b): &(usize, usize)| {
                    let [a, b] = [numbers[0][a], numbers[1][b]]
                        .map(|it| it.clamp(-format.largest, format.largest));
                    largest(&[a - b])
                };
                allowance = scale.allowance(None);
                unequal.retain(|it| distance(it) > allowance);
                if !unequal.is_empty() && unequal.iter().all(|it| distance(it).is_finite()) {
                    let units = if variation.traps == TrapSet::Other { WIDE_SHAKE } else { 1 };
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
            let (plain, mut rng) = (self.input.plain(), Rng::with_seed(0));
            for _ in 0..=INPUT_RUNS {
                let batch = Input { batch: &plain, ..self.input }.tensors(|role, tensor| {
                    let format =
                        unit_format(tensor.dtype(), self.grade).filter(|_| !runs.is_empty())?;
                    let gaps = || either_way(&mut rng, units.into());
                    Some(like(tensor, shaken(tensor, role, format, gaps)))
                });
                let all = KernelResults::ask(
                    self.caller,
                    Input { batch: &batch, ..self.input },
                    TrapSet::Usual,
                )?;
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
        let (signature, own) = (self.input.signature, &self.first[result]);
        let is_rerun = variation.traps == TrapSet::Other;
        if is_rerun && follows_poison([own, other], position) {
            let wrong = wrong_cell(result, own, position, Criterion::Poison);
            let finding = unwritten(signature, &wrong);
            return Stop::at(wrong, finding);
        }
        let input = Arc::new(variation.batch.clone());
        let criterion = Criterion::Peer { input, position: other_position, allowance };
        let (cell, other) = (cell(own, position), number_text(other, other_position));
        let detail = format!("{cell}, but {other} {}", variation.change);
        let symptom = if is_rerun { Symptom::Unrepeatable } else { Symptom::Inconsistent };
        Stop::at(
            wrong_cell(result, own, position, criterion),
            about(signature, result, symptom, &detail),
        )
    }
}

fn variations(input: Input) -> Vec<Variation> {
    let (batch, count) = (input.batch, input.batch.rows());
    let variation = |change: &str, batch, rows: Vec<_>| Variation {
        change: change.into(),
        batch,
        traps: TrapSet::Usual,
        rows,
    };
    let in_place = |step, first| (first..count).step_by(step).map(|row| [row, row]).collect();
    let plain = if batch.repeat.is_some() {
        "when there is no other call"
    } else if batch.pools.iter().any(|pool| pool.arrangement != Default::default()) {
        "when every input is contiguous, and each pool is in order and has no NaN"
    } else if batch.layouts.is_empty() {
        "with no spare rows"
    } else {
        "when every input is contiguous"
    };
    let mut all = vec![
        Variation {
            traps: TrapSet::Other,
            ..variation("on a second run", batch.clone(), in_place(1, 0))
        },
        variation(plain, input.plain(), in_place(1, 0)),
    ];
    if count > 1 {
        // The last row is furthest from the start, unless it is empty.
        let has_items = |&row: &usize| batch.lengths.values().any(|it| it[row] > 0);
        let alone = (0..count).rfind(has_items).unwrap_or(count - 1);
        all.push(variation(
            &format!("when row {alone} is alone"),
            input.rows(&[alone]),
            vec![[alone, 0]],
        ));
        for (kept, others) in [(0, "odd"), (1, "even")] {
            let with_nan = input.nan_in(|row| row % 2 != kept);
            all.push(variation(
                &format!("when the {others} rows hold NaN"),
                with_nan,
                in_place(2, kept),
            ));
        }
        let order: Vec<_> = (0..count).rev().collect();
        let rows = order.iter().enumerate().map(|(at, &row)| [row, at]).collect();
        all.push(variation("when the rows are in reverse order", input.rows(&order), rows));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rowwise::role::Role;
    use crate::rowwise::signature::Signature;

    #[test]
    fn each_variation_keeps_the_rows_that_it_compares_and_changes_something_else() {
        let signature = &Signature::of([("x", Role::packed(&["n"]))], Role::packed(&["n"]), &[]);
        let batch = &Batch {
            lengths: [("n".into(), vec![2, 1, 3, 0])].into(),
            tensors: [("x".into(), vec![1_f32, 2.0, 3.0, 4.0, 5.0, 6.0].into())].into(),
            spare_rows: 1,
            ..Batch::blank()
        };
        let row = |batch, number| Input { signature, batch }.rows(&[number]).tensors;
        let all = variations(Input { signature, batch });
        for Variation { change, batch: other, traps, rows } in &all {
            assert!(other != batch || *traps == TrapSet::Other, "{change}");
            assert!(
                rows.iter().all(|&[own, moved]| row(batch, own) == row(other, moved)),
                "{change}"
            );
        }
        let compared: Vec<_> = all.iter().map(|variation| variation.rows.len()).collect();
        assert_eq!(compared, [4, 4, 1, 2, 2, 4]);
    }
}

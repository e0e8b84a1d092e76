//! Judging a kernel on one batch.
//!
//! An oracle holds the first answer to whatever is known of the right one. If a cell is wrong, a run
//! with other poison shows whether it comes from memory that nothing wrote. If all are right, a run
//! with other traps may follow, which must be right too.

use std::iter::zip;
use std::sync::Arc;

use fastrand::Rng;
use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{AnyTensor, Grade};

use crate::model::caller::{AnyCaller, CellCounts, Stop, Strictness, TrapSet, WrongCell};
use crate::model::finding::Symptom;
use crate::op::tensors::{elements, like, numbers_of};
use crate::rowwise::acceptance::{Acceptor, require_accepted};
use crate::rowwise::allowance::unit_format;
use crate::rowwise::answers::{self, KernelResults, about, follows_poison, unwritten};
use crate::rowwise::batch::Batch;
use crate::rowwise::consistency::SelfComparison;
use crate::rowwise::definition::Definition;
use crate::rowwise::input::Input;
use crate::rowwise::per_row::RowAnswers;
use crate::rowwise::ranges::Ranges;
use crate::rowwise::row_reference::Reference;
use crate::rowwise::shake::{either_way, shaken};

/// What says which answers are right.
#[derive(Clone)]
pub enum Oracle {
    /// Ranges that follow from the steps of a built-in op.
    Derived(&'static dyn Definition),
    /// A reference for one row, and how far it moves when it is shaken.
    Measured(Arc<Reference>),
    /// A function that judges one row's results. Floats are also held to any reference.
    Accepting(Arc<Acceptor>, Option<Arc<Reference>>),
    /// Nothing but the kernel's own answers to other inputs.
    None,
}

impl Oracle {
    pub fn definition(&self) -> Option<&'static dyn Definition> {
        if let Self::Derived(definition) = self { Some(*definition) } else { None }
    }

    pub fn reference(&self) -> Option<&Reference> {
        match self {
            Self::Measured(reference) | Self::Accepting(_, Some(reference)) => Some(&**reference),
            _ => None,
        }
    }
}

/// How each cell of each result was judged.
type CellVerdicts = Result<Vec<Vec<Strictness>>, Stop>;

/// `takes` says whether the kernel may be given another input.
pub fn judge(
    oracle: &Oracle,
    input @ Input { signature, batch }: Input,
    takes: &dyn Fn(&Batch) -> bool,
    caller: &mut dyn AnyCaller,
) -> Result<(), Stop> {
    let rules = caller.capabilities().rules();
    // A reference that is at fault should say so before the kernel is blamed.
    let mut rows =
        oracle.reference().map(|it| RowAnswers::new(it, input, rules.grade)).transpose()?;
    let mut verify = |results: &KernelResults, caller: &mut dyn AnyCaller| -> CellVerdicts {
        let actual = &results.rows;
        let mut cells = match oracle {
            Oracle::Derived(definition) => {
                Ranges::of(*definition, input, caller.limits()).judge(rules, actual)?
            }
            Oracle::Measured(_) => vec![Vec::new(); actual.len()],
            Oracle::Accepting(accepts, _) => require_accepted(&**accepts, input, actual)?,
            Oracle::None => SelfComparison::new(input, rules.grade, caller, actual).judge(takes)?,
        };
        for (result, (_, role)) in signature.results().into_iter().enumerate() {
            let is_open = matches!(oracle, Oracle::Accepting(..))
                && Format::of(actual[result].dtype()).is_none();
            if let Some(rows) = rows.as_mut().filter(|_| !is_open) {
                cells[result] = rows.judge(result, &actual[result])?;
            }
            role.padding_in(batch)
                .into_iter()
                .for_each(|part| cells[result][part].fill(Strictness::Unjudged));
        }
        results.require_out_returned(signature)?;
        results.require_zero_spare_gradients(signature)?;
        Ok(cells)
    };

    let first = KernelResults::ask(caller, input, TrapSet::Usual)?;
    let cells = verify(&first, caller).map_err(|stop| diagnose(stop, oracle, input, caller))?;
    let counts = zip(signature.results(), &cells)
        .map(|((_, role), cells)| CellCounts::of(&role.own_parts_in(batch), cells));
    caller.count_cells(counts.collect());

    let must_repeat = caller.capabilities().repeatable;
    // With no reference, the first verdict has had a second run already.
    let is_compared = matches!(oracle, Oracle::None);
    if !caller.wants_second_run() || (is_compared && !must_repeat) {
        return Ok(());
    }
    let second = KernelResults::ask(caller, input, TrapSet::Other)?;
    let change = first_change(&first.rows, &second.rows, &cells);
    caller.count_second_run(change.is_none());
    let Some((result, position)) = change else { return Ok(()) };
    if !is_compared {
        verify(&second, caller).map_err(|stop| {
            stop.amended(|wrong| wrong.finding = wrong.finding.on_a_second_run())
        })?;
    }
    if must_repeat {
        let detail = format!(
            "on a second run, {}, where it was {}, though the kernel claims to be repeatable",
            answers::cell(&second.rows[result], position),
            answers::number_text(&first.rows[result], position)
        );
        return Err(about(signature, result, Symptom::Unrepeatable, &detail).into());
    }
    Ok(())
}

/// Other calls may show why a cell is out of range, and whether a looser grade is to blame.
fn diagnose(stop: Stop, oracle: &Oracle, input: Input, caller: &mut dyn AnyCaller) -> Stop {
    stop.amended(|wrong| {
        let Some(cell) = wrong.cell.as_mut().filter(|cell| cell.corrected.is_some()) else {
            return;
        };
        // If another call springs a trap, the caller has that to report instead.
        let again = caller.has_traps().then(|| KernelResults::ask(caller, input, TrapSet::Other));
        let is_unwritten = |again: KernelResults| {
            follows_poison([&cell.actual, &again.stored[cell.result]], cell.position)
        };
        if again.and_then(Result::ok).is_some_and(is_unwritten) {
            cell.would_pass_with.clear();
            wrong.finding = unwritten(input.signature, cell);
        } else if input.batch.is_random
            && cell.would_pass_with.contains_key("grade")
            && is_systematic(cell, oracle, input, caller) == Some(true)
        {
            cell.would_pass_with.clear();
        }
    })
}

/// Whether the errors stay as they were when each input moves by a gap, as those of rounding do not.
fn is_systematic(
    cell: &WrongCell,
    oracle: &Oracle,
    input: Input,
    caller: &mut dyn AnyCaller,
) -> Option<bool> {
    let (rules, plain, mut rng) = (caller.capabilities().rules(), input.plain(), Rng::with_seed(0));
    let moved = Input { batch: &plain, ..input }.tensors(|role, tensor| {
        let format = unit_format(tensor.dtype(), Grade::Strict)?;
        Some(like(tensor, shaken(tensor, role, format, || either_way(&mut rng, 1.0))))
    });
    let input = Input { batch: &moved, ..input };
    let actual = KernelResults::ask(caller, input, TrapSet::Usual).ok()?.rows;
    let real = match oracle {
        Oracle::Derived(definition) => {
            let ranges = Ranges::of(*definition, input, caller.limits());
            ranges.of_result(rules, cell.result, &actual).ok()?.nearest().clone()
        }
        _ => RowAnswers::new(oracle.reference()?, input, rules.grade)
            .ok()?
            .nearest()
            .swap_remove(cell.result),
    };
    let errors =
        |own, right| zip(numbers_of(own), numbers_of(right)).map(|(own, right)| own - right);
    let pairs =
        zip(errors(&cell.actual, cell.corrected.as_ref()?), errors(&actual[cell.result], &real));
    let wrong = pairs.filter(|(first, _)| first.abs() > 0.0);
    let (change, size) = wrong.fold((0.0, 0.0), |(change, size), (first, second): (f64, f64)| {
        (change + (second - first).powi(2), size + first.powi(2))
    });
    Some(change < size / 4.0)
}

/// The result and the position of the first judged cell whose bits differ. Any NaN is like another.
fn first_change(
    first: &[AnyTensor],
    second: &[AnyTensor],
    cells: &[Vec<Strictness>],
) -> Option<(usize, usize)> {
    (0..first.len()).filter(|&result| first[result] != second[result]).find_map(|result| {
        let pair = [&first[result], &second[result]];
        let numbers = pair.map(numbers_of);
        let are_nan = |at: usize| numbers.iter().all(|numbers| numbers[at].is_nan());
        let is_change =
            |(at, (a, b))| a != b && !are_nan(at) && cells[result][at] != Strictness::Unjudged;
        Some((result, zip(elements(pair[0]), elements(pair[1])).enumerate().position(is_change)?))
    })
}

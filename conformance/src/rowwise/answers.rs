//! Getting a kernel's results, holding each cell to its range, and saying what is wrong with one.

use std::collections::BTreeMap;
use std::iter::zip;
use std::ops::Range;

use jagcheck_reference::arithmetic::{Bounded, Cell, Format, read_floats, write_floats};
use jagcheck_types::{AnyTensor, DType, Result};

use crate::model::answer::Value;
use crate::model::caller::{AnyCaller, Criterion, Excess, Stop, Strictness, TrapSet, WrongCell};
use crate::model::finding::{Finding, Symptom};
use crate::op::compare::same;
use crate::op::render::element_text;
use crate::op::tensors::{count, elements, gather, like, numbers_of, tensor_of, unravel};
use crate::rowwise::batch::Batch;
use crate::rowwise::input::Input;
use crate::rowwise::noise::excesses;
use crate::rowwise::signature::{SOLE_RESULT, Signature};
use crate::rowwise::stored::{SpareRows, StoredIn};

/// What a kernel gave, in the right form.
pub struct KernelResults {
    /// The results, the new values and the gradients, with any spare rows that they have.
    pub stored: Vec<AnyTensor>,
    /// The same, without the spare rows.
    pub rows: Vec<AnyTensor>,
    /// What it returned, if it has also filled `out`.
    returned: Vec<AnyTensor>,
}

impl KernelResults {
    pub fn ask(
        caller: &mut dyn AnyCaller,
        input @ Input { signature, batch }: Input,
        traps: TrapSet,
    ) -> Result<Self, Stop> {
        let mut stored: Vec<AnyTensor> = match caller.call(batch, traps)? {
            Value::Tensor(tensor) => vec![tensor],
            other => {
                other.try_into().map_err(|_| Symptom::WrongForm.with("the answer is no tensor"))?
            }
        };
        let (roles, mut rows) = (signature.results(), Vec::new());
        for (result, (tensor, (name, role))) in zip(&mut stored, &roles).enumerate() {
            let (shape, dtype) = (role.shape_in(batch), role.dtype_in(batch));
            let Some(pool) = input.pool_of_result(result) else {
                rows.push(SpareRows::of(role, batch).undo(tensor, &shape));
                require_form(name, &rows[result], dtype, &shape)?;
                continue;
            };
            require_form(name, tensor, dtype, &pool.pages.shape(pool.name))?;
            if role.is_updated {
                require_unused_unchanged(&pool, result, tensor)?;
            }
            *tensor = pool.pages.rows_of(pool.name, tensor);
            rows.push(tensor.clone());
        }
        let has_returned = signature.has_out && stored.len() > roles.len();
        let returned = if has_returned { stored.split_off(roles.len()) } else { Vec::new() };
        same(Symptom::WrongForm, "the number of results", roles.len(), stored.len())?;
        Ok(Self { stored, rows, returned })
    }

    /// An optimizer adds the gradient of a spare row like any other.
    pub fn require_zero_spare_gradients(&self, signature: &Signature) -> Result<(), Stop> {
        for result in signature.returns.len()..self.stored.len() {
            let (stored, own) = (&self.stored[result], count(&self.rows[result]));
            if own < count(stored) {
                let bound = |at| if at < own { f64::INFINITY } else { 0.0 };
                let cells = (0..count(stored)).map(|at| [0.0, bound(at), 0.0]);
                let zeros = Bounded::around(stored.dtype(), stored.shape(), cells);
                require_within(signature, result, &zeros, stored).map_err(|stop| {
                    stop.amended(|wrong| wrong.finding.detail += ", since its row is spare")
                })?;
            }
        }
        Ok(())
    }

    /// A caller may use either `out` or what was returned. A tensor of another size is no result.
    pub fn require_out_returned(&self, signature: &Signature) -> Result<(), Stop> {
        for (result, returned) in self.returned.iter().enumerate() {
            let out = &self.rows[result];
            if ![count(out), count(&self.stored[result])].contains(&count(returned)) {
                continue;
            }
            let as_out =
                numbers_of(&tensor_of(out.dtype(), returned.shape(), numbers_of(returned)));
            let differs = |(a, b): (f64, f64)| a != b && !(a.is_nan() && b.is_nan());
            let Some(position) = zip(numbers_of(out), as_out).position(differs) else { continue };
            let (cell, kept) = (cell(returned, position), number_text(out, position));
            let detail = format!("in what it returned, {cell}, but it wrote {kept} to out");
            let criterion = Criterion::Range(gather(out, &[2], &mut [position; 2].into_iter()));
            let cell = wrong_cell(self.stored.len() + result, returned, position, criterion);
            return Err(Stop::at(cell, about(signature, result, Symptom::WrongValue, &detail)));
        }
        Ok(())
    }
}

fn require_form(
    name: &str,
    tensor: &AnyTensor,
    dtype: DType,
    shape: &[usize],
) -> Result<(), Finding> {
    if tensor.shape() != shape {
        same(Symptom::WrongForm, &format!("the shape of {name}"), shape, tensor.shape())
    } else if tensor.dtype() != dtype {
        Err(Symptom::WrongForm
            .with(format!("the dtype of {name} is {}, not {dtype}", tensor.dtype())))
    } else {
        Ok(())
    }
}

fn require_unused_unchanged(pool: &StoredIn, result: usize, after: &AnyTensor) -> Result<(), Stop> {
    let Some((position, right)) = pool.stray_change(after) else { return Ok(()) };
    let place = match pool.row_before(position) {
        Some(row) => format!("past the last item of row {row}"),
        None => "which belongs to no row".into(),
    };
    let detail = format!(
        "it wrote {} to {} at index {:?}, {place}",
        number_text(after, position),
        pool.name,
        pool.index_of(position)
    );
    let criterion = Criterion::Unchanged(gather(&right, &[2], &mut [position; 2].into_iter()));
    let corrected = Some(with_plain_nan(&right));
    let cell = WrongCell { corrected, ..wrong_cell(result, after, position, criterion) };
    Err(Stop::at(cell, Symptom::InputChanged.with(detail)))
}

pub fn wrong_cell(
    result: usize,
    actual: &AnyTensor,
    position: usize,
    criterion: Criterion,
) -> WrongCell {
    let (actual, would_pass_with) = (with_plain_nan(actual), BTreeMap::new());
    WrongCell { result, position, actual, corrected: None, criterion, would_pass_with }
}

/// No payload is judged, and that of poison would only puzzle a reader.
fn with_plain_nan(tensor: &AnyTensor) -> AnyTensor {
    let floats = read_floats(tensor);
    if !floats.iter().any(|it| it.is_nan()) {
        return tensor.clone();
    }
    like(tensor, floats.into_iter().map(|it| if it.is_nan() { f64::NAN } else { it }))
}

/// Requires each cell of one result to be in its range, and on random values, their errors to be noise.
pub fn require_right(
    Input { signature, batch }: Input,
    result: usize,
    ranges: &Bounded,
    actual: &AnyTensor,
) -> Result<(), Stop> {
    require_within(signature, result, ranges, actual)?;
    let numbers = if batch.is_random { read_floats(actual) } else { return Ok(()) };
    let Some(excess) = excesses(ranges.cells(), &numbers).next() else { return Ok(()) };
    let (position, mut corrected) = (excess.worst(&numbers), numbers.clone());
    zip(&excess.positions, &excess.real).for_each(|(&at, &real)| corrected[at] = real);
    let corrected = with_plain_nan(&like(actual, corrected));
    let detail = format!(
        "{}; {}, but should be about {}",
        excess_text(&excess, actual, &numbers),
        cell(actual, position),
        number_text(&corrected, position)
    );
    let mut cell = wrong_cell(result, actual, position, Criterion::Noise(excess));
    cell.corrected = Some(corrected);
    Err(Stop::at(cell, about(signature, result, signature.symptom_in(result), &detail)))
}

/// The runs of cells for which [`require_right`] would fail, in the order in which it looks.
pub fn suspects(batch: &Batch, ranges: &Bounded, actual: &AnyTensor) -> Vec<Range<usize>> {
    let mut all: Vec<_> = wrong_cells(ranges, actual).into_iter().map(|at| at..at + 1).collect();
    if batch.is_random {
        let span = |Excess { positions, .. }| positions[0]..positions[positions.len() - 1] + 1;
        all.extend(excesses(ranges.cells(), &read_floats(actual)).map(span));
    }
    all
}

fn excess_text(excess: &Excess, actual: &AnyTensor, numbers: &[f64]) -> String {
    let Excess { positions, ratio, .. } = excess;
    let [first, last] = [0, positions.len() - 1].map(|at| unravel(positions[at], actual.shape()));
    let digits = usize::from(*ratio < 10.0);
    let factor = excess.factor(numbers).map(|it| format!(", as if multiplied by {it:.3}"));
    format!(
        "the errors of cells {first:?} to {last:?} are {ratio:.digits$} times what rounding explains{}",
        factor.unwrap_or_default()
    )
}

/// Names the first cell that is out of its range.
fn require_within(
    signature: &Signature,
    result: usize,
    ranges: &Bounded,
    actual: &AnyTensor,
) -> Result<(), Stop> {
    let wrong = wrong_cells(ranges, actual);
    let Some(&position) = wrong.first() else { return Ok(()) };
    let ends = ends(ranges, position);
    let [low, high] = [0, 1].map(|end| number_text(&ends, end));
    let range = if low == high { low } else { format!("from {low} to {high}") };
    let mut detail = format!("{}, but must be {range}", cell(actual, position));
    if wrong.len() > 1 {
        detail += &format!(" ({} of {} cells are wrong)", wrong.len(), count(actual));
    }
    let mut cell = wrong_cell(result, actual, position, Criterion::Range(ends));
    cell.corrected = Some(corrected(ranges, &cell.actual));
    Err(Stop::at(cell, about(signature, result, signature.symptom_in(result), &detail)))
}

/// A finding about one of the results, which it names unless that goes without saying.
pub fn about(signature: &Signature, result: usize, symptom: Symptom, detail: &str) -> Finding {
    match &signature.results()[..] {
        [(name, _)] if name == SOLE_RESULT => symptom.with(detail),
        all => symptom.with(format!("in {}, {detail}", all[result].0)),
    }
}

/// Whether a cell looks like the first poison, and is something else under the second.
pub fn follows_poison([first, second]: [&AnyTensor; 2], position: usize) -> bool {
    let [first, second] = [first, second].map(|it| gather(it, &[], &mut (position..=position)));
    match (&read_floats(&first)[..], &read_floats(&second)[..]) {
        ([first], [second]) => first.is_nan() && !second.is_nan(),
        _ => first != second,
    }
}

pub fn unwritten(signature: &Signature, wrong: &WrongCell) -> Finding {
    let cell = cell(&wrong.actual, wrong.position);
    let detail = format!("{cell}, which comes from memory that nothing had written");
    about(signature, wrong.result, Symptom::Unwritten, &detail)
}

/// The positions of the cells that are out of range, in a result of the right form.
pub fn wrong_cells(ranges: &Bounded, actual: &AnyTensor) -> Vec<usize> {
    match Format::of(actual.dtype()) {
        Some(_) => {
            let numbers = read_floats(actual);
            (0..numbers.len()).filter(|&at| !ranges.cells()[at].allows(numbers[at])).collect()
        }
        None if ranges.nearest() == actual => Vec::new(),
        None => {
            let pairs = zip(elements(ranges.nearest()), elements(actual)).enumerate();
            pairs.filter(|(_, (right, own))| right != own).map(|(at, _)| at).collect()
        }
    }
}

pub fn strictness(ranges: &Bounded) -> Vec<Strictness> {
    match ranges.cells() {
        [] => vec![Strictness::Exact; count(ranges.nearest())],
        cells => cells.iter().map(Strictness::from).collect(),
    }
}

/// The lowest and the highest right answer for one cell.
pub fn ends(ranges: &Bounded, position: usize) -> AnyTensor {
    match ranges.cells().get(position) {
        // Adding 0 takes the sign from a zero, which is not judged.
        Some(cell) => write_floats(
            ranges.nearest().dtype(),
            &[2],
            [cell.low + 0.0, cell.high + 0.0].into_iter(),
        ),
        None => gather(ranges.nearest(), &[2], &mut [position; 2].into_iter()),
    }
}

/// The answer with each wrong cell replaced by the real result.
pub fn corrected(ranges: &Bounded, actual: &AnyTensor) -> AnyTensor {
    let correct = |(cell, it): (&Cell, f64)| if cell.allows(it) { it } else { cell.value };
    match ranges.cells() {
        [] => ranges.nearest().clone(),
        cells => {
            let numbers = zip(cells, read_floats(actual)).map(correct);
            write_floats(actual.dtype(), actual.shape(), numbers)
        }
    }
}

pub fn cell(tensor: &AnyTensor, position: usize) -> String {
    format!("cell {:?} is {}", unravel(position, tensor.shape()), number_text(tensor, position))
}

/// The bits of a NaN are not judged, and so are not shown.
pub fn number_text(tensor: &AnyTensor, position: usize) -> String {
    match read_floats(&gather(tensor, &[], &mut (position..=position)))[..] {
        [number] if !number.is_finite() => number.to_string(),
        _ => element_text(tensor, position),
    }
}

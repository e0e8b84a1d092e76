//! Getting a kernel's results, and holding each to its ranges.

use std::collections::BTreeMap;
use std::iter::zip;

use jagcheck_reference::arithmetic::{Bounded, Format, read_floats, write_floats};
use jagcheck_types::AnyTensor;

use crate::model::examination::{Evidence, Examinee, Judged, Standard, Stop, Strictness, Traps};
use crate::model::finding::{Finding, Symptom};
use crate::rowwise::batch::Batch;
use crate::rowwise::edit::{like, numbers_of, tensor_of};
use crate::rowwise::role::Role;
use crate::rowwise::signature::Signature;
use crate::spec::compare::same;
use crate::spec::ranges;
use crate::spec::tensors::{count, elements, gather, only};

/// What a kernel gave, in the right form.
pub struct Results {
    /// The results and then the gradients, with any spare rows that they have.
    pub whole: Vec<AnyTensor>,
    /// The same, without the spare rows.
    pub rows: Vec<AnyTensor>,
    /// What it returned, if it has also filled `out`.
    returned: Vec<AnyTensor>,
}

impl Results {
    pub fn ask(
        target: &mut dyn Examinee,
        (signature, batch): (&Signature, &Batch),
        traps: Traps,
    ) -> Result<Self, Stop> {
        let no_tensors = |_| Symptom::WrongForm.with("the answer is no list of tensors");
        let tensors: Vec<AnyTensor> =
            target.answer(batch, traps)?.try_into().map_err(no_tensors)?;
        let (mut whole, mut rows): (Vec<_>, _) =
            (tensors.into_iter().map(with_plain_nan).collect(), Vec::new());
        let roles = signature.results();
        for (tensor, (name, role)) in whole.iter().zip(&roles) {
            let shape = role.shape_in(batch);
            let has_spare_rows = role.ragged_axis().is_some()
                && batch.spare_rows > 0
                && tensor.shape().first() == Some(&(shape[0] + batch.spare_rows));
            let tensor = if has_spare_rows { only(tensor, 0, 0..shape[0]) } else { tensor.clone() };
            same(Symptom::WrongForm, &format!("the shape of {name}"), &shape[..], tensor.shape())?;
            let (expected, actual) = (role.dtype_in(batch), tensor.dtype());
            if expected != actual {
                let detail = format!("the dtype of {name} is {actual}, not {expected}");
                return Err(Symptom::WrongForm.with(detail).into());
            }
            rows.push(tensor);
        }
        let has_returned = signature.has_out && whole.len() > roles.len();
        let returned = if has_returned { whole.split_off(roles.len()) } else { Vec::new() };
        same(Symptom::WrongForm, "the number of results", roles.len(), whole.len())?;
        Ok(Self { whole, rows, returned })
    }

    /// An optimizer adds the gradient of a spare row like any other.
    pub fn require_zero_spare_gradients(&self, signature: &Signature) -> Result<(), Stop> {
        for result in signature.returns.len()..self.whole.len() {
            let (whole, own) = (&self.whole[result], count(&self.rows[result]));
            if own < count(whole) {
                let bound = |at| if at < own { f64::INFINITY } else { 0.0 };
                let cells = (0..count(whole)).map(|at| (0.0, bound(at)));
                let zeros = Bounded::around(whole.dtype(), whole.shape(), cells);
                require_within((signature, result), &zeros, whole).map_err(|stop| match stop {
                    Stop::Wrong(Finding { symptom, detail, .. }, evidence) => {
                        Stop::Wrong(symptom.with(detail + ", since its row is spare"), evidence)
                    }
                    other => other,
                })?;
            }
        }
        Ok(())
    }

    /// A caller may use either `out` or what was returned. A tensor of another size is no result.
    pub fn require_out_returned(&self, signature: &Signature) -> Result<(), Stop> {
        for (result, returned) in self.returned.iter().enumerate() {
            let out = &self.rows[result];
            if ![count(out), count(&self.whole[result])].contains(&count(returned)) {
                continue;
            }
            let as_out =
                numbers_of(&tensor_of(out.dtype(), returned.shape(), numbers_of(returned)));
            let differs = |(a, b): (f64, f64)| a != b && !(a.is_nan() && b.is_nan());
            let Some(position) = zip(numbers_of(out), as_out).position(differs) else { continue };
            let (cell, kept) =
                (ranges::cell(returned, position), ranges::number_text(out, position));
            let detail = format!("in what it returned, {cell}, but it wrote {kept} to out");
            let evidence = Evidence {
                result: self.whole.len() + result,
                position,
                actual: returned.clone(),
                corrected: None,
                standard: Standard::Range(gather(out, &[2], &mut [position; 2].into_iter())),
                would_pass_with: BTreeMap::new(),
            };
            let finding = about(signature, result, Symptom::WrongValue, &detail);
            return Err(Stop::Wrong(finding, Some(evidence.into())));
        }
        Ok(())
    }
}

/// No payload is judged, and that of poison would only puzzle a reader.
fn with_plain_nan(tensor: AnyTensor) -> AnyTensor {
    let floats = read_floats(&tensor);
    if !floats.iter().any(|it| it.is_nan()) {
        return tensor;
    }
    like(&tensor, floats.into_iter().map(|it| if it.is_nan() { f64::NAN } else { it }))
}

/// How a result that lies in these ranges has been judged.
pub fn judged((role, batch): (&Role, &Batch), ranges: &Bounded) -> Judged {
    let cells: Vec<_> = match ranges.cells() {
        [] => vec![Strictness::Exact; count(ranges.nearest())],
        cells => cells.iter().map(Strictness::from).collect(),
    };
    Judged::of(&role.own_parts_in(batch), &cells)
}

/// The positions of the cells that are out of range.
pub fn wrong_cells(ranges: &Bounded, actual: &AnyTensor) -> Vec<usize> {
    let verdicts: Vec<bool> = match Format::of(actual.dtype()) {
        Some(_) => {
            ranges.cells().iter().zip(read_floats(actual)).map(|(a, b)| a.allows(b)).collect()
        }
        None => elements(ranges.nearest()).zip(elements(actual)).map(|(a, b)| a == b).collect(),
    };
    (0..verdicts.len()).filter(|&at| !verdicts[at]).collect()
}

/// Requires each cell of one result to be in its range.
pub fn require_within(
    (signature, result): (&Signature, usize),
    ranges: &Bounded,
    actual: &AnyTensor,
) -> Result<(), Stop> {
    let Err(finding) = ranges::judge(ranges, &actual.clone().into()) else { return Ok(()) };
    let position = wrong_cells(ranges, actual)[0];
    let range = match ranges.cells().get(position) {
        Some(cell) => write_floats(actual.dtype(), &[2], [cell.low, cell.high].into_iter()),
        None => gather(ranges.nearest(), &[2], &mut [position; 2].into_iter()),
    };
    let symptom = signature.symptom_in(result);
    let evidence = Evidence {
        result,
        position,
        actual: actual.clone(),
        corrected: Some(ranges::corrected(ranges, actual)),
        standard: Standard::Range(range),
        would_pass_with: BTreeMap::new(),
    };
    Err(Stop::Wrong(about(signature, result, symptom, &finding.detail), Some(evidence.into())))
}

/// A finding about one of the results, which it names if there are several.
pub fn about(signature: &Signature, result: usize, symptom: Symptom, detail: &str) -> Finding {
    match &signature.results()[..] {
        [_] => symptom.with(detail),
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

pub fn unwritten(signature: &Signature, evidence: &Evidence) -> Finding {
    let cell = ranges::cell(&evidence.actual, evidence.position);
    let detail = format!("{cell}, which comes from memory that nothing had written");
    about(signature, evidence.result, Symptom::Unwritten, &detail)
}

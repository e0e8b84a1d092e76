//! Getting a kernel's results, and holding each to its ranges.

use std::collections::BTreeMap;

use jagcheck_reference::arithmetic::{Bounded, Format, read_floats, write_floats};
use jagcheck_types::AnyTensor;

use crate::model::examination::{Evidence, Examinee, Standard, Stop, Traps};
use crate::model::finding::{Finding, Symptom};
use crate::rowwise::batch::Batch;
use crate::rowwise::signature::Signature;
use crate::spec::compare::same;
use crate::spec::ranges;
use crate::spec::tensors::{elements, gather, only};

/// The results and then the gradients, in the right form and without any spare rows.
pub fn results(
    target: &mut dyn Examinee,
    (signature, batch): (&Signature, &Batch),
    traps: Traps,
) -> Result<Vec<AnyTensor>, Stop> {
    let no_tensors = |_| Symptom::WrongForm.with("the answer is no list of tensors");
    let mut tensors: Vec<AnyTensor> =
        target.answer(batch, traps)?.try_into().map_err(no_tensors)?;
    let roles = signature.results();
    for (tensor, (name, role)) in tensors.iter_mut().zip(&roles) {
        let shape = role.shape_in(batch);
        let has_spare =
            |&&size: &&usize| role.ragged_axis().is_some() && size == shape[0] + batch.spare_rows;
        if batch.spare_rows > 0 && tensor.shape().first().filter(has_spare).is_some() {
            *tensor = only(tensor, 0, 0..shape[0]);
        }
        same(Symptom::WrongForm, &format!("the shape of {name}"), &shape[..], tensor.shape())?;
        // No payload is judged, and that of poison would only puzzle a reader.
        let floats = read_floats(tensor);
        if floats.iter().any(|it| it.is_nan()) {
            let plain = floats.into_iter().map(|it| if it.is_nan() { f64::NAN } else { it });
            *tensor = write_floats(tensor.dtype(), tensor.shape(), plain);
        }
        let (expected, actual) = (role.dtype_in(batch), tensor.dtype());
        if expected != actual {
            let detail = format!("the dtype of {name} is {actual}, not {expected}");
            return Err(Symptom::WrongForm.with(detail).into());
        }
    }
    same(Symptom::WrongForm, "the number of results", roles.len(), tensors.len())?;
    Ok(tensors)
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
    let is_gradient = result >= signature.returns.len();
    let symptom = if is_gradient { Symptom::WrongGradient } else { Symptom::WrongValue };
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

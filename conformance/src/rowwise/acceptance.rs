//! Judging an op that has many right answers, by a function that looks at each row's.

use std::iter::zip;

use jagcheck_types::AnyTensor;

use crate::model::caller::{Criterion, Stop, Strictness};
use crate::model::finding::Symptom;
use crate::op::tensors::{count, numbers_of};
use crate::rowwise::answers::wrong_cell;
use crate::rowwise::input::Input;
use crate::rowwise::options::Options;
use crate::rowwise::row_reference::{ByRow, inputs_by_row, plain_values};

/// It gets one row's arguments and then its results, as a reference gets its arguments.
pub type Acceptor = dyn Fn(&[AnyTensor], &Options) -> Acceptance + Send + Sync;

/// What a function has made of one row's results. Each text completes "The function …".
#[derive(Debug)]
pub enum Acceptance {
    /// They are right.
    Accepted,
    /// They are wrong.
    Refused(String),
    /// The function is at fault.
    Broken(String),
}

/// Gives how each cell of each result was judged. No gradient is.
pub fn require_accepted(
    accepts: &Acceptor,
    input @ Input { signature, batch }: Input,
    actual: &[AnyTensor],
) -> Result<Vec<Vec<Strictness>>, Stop> {
    let results: Vec<_> =
        zip(&signature.returns, actual).map(|(role, it)| ByRow::new(role, batch, it)).collect();
    let mut cells: Vec<_> = actual.iter().map(|it| vec![Strictness::Unjudged; count(it)]).collect();
    let plain_values = plain_values(input);
    for (row, arguments) in inputs_by_row(batch, &signature.arguments).enumerate() {
        let first = results.iter().position(|result| !result.parts[row].is_empty());
        let (Some(arguments), Some(first)) = (arguments, first) else { continue };
        let tensors: Vec<_> =
            arguments.into_iter().chain(results.iter().map(|it| it.row(row))).collect();
        match accepts(&tensors, &plain_values) {
            Acceptance::Accepted => {}
            Acceptance::Broken(flaw) => {
                return Err(Symptom::BrokenLaw.with(format!("accepts {flaw}")).into());
            }
            Acceptance::Refused(reason) => {
                let refused =
                    results.iter().map(|it| (it.parts[row].clone(), numbers_of(&it.row(row))));
                let position = results[first].parts[row].start;
                let cell = wrong_cell(
                    first,
                    &actual[first],
                    position,
                    Criterion::Refused(refused.collect()),
                );
                return Err(Stop::at(
                    cell,
                    Symptom::WrongValue.with(format!("for row {row}, accepts {reason}")),
                ));
            }
        }
        for (cells, result) in zip(&mut cells, &results) {
            cells[result.parts[row].clone()].fill(Strictness::Bounded);
        }
    }
    Ok(cells)
}

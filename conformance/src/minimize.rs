//! Shrinking a failure to a case from which no simpler one fails in the same way.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use jagcheck_types::Limits;

use crate::classes::Classes;
use crate::judge::{Defendant, Judge, Outcome, Truth};
use crate::{Answer, Case, Failure, Setup, Symptom};

/// Past this, the smallest case so far is reported.
const PATIENCE: Duration = Duration::from_secs(20);
/// The same, where each step costs a program a restart.
const PATIENCE_WITH_RESTARTS: Duration = Duration::from_secs(60);

/// `is_excused` says which cases are expected to fail, so that shrinking does not drift to them.
pub fn minimize(
    judge: &mut Judge,
    target: &mut Defendant,
    mut failure: Failure,
    limits: &Limits,
    is_excused: impl Fn(&Classes) -> bool,
) -> Failure {
    let started = Instant::now();
    let patience = if failure.symptom.is_breakdown() { PATIENCE_WITH_RESTARTS } else { PATIENCE };
    // A simpler input can have a far larger answer, such as a huge row count with its cut gone.
    let mut modest = *limits;
    modest.output_bytes = limits.output_bytes.min((1 << 20) + 2 * answer_bytes(&failure));
    let is_about_limits = Truth::of(&failure.case, limits).is_past_limits();

    let mut attempt = |case: Case, failure: &Failure, is_hurried| {
        target.is_hurried = is_hurried;
        let mut truth = Truth::of(&case, &modest);
        if truth.is_past_limits() {
            let needs_too_much = is_about_limits && exceeds(&case, &modest, limits);
            truth = needs_too_much.then(|| Truth::of(&case, limits))?;
        }
        match (!is_excused(&truth.classes)).then(|| judge.judge(target, &case, &truth))? {
            Outcome::Failed(finding, actual) if finding.symptom == failure.symptom => {
                Some(Failure::new(&failure.target, case, finding, actual, &truth))
            }
            _ => None,
        }
    };
    let original = failure.clone();
    // Two steps can undo each other, such as numbering all the inputs and numbering one alone.
    let (hasher, mut visited) = (RandomState::new(), HashSet::new());
    while let Some(simpler) = candidates(&failure.case)
        .take_while(|_| started.elapsed() < patience)
        .filter_map(|case| attempt(case, &failure, true))
        .find(|simpler| visited.insert(hasher.hash_one(simpler.case.to_string())))
    {
        failure = Failure { found_after: failure.found_after, ..simpler };
    }
    // Haste can take a slow answer for a hang, so the hang that is reported gets the whole wait.
    let is_in_doubt = failure.symptom == Symptom::Timeout && !visited.is_empty();
    match is_in_doubt.then(|| attempt(failure.case.clone(), &failure, false)) {
        Some(Some(confirmed)) => Failure { found_after: failure.found_after, ..confirmed },
        Some(None) => original,
        None => failure,
    }
}

fn candidates(case: &Case) -> impl Iterator<Item = Case> + use<> {
    let with = |call, setup| Case { id: case.id.clone(), call, setup, expect: None };
    let (own, plain) = (case.setup, Setup::default());
    let setups = [
        plain,
        Setup { placement: own.placement, ..plain },
        Setup { placement: plain.placement, ..own },
    ];
    let setups = setups
        .into_iter()
        .filter(|setup| *setup != own)
        .map(|setup| with(case.call.clone(), setup));
    let calls = case.call.0.simpler().into_iter().map(|call| with(call, own));
    setups.chain(calls).collect::<Vec<_>>().into_iter()
}

/// Whether a case that is past `modest` is past `limits` too, found without computing its answer.
fn exceeds(case: &Case, modest: &Limits, limits: &Limits) -> bool {
    match case.call.reference(modest) {
        Err(jagcheck_types::Error::OutputLimit { bytes, .. }) => {
            bytes > limits.output_bytes as u128
        }
        _ => true,
    }
}

fn answer_bytes(failure: &Failure) -> usize {
    if let Some(Answer::Ok(value)) = &failure.case.expect { value.bytes() } else { 0 }
}

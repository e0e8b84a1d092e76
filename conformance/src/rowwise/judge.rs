//! Judging a kernel on one batch, by whatever says which answers are right.

use std::sync::Arc;

use jagcheck_types::{AnyTensor, Error, Limits, Rules};

use crate::model::answer::Answer;
use crate::model::examination::{Examined, Examinee, Stop, Terms, Traps};
use crate::model::finding::Symptom;
use crate::rowwise::answers::{Results, about, follows_poison, judged, require_within, unwritten};
use crate::rowwise::batch::Batch;
use crate::rowwise::built_in::Kind;
use crate::rowwise::consistency::SelfComparison;
use crate::rowwise::edit::{Editor, numbers_of};
use crate::rowwise::gradients;
use crate::rowwise::per_row::{Reference, RowAnswers};
use crate::rowwise::signature::Signature;
use crate::spec::ranges::Ranges;

/// What says which answers are right.
#[derive(Clone)]
pub enum Meaning {
    BuiltIn(Kind),
    Reference(Arc<Reference>),
    Unknown,
}

impl Meaning {
    pub fn kind(&self) -> Option<Kind> {
        if let Self::BuiltIn(kind) = self { Some(*kind) } else { None }
    }
}

/// `takes` says whether the kernel may be given another input.
pub fn judge(
    meaning: &Meaning,
    input @ (signature, batch): (&Signature, &Batch),
    takes: impl Fn(&Batch) -> bool,
    terms: Terms,
    target: &mut dyn Examinee,
) -> Examined {
    let grade = terms.rules.grade;
    // A reference that is at fault should say so before the kernel is blamed.
    let mut rows = match meaning {
        Meaning::Reference(reference) => Some(RowAnswers::new(&**reference, input, grade)?),
        _ => None,
    };
    let results = Results::ask(target, input, Traps::Usual)?;
    let actual = &results.rows;
    let verdict = match (meaning, &mut rows) {
        (Meaning::BuiltIn(kind), _) => judge_built_in(*kind, input, actual, terms.rules),
        (_, Some(rows)) => rows.judge(actual),
        _ => SelfComparison::new(Editor { signature, batch }, grade, target, actual).judge(takes),
    };
    let verdict = verdict.and_then(|judged| {
        results.require_out_returned(signature)?;
        results.require_zero_spare_gradients(signature)?;
        Ok(judged)
    });
    match verdict {
        // Other traps may show the cause: a stray access, or memory that nothing wrote.
        Err(Stop::Wrong(finding, Some(mut evidence))) if evidence.corrected.is_some() => {
            let again = &Results::ask(target, input, Traps::Other)?.whole[evidence.result];
            if !follows_poison([&evidence.actual, again], evidence.position) {
                return Err(Stop::Wrong(finding, Some(evidence)));
            }
            evidence.would_pass_with.clear();
            Err(Stop::Wrong(unwritten(signature, &evidence), Some(evidence)))
        }
        Ok(judged) if terms.is_repeatable => {
            let again = Results::ask(target, input, Traps::Other)?.rows;
            let bits = |it: &AnyTensor| {
                numbers_of(it).into_iter().map(|it| (!it.is_nan()).then(|| it.to_bits()))
            };
            let changed = actual.iter().zip(&again).position(|(a, b)| !bits(a).eq(bits(b)));
            let detail = "a second run gave other bits, though the kernel claims to be repeatable";
            changed.map_or(Ok(judged), |at| {
                Err(about(signature, at, Symptom::Unrepeatable, detail).into())
            })
        }
        verdict => verdict,
    }
}

fn judge_built_in(
    kind: Kind,
    input @ (signature, batch): (&Signature, &Batch),
    actual: &[AnyTensor],
    rules: Rules,
) -> Examined {
    let broken = |error: Error| Symptom::BrokenLaw.with(format!("The reference failed: {error}"));
    let call = kind.arithmetic(input);
    let ranged = call.as_ref().and_then(|it| it.0.ranged());
    let forward = match ranged {
        Some(ranged) => ranged.ranges(rules, &Limits::DEFAULT).map_err(broken)?,
        None => kind.copied(input),
    };
    let mut verdict = require_within((signature, 0), &forward, &actual[0]);
    if let (Err(Stop::Wrong(_, Some(evidence))), Some(ranged)) = (&mut verdict, ranged) {
        let answer = Answer::Ok(actual[0].clone().into());
        let review =
            Ranges::of(ranged, &Limits::DEFAULT).map_err(broken)?.review(ranged, &answer, rules);
        evidence.would_pass_with = review.map(|it| it.would_pass_with).unwrap_or_default();
    }
    verdict?;
    let mut all = vec![judged((&signature.returns[0], batch), &forward)];
    let [_, first, ..] = actual else { return Ok(all) };
    let gradients = gradients::ranges(kind, input, (&forward, first), rules).map_err(broken)?;
    for (&argument, result) in signature.differentiated.iter().zip(1..) {
        require_within((signature, result), &gradients[argument], &actual[result])?;
        all.push(judged((&signature.arguments[argument].1, batch), &gradients[argument]));
    }
    Ok(all)
}

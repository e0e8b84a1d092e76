//! Reading a JSON report back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jagcheck_types::{AnyTensor, Limits, Rules};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::answer::{Answer, ErrorForm};
use crate::model::capabilities::declarations;
use crate::model::case::Case;
use crate::model::error::HarnessError;
use crate::model::finding::{ExpectedFailure, Finding, Symptom};
use crate::model::json::{check_depth, read_text};
use crate::op::registry::Registry;
use crate::report::failure::{Failure, Identity, Repeats, Script};
use crate::report::part::Part;
use crate::report::summary::{Excused, OpReport, Report, Scrutiny, Tally, Untested};

/// Enough of a report to find its place among others.
#[derive(Deserialize)]
#[serde(expecting = "a report")]
pub struct Heading {
    /// `None` if its run did not start, or wrote no report at its end.
    pub part: Option<Part>,
    pub errors: Vec<String>,
}

#[derive(Deserialize)]
struct ReportForm {
    seed: Option<u64>,
    seconds: f64,
    targets: Vec<String>,
    ops: Vec<OpForm>,
    failures: Vec<FailureForm>,
    excused: Vec<Excused>,
    stale_expectations: Vec<ExpectedFailure>,
    untested: Vec<Untested>,
    #[serde(default)]
    scrutiny: BTreeMap<String, Scrutiny>,
    stderr: BTreeMap<String, String>,
    warnings: Vec<String>,
    errors: Vec<String>,
    interrupted: bool,
    part: Part,
}

#[derive(Deserialize)]
struct OpForm {
    op: String,
    cases: u64,
    judged: u64,
    classes: BTreeMap<String, u64>,
    tallies: Vec<Tally>,
    #[serde(default)]
    unjudged: BTreeMap<String, u64>,
}

#[derive(Deserialize)]
struct FailureForm {
    target: String,
    symptom: Symptom,
    detail: String,
    case: Box<RawValue>,
    actual: Option<AnswerForm>,
    classes: Vec<String>,
    count: u64,
    found_after: u64,
    saved: Option<PathBuf>,
    stderr: String,
    repeats: Repeats,
    preceded_by: Vec<Box<RawValue>>,
    also_in: Vec<String>,
    #[serde(default)]
    would_pass_with: BTreeMap<String, String>,
    corrected: Option<AnyTensor>,
    script: Option<Script>,
    #[serde(default)]
    hints: Vec<String>,
    identity: Identity,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum AnswerForm {
    Ok(Box<RawValue>),
    Error(ErrorForm),
    Unsupported(String),
    Unimplemented,
    Failed(Finding),
}

impl Heading {
    pub fn read(path: &Path) -> Result<Self, HarnessError> {
        serde_json::from_str(&read_text(path)?).map_err(|error| no_report(path, error))
    }
}

impl Report {
    pub(super) fn read(path: &Path, ops: &Registry, limits: &Limits) -> Result<Self, HarnessError> {
        let form =
            serde_json::from_str(&read_text(path)?).map_err(|error| no_report(path, error))?;
        report(form, ops, limits).map_err(|error| no_report(path, error))
    }
}

fn no_report(path: &Path, cause: impl std::fmt::Display) -> HarnessError {
    HarnessError::Malformed(format!("{} cannot be read as a report: {cause}", path.display()))
}

fn report(form: ReportForm, registry: &Registry, limits: &Limits) -> Result<Report, HarnessError> {
    let op = |OpForm { op, cases, judged, classes, tallies, unjudged }| {
        if tallies.len() != form.targets.len() || judged > cases {
            return Err(HarnessError::Malformed(format!("the counts of {op:?} do not add up")));
        }
        Ok(OpReport { op: registry.find(&op)?.name, cases, judged, classes, tallies, unjudged })
    };
    let failures = form.failures.into_iter().map(|it| failure(it, registry, limits));
    Ok(Report {
        seed: form.seed,
        seconds: form.seconds,
        ops: form.ops.into_iter().map(op).collect::<Result<_, _>>()?,
        targets: form.targets,
        failures: failures.collect::<Result<_, _>>()?,
        excused: form.excused,
        stale_expectations: form.stale_expectations,
        untested: form.untested,
        scrutiny: form.scrutiny,
        stderr: form.stderr,
        warnings: form.warnings,
        errors: form.errors,
        interrupted: form.interrupted,
        part: Some(form.part),
    })
}

fn failure(
    form: FailureForm,
    registry: &Registry,
    limits: &Limits,
) -> Result<Failure, HarnessError> {
    let parse = |line: &RawValue| registry.parse_case(line.get(), limits);
    let case = parse(&form.case)?;
    let advice = |(key, _)| Some((key, form.would_pass_with.get(key)?.clone()));
    Ok(Failure {
        actual: form.actual.map(|it| answer(it, &case, limits)).transpose()?,
        preceded_by: form.preceded_by.iter().map(|it| parse(it)).collect::<Result<_, _>>()?,
        would_pass_with: declarations(Rules::default()).into_iter().filter_map(advice).collect(),
        identity: Identity { name: form.target.clone(), ..form.identity }.into(),
        case,
        target: form.target,
        symptom: form.symptom,
        detail: form.detail,
        classes: form.classes,
        count: form.count,
        found_after: form.found_after,
        saved: form.saved,
        stderr: form.stderr,
        repeats: form.repeats,
        also_in: form.also_in,
        corrected: form.corrected,
        script: form.script,
        hints: form.hints,
        cell: None,
        cause: None,
        notes: Vec::new(),
    })
}

fn answer(form: AnswerForm, case: &Case, limits: &Limits) -> Result<Answer, HarnessError> {
    Ok(match form {
        AnswerForm::Ok(json) => {
            check_depth(json.get(), limits)?;
            // Of several results, a failure may have only the one that is wrong.
            let one_result = |_| serde_json::from_str::<AnyTensor>(json.get()).map(Into::into);
            Answer::Ok(case.call.0.read_answer(json.get()).or_else(one_result)?)
        }
        AnswerForm::Error(error) => error.into(),
        AnswerForm::Unsupported(reason) => Answer::Unsupported(reason),
        AnswerForm::Unimplemented => Answer::Unimplemented,
        AnswerForm::Failed(finding) => Answer::Failed(finding),
    })
}

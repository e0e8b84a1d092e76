//! `jagcheck merge`.

use std::path::PathBuf;

use crate::cli::arguments::ReportArguments;
use crate::cli::context::{Context, Status};
use crate::cli::run::{default_folder, present};
use crate::model::jsonl::files_at;
use crate::report::merge::merge;
use crate::report::summary::Verdict;

pub fn run(
    paths: &[PathBuf],
    reports: &ReportArguments,
    out: Option<PathBuf>,
    context: &Context,
) -> Status {
    let outputs = reports.outputs(out.or_else(default_folder));
    let listed: Vec<_> = paths.iter().map(|path| files_at(path, "json")).collect();
    // The outputs are overwritten before any input is read.
    let inputs = || listed.iter().flatten().flatten().filter_map(|it| it.canonicalize().ok());
    for output in [&reports.json, &reports.junit, &reports.html].into_iter().flatten() {
        if output.canonicalize().is_ok_and(|output| inputs().any(|it| it == output)) {
            return Err(
                format!("{} is both a report to merge and an output", output.display()).into()
            );
        }
    }
    let mut verdict = Verdict::CouldNotRun;
    let report = outputs.around(|| {
        let files = listed.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        let mut merged =
            merge(&files, (&context.registry, &context.limits), outputs.clone(), usize::MAX)?;
        let report = merged.ledger.close();
        verdict = merged.verdict_of(&report);
        Ok(report)
    })?;
    present(&report, reports.classes)?;
    Ok(verdict)
}

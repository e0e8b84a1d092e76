//! `jagcheck check` and `jagcheck replay`.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::arguments::{CheckArguments, FAILURES, RunArguments};
use crate::cli::context::{Context, Status};
use crate::cli::targets::{announce, on_targets};
use crate::data::column::Column;
use crate::engine::guide::Progress;
use crate::engine::run::Observer;
use crate::engine::settings::Check;
use crate::model::error::HarnessError;
use crate::model::escape::printable;
use crate::model::jsonl::files_at;
use crate::report::save::{Outputs, probe_folder};
use crate::report::summary::Report;

pub fn check(arguments: CheckArguments, context: &Context) -> Result<Report, HarnessError> {
    let CheckArguments { run, cases, time, seed, shard, data, column, small, huge, fail_fast, out } =
        arguments;
    let seed = seed.unwrap_or_else(random_seed);
    let outputs = run.reports.outputs(out.or_else(default_folder));
    let mut report = outputs.around(|| {
        let mut check = Check {
            seed,
            cases,
            time,
            small,
            huge,
            fail_fast,
            ..settings(&run, &outputs, context)?
        };
        check.shard = shard.unwrap_or(check.shard);
        if let Some(first) = data.first() {
            let column = check.data.insert(Column::sample(&data, column.as_deref(), seed)?);
            let what = column.name().map_or("the lists".into(), |name| format!("{name:?}"));
            let source = match column.files {
                1 => first.display().to_string(),
                files => format!("{files} files"),
            };
            announce(&format!("Read {what} from {source}: {column}\n"));
        }
        on_targets(&run, context, |targets, jobs| {
            let title = format!("checking, seed {seed}");
            observed(title, &run, |observer| check.run_with(targets, observer, jobs))
        })
    })?;
    if context.launcher.as_ref().is_some_and(|launcher| launcher.is_interrupted()) {
        // What a whole run would complain of follows from the interrupt.
        report.errors = vec!["The run was interrupted.".into()];
        report.stale_expectations.clear();
        report.interrupted = true;
        report.write(&outputs);
    }
    Ok(report)
}

pub fn replay(
    files: &[PathBuf],
    run: &RunArguments,
    out: Option<PathBuf>,
    context: &Context,
) -> Status {
    let outputs = run.reports.outputs(out);
    let report = outputs.around(|| {
        let mut cases = Vec::new();
        for path in files {
            for file in files_at(path, "jsonl")? {
                let own = context.registry.read_cases(&file, &context.limits)?;
                if own.is_empty() {
                    eprintln!("warning: {} has no case", printable(&file.to_string_lossy()));
                }
                cases.extend(own);
            }
        }
        let check = settings(run, &outputs, context)?;
        on_targets(run, context, |targets, jobs| {
            observed("replaying".into(), run, |it| check.replay_with(&cases, targets, it, jobs))
        })
    })?;
    present(&report, run.reports.classes)
}

/// Short enough to type again.
pub fn random_seed() -> u64 {
    fastrand::u64(..1_000_000)
}

/// A folder that nobody asked for is no reason to refuse a run.
pub fn default_folder() -> Option<PathBuf> {
    let warn = |error: &_| eprintln!("warning: failures will not be saved (see --out): {error}");
    probe_folder(Path::new(FAILURES)).inspect_err(warn).ok().map(|()| FAILURES.into())
}

fn settings(
    run: &RunArguments,
    outputs: &Outputs,
    context: &Context,
) -> Result<Check, HarnessError> {
    let expected_failures =
        run.expected_failures.as_deref().map(|it| context.registry.read_expected_failures(it));
    Ok(Check {
        ops: run.op.clone(),
        timeout: Some(run.timeout),
        min_judged: run.min_judged,
        limits: context.limits,
        registry: context.registry.clone(),
        command: Some(context.command.clone()),
        catches_crashes: context.launcher.is_none(),
        expected_failures: expected_failures.transpose()?.unwrap_or_default(),
        outputs: outputs.clone(),
        ..Check::default()
    })
}

const PROGRESS_STEPS: u64 = 1000;

/// Does `work` under a progress bar, which draws only on a terminal.
fn observed<R>(title: String, run: &RunArguments, work: impl FnOnce(Observer) -> R) -> R {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}");
    let bar = ProgressBar::new(PROGRESS_STEPS).with_message(title);
    bar.set_style(style.expect("the template is valid"));
    bar.enable_steady_tick(Duration::from_millis(200));
    let (moved, cleared, lists_classes) = (bar.clone(), bar.clone(), run.reports.classes);
    let result = work(Observer {
        guide: Box::new(Progress(move |done: f64| {
            moved.set_position((done * PROGRESS_STEPS as f64) as u64)
        })),
        on_abort: Box::new(move |report| {
            cleared.finish_and_clear();
            drop(present(report, lists_classes));
        }),
    });
    bar.finish_and_clear();
    result
}

pub fn present(report: &Report, lists_classes: bool) -> Status {
    stdout().write_all(text_of(report, lists_classes).as_bytes())?;
    Ok(report.verdict())
}

pub fn text_of(report: &Report, lists_classes: bool) -> String {
    if lists_classes { format!("{report:#}") } else { format!("{report}") }
}

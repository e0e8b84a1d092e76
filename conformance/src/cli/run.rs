//! The commands that end in a report: `check`, `replay` and `merge`, and the targets that they start.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use jagcheck_types::Limits;

use crate::cli::arguments::{CheckArguments, FAILURES, ReportArguments, RunArguments};
use crate::cli::context::{Context, Status};
use crate::data::column::Column;
use crate::engine::config::Check;
use crate::engine::outcome::Progress;
use crate::engine::run::{Jobs, Observer, Targets};
use crate::model::error::HarnessError;
use crate::model::escape::printable;
use crate::model::json::{files_at, has_extension};
use crate::report::merge::merge;
use crate::report::save::{Outputs, probe_folder};
use crate::report::summary::{Report, Verdict};
use crate::targets::backend::Backend;
use crate::targets::library;
use crate::targets::program::Program;
use crate::targets::program::launch::Launch;
use crate::targets::target::Target;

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
            for file in context.registry.case_files(path)? {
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
        is_debugged: None,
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

pub fn run(
    paths: &[PathBuf],
    reports: &ReportArguments,
    out: Option<PathBuf>,
    context: &Context,
) -> Status {
    let outputs = reports.outputs(out.or_else(default_folder));
    let listed: Vec<_> = paths
        .iter()
        .map(|path| files_at(path, "json", |file| has_extension(file, "json")))
        .collect();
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
        let report = merged.builder.close();
        verdict = merged.verdict_of(&report);
        Ok(report)
    })?;
    present(&report, reports.classes)?;
    Ok(verdict)
}

/// Tells a program or a library the number of its job, from 0.
const JOB_VARIABLE: &str = "JAGCHECK_JOB";

/// Calls `run` with the first job's targets, and the way to start the others'.
pub fn on_targets<R>(
    arguments: &RunArguments,
    context: &Context,
    run: impl FnOnce(&mut [&mut dyn Target], Jobs) -> Result<R, HarnessError>,
) -> Result<R, HarnessError> {
    // A target from outside may own a GPU.
    let is_ours = arguments.command.is_none() && arguments.library.is_none();
    let cores = || std::thread::available_parallelism().ok().filter(|_| is_ours).map(usize::from);
    let count = arguments.jobs.map(usize::from).or_else(cores).unwrap_or(1);
    let start = &|job| start(arguments, context, job, count);
    let mut first = start(0)?;
    run(&mut first.iter_mut().map(|it| &mut **it as _).collect::<Vec<_>>(), Jobs { count, start })
}

fn start(
    arguments: &RunArguments,
    context: &Context,
    job: usize,
    jobs: usize,
) -> Result<Targets, HarnessError> {
    let mut launch = match (&arguments.command, &arguments.library) {
        (Some(command), _) => {
            Launch::of_command(command, arguments.start_timeout, context.registry.clone())
        }
        (_, Some(file)) => library::launch(&context.executable, file, arguments.start_timeout)?,
        (None, None) => {
            let (backends, absent) = backends(&arguments.backend, context.limits)?;
            if job == 0 && !absent.is_empty() {
                announce(&absent);
            }
            return Ok(backends);
        }
    };
    // A run of one job may itself be a job of a campaign.
    if jobs > 1 || std::env::var_os(JOB_VARIABLE).is_none() {
        launch.environment.push((JOB_VARIABLE, job.to_string()));
    }
    (launch.shows_stderr, launch.launcher) = (arguments.show_stderr, context.launcher.clone());
    Ok(vec![Box::new(Program::launch(launch)?)])
}

/// A back end that was asked for must run. Of the rest, those that cannot are listed.
fn backends(names: &[String], limits: Limits) -> Result<(Targets, String), HarnessError> {
    names.iter().try_for_each(|name| Backend::named(name).map(drop))?;
    let chosen =
        Backend::NAMES.iter().filter(|&name| names.is_empty() || names.iter().any(|it| it == name));
    let (mut backends, mut absent) = (Targets::new(), String::new());
    for name in chosen {
        match Backend::named(name) {
            Ok(backend) => backends.push(Box::new(backend.with_limits(limits))),
            Err(error) => absent += &format!("Not run: {error}\n"),
        }
    }
    Ok((backends, absent))
}

/// If nobody reads it, the run still has files to write.
pub fn announce(line: &str) {
    let _ = writeln!(stdout(), "{line}");
}

//! `jagcheck check` and `jagcheck replay`.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use jagcheck_types::Limits;

use crate::cli::arguments::{CheckArguments, FAILURES, RunArguments};
use crate::cli::context::{Context, Status};
use crate::data::column::Column;
use crate::engine::run::Observer;
use crate::engine::settings::Check;
use crate::model::error::HarnessError;
use crate::report::save::{Outputs, probe_folder};
use crate::report::summary::Report;
use crate::targets::backend::Backend;
use crate::targets::library;
use crate::targets::program::Program;
use crate::targets::program::launch::Launch;
use crate::targets::target::Target;

pub fn check(arguments: CheckArguments, context: &Context) -> Status {
    let CheckArguments { run, cases, time, seed, shard, data, column, small, huge, fail_fast, out } =
        arguments;
    let seed = seed.unwrap_or_else(random_seed);
    let outputs = outputs(&run, out.or_else(default_folder));
    let report = outputs.around(|| {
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
        on_targets(&run, context, |targets| {
            let bar = progress_bar(seed);
            let report = check.run_with(targets, observer(&bar, run.classes));
            bar.finish_and_clear();
            report
        })
    })?;
    present(&report, run.classes)?;
    Ok(report.verdict())
}

pub fn replay(
    files: &[PathBuf],
    run: &RunArguments,
    out: Option<PathBuf>,
    context: &Context,
) -> Status {
    let outputs = outputs(run, out);
    let report = outputs.around(|| {
        let cases = files.iter().map(|file| context.registry.read_cases(file, &context.limits));
        let cases = cases.collect::<Result<Vec<_>, _>>()?.concat();
        let check = settings(run, &outputs, context)?;
        on_targets(run, context, |targets| {
            check.replay_with(&cases, targets, observer(&ProgressBar::hidden(), run.classes))
        })
    })?;
    present(&report, run.classes)?;
    Ok(report.verdict())
}

/// Short enough to type again.
pub fn random_seed() -> u64 {
    fastrand::u64(..1_000_000)
}

fn outputs(run: &RunArguments, failures: Option<PathBuf>) -> Outputs {
    Outputs { failures, json: run.json.clone(), junit: run.junit.clone(), extension: None }
}

/// A folder that nobody asked for is no reason to refuse a run.
fn default_folder() -> Option<PathBuf> {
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
        expected_failures: expected_failures.transpose()?.unwrap_or_default(),
        outputs: outputs.clone(),
        ..Check::default()
    })
}

const PROGRESS_STEPS: u64 = 1000;

/// It draws only on a terminal.
fn progress_bar(seed: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}");
    let bar = ProgressBar::new(PROGRESS_STEPS).with_message(format!("checking, seed {seed}"));
    bar.set_style(style.expect("the template is valid"));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

fn observer(bar: &ProgressBar, lists_classes: bool) -> Observer {
    let [moved, cleared] = [bar.clone(), bar.clone()];
    Observer {
        progress: Box::new(move |done| moved.set_position((done * PROGRESS_STEPS as f64) as u64)),
        on_abort: Box::new(move |report| {
            cleared.finish_and_clear();
            drop(present(report, lists_classes));
        }),
    }
}

fn present(report: &Report, lists_classes: bool) -> std::io::Result<()> {
    if lists_classes { write!(stdout(), "{report:#}") } else { write!(stdout(), "{report}") }
}

/// If nobody reads it, the run still has files to write.
fn announce(line: &str) {
    let _ = writeln!(stdout(), "{line}");
}

fn on_targets(
    arguments: &RunArguments,
    context: &Context,
    run: impl FnOnce(&mut [&mut dyn Target]) -> Result<Report, HarnessError>,
) -> Result<Report, HarnessError> {
    let launch = match (&arguments.command, &arguments.library) {
        (Some(command), _) => {
            Launch::of_command(command, arguments.start_timeout, context.registry.clone())
        }
        (_, Some(file)) => library::launch(&context.executable, file, arguments.start_timeout)?,
        (None, None) => {
            let mut backends = backends(&arguments.backend, context.limits)?;
            return run(&mut backends.iter_mut().map(|it| it as _).collect::<Vec<_>>());
        }
    };
    run(&mut [&mut Program::launch(Launch { shows_stderr: arguments.show_stderr, ..launch })?])
}

/// A back end that was asked for must run. Of the rest, those that cannot are listed.
fn backends(names: &[String], limits: Limits) -> Result<Vec<Backend>, HarnessError> {
    names.iter().try_for_each(|name| Backend::named(name).map(drop))?;
    let chosen =
        Backend::NAMES.iter().filter(|&name| names.is_empty() || names.iter().any(|it| it == name));
    let (mut backends, mut absent) = (Vec::new(), String::new());
    for name in chosen {
        match Backend::named(name) {
            Ok(backend) => backends.push(backend.with_limits(limits)),
            Err(error) => absent += &format!("Not run: {error}\n"),
        }
    }
    if !absent.is_empty() {
        announce(&absent);
    }
    Ok(backends)
}

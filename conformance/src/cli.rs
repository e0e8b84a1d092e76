//! The `jagcheck` command, as a function.

mod arguments;
mod eval;

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::io::{Write, stdout};
use std::path::Path;
use std::time::Duration;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};

use self::arguments::{Arguments, CheckArguments, Command, RunArguments};
use crate::fuzz::{Subject, shrunk_failure};
use crate::judge::Judge;
use crate::watchdog::Watch;
use crate::{
    Backend, Case, Check, Column, ExpectedFailure, HarnessError, Limits, Outputs, Program, Report,
    Target, Verdict, library, selftest,
};

type Status = Result<Verdict, Box<dyn Error + Send + Sync>>;

/// Runs a command line, and gives its exit status.
///
/// The first item must be a way to run `jagcheck`, since `--library` starts a worker by it.
pub fn run(command_line: impl IntoIterator<Item = OsString>) -> u8 {
    let mut command_line = command_line.into_iter().peekable();
    let executable = command_line.peek().cloned().unwrap_or_default();
    let arguments = match Arguments::try_parse_from(command_line) {
        Ok(arguments) => arguments,
        Err(usage) => return usage.print().map_or(2, |()| usage.exit_code() as u8),
    };
    // Nests are walked by recursion, so the stack has to grow with the limit on their depth.
    let stack_bytes =
        arguments.limits().nest_depth.saturating_mul(16 << 10).saturating_add(16 << 20);
    let worker = std::thread::Builder::new()
        .stack_size(stack_bytes)
        .spawn(move || dispatch(arguments, &executable));
    let status = worker
        .map_err(Into::into)
        .and_then(|it| it.join().unwrap_or_else(|_| Err("jagcheck itself failed".into())));
    status.unwrap_or_else(|error| {
        let is_closed_pipe = error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|it| it.kind() == std::io::ErrorKind::BrokenPipe);
        if !is_closed_pipe {
            eprintln!("error: {error}");
        }
        Verdict::CouldNotRun
    }) as u8
}

fn dispatch(arguments: Arguments, executable: &OsStr) -> Status {
    let limits = arguments.limits();
    match arguments.command {
        Command::Backends => backends(),
        Command::Check(arguments) => check(arguments, limits, executable),
        Command::Replay { files, run, out } => {
            let cases = files
                .iter()
                .map(|file| Case::read_all(file, &limits))
                .collect::<Result<Vec<_>, _>>()?
                .concat();
            let mut check = settings(&run, limits)?;
            check.outputs.failures = out;
            run_on_targets(&run, limits, executable, |targets| check.replay(&cases, targets))
        }
        Command::Eval { backend, file } => {
            eval::run(Backend::named(&backend)?.with_limits(limits), &file, &limits)
        }
        Command::Selftest { seed, seeds } => {
            let results = selftest::run(seed.unwrap_or_else(random_seed), seeds);
            write!(stdout(), "{results}")?;
            Ok(results.verdict())
        }
        Command::Worker { library } => library::serve(&library).map(|()| Verdict::Conformed),
        Command::Corpus { folder } => corpus(&folder),
        Command::Artifact { target, file, out } => artifact(
            Subject::named(&target)?,
            &file,
            Outputs { failures: Some(out), ..Outputs::default() },
        ),
    }
}

fn backends() -> Status {
    for name in Backend::NAMES {
        match Backend::named(name) {
            Ok(backend) => writeln!(stdout(), "{name:<10} {}", backend.description())?,
            Err(error) => eprintln!("{error}"),
        }
    }
    Ok(Verdict::Conformed)
}

fn check(arguments: CheckArguments, limits: Limits, executable: &OsStr) -> Status {
    let CheckArguments { run, cases, time, seed, shard, data, column, small, huge, fail_fast, out } =
        arguments;
    let seed = seed.unwrap_or_else(random_seed);
    let mut check = Check { seed, cases, time, small, huge, fail_fast, ..settings(&run, limits)? };
    check.outputs.failures = Some(out);
    check.shard = shard.unwrap_or(check.shard);
    if let Some(path) = data {
        let column = check.data.insert(Column::read(&path, column.as_deref())?);
        let what = column.name().map_or("the lists".into(), |name| format!("{name:?}"));
        writeln!(stdout(), "Read {what} from {}: {column}\n", path.display())?;
    }
    run_on_targets(&run, limits, executable, |targets| {
        const STEPS: u64 = 1000;
        // It draws only on a terminal.
        let bar = ProgressBar::new(STEPS).with_message(format!("checking, seed {seed}"));
        bar.set_style(
            ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}")
                .expect("the template is valid"),
        );
        bar.enable_steady_tick(Duration::from_millis(200));
        let report = check
            .run_with_progress(targets, &mut |done| bar.set_position((done * STEPS as f64) as u64));
        bar.finish_and_clear();
        report
    })
}

fn settings(run: &RunArguments, limits: Limits) -> Result<Check, HarnessError> {
    Ok(Check {
        ops: run.op.clone(),
        timeout: Some(run.timeout),
        limits,
        expected_failures: run
            .expected_failures
            .as_deref()
            .map_or(Ok(Vec::new()), ExpectedFailure::read_all)?,
        outputs: Outputs { failures: None, json: run.json.clone(), junit: run.junit.clone() },
        ..Check::default()
    })
}

/// A back end that was asked for must run. Of the rest, those that cannot are listed.
fn backends_of(
    names: &[String],
    limits: Limits,
) -> Result<(Vec<Backend>, Vec<HarnessError>), HarnessError> {
    names.iter().try_for_each(|name| Backend::named(name).map(drop))?;
    let chosen =
        Backend::NAMES.iter().filter(|&name| names.is_empty() || names.iter().any(|it| it == name));
    let (mut backends, mut absent) = (Vec::new(), Vec::new());
    for name in chosen {
        match Backend::named(name) {
            Ok(backend) => backends.push(backend.with_limits(limits)),
            Err(error) => absent.push(error),
        }
    }
    Ok((backends, absent))
}

fn run_on_targets(
    arguments: &RunArguments,
    limits: Limits,
    executable: &OsStr,
    run: impl FnOnce(&mut [&mut dyn Target]) -> Result<Report, HarnessError>,
) -> Status {
    let wait = arguments.start_timeout;
    let (report, absent) = match (&arguments.command, &arguments.library) {
        (Some(command), _) => (run(&mut [&mut Program::start(command, wait)?])?, Vec::new()),
        (_, Some(file)) => (run(&mut [&mut library::start(executable, file, wait)?])?, Vec::new()),
        (None, None) => {
            let (mut backends, absent) = backends_of(&arguments.backend, limits)?;
            (
                run(&mut backends.iter_mut().map(|it| it as &mut dyn Target).collect::<Vec<_>>())?,
                absent,
            )
        }
    };
    absent.iter().try_for_each(|error| writeln!(stdout(), "Not run: {error}"))?;
    let gap = if absent.is_empty() { "" } else { "\n" };
    if arguments.classes {
        write!(stdout(), "{gap}{report:#}")
    } else {
        write!(stdout(), "{gap}{report}")
    }?;
    Ok(report.verdict())
}

fn corpus(folder: &Path) -> Status {
    for subject in Subject::all() {
        let folder = folder.join(subject.name());
        std::fs::create_dir_all(&folder).map_err(HarnessError::io(&folder))?;
        for (number, seed) in subject.seeds().into_iter().enumerate() {
            let path = folder.join(format!("seed-{number}"));
            std::fs::write(&path, seed).map_err(HarnessError::io(&path))?;
        }
    }
    Ok(Verdict::Conformed)
}

fn artifact(subject: Subject, file: &Path, outputs: Outputs) -> Status {
    let bytes = std::fs::read(file).map_err(HarnessError::io(file))?;
    let case = subject.case(&bytes).ok_or_else(|| format!("{} is not a case", file.display()))?;
    let mut judge = Judge::under(Watch::new(Check::default().timeout, outputs.clone()));
    let Some(failure) = shrunk_failure(&mut judge, &case) else {
        writeln!(stdout(), "No back end fails this case, so it was not saved:\n{case}")?;
        return Ok(Verdict::Conformed);
    };
    write!(stdout(), "{}", Report::of_one(failure).saved(&outputs))?;
    Ok(Verdict::Failed)
}

/// Short enough to type again.
fn random_seed() -> u64 {
    fastrand::u64(..1_000_000)
}

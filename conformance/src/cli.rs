//! The `jagcheck` command, as a function.

mod arguments;
mod context;
mod eval;
mod run;

use std::ffi::OsString;
use std::io::{Write, stdout};
use std::path::Path;
use std::sync::Arc;

use clap::Parser;

use self::arguments::{Arguments, Command};
use self::context::{Context, Status};
use crate::engine::config::Check;
use crate::engine::judge::Judge;
use crate::engine::run::stack_bytes;
use crate::engine::watchdog::Watch;
use crate::fuzz::subject::{Subject, shrunk_failure};
use crate::memory::signals;
use crate::model::error::HarnessError;
use crate::op::registry::Registry;
use crate::report::builder::ReportBuilder;
use crate::report::save::Outputs;
use crate::report::summary::{Report, Verdict};
use crate::selftest;
use crate::targets::backend::Backend;
use crate::targets::library;
use crate::targets::program::launch::Launcher;

/// Runs a command line, and gives its exit status.
///
/// The first item must be a way to run `jagcheck`, since `--library` starts a worker by it.
pub fn run(command_line: impl IntoIterator<Item = OsString>) -> u8 {
    run_as(Some("jagcheck".into()), Registry::default(), command_line.into_iter().collect())
}

/// As [`run`], for a command of your own that also knows your ops.
///
/// ```no_run
/// let registry = jagcheck::Registry::default();
/// // registry.add(MyOp)?;
/// std::process::exit(jagcheck::cli::run_with(registry, std::env::args_os()).into());
/// ```
pub fn run_with(registry: Registry, command_line: impl IntoIterator<Item = OsString>) -> u8 {
    run_as(None, registry, command_line.into_iter().collect())
}

/// Runs `jagcheck check` inside a test, and gives its exit status and its text.
///
/// `launcher` starts the target, so `--command` serves only to say how a failure is replayed.
#[doc(hidden)]
pub fn check_with(launcher: Arc<dyn Launcher>, flags: Vec<OsString>) -> (u8, String) {
    let name = OsString::from("jagcheck");
    let arguments = match parse(&[vec![name.clone(), "check".into()], flags].concat()) {
        Ok(arguments) => arguments,
        Err(usage) => return (usage.exit_code() as u8, usage.to_string()),
    };
    let (registry, limits, launcher) = (Registry::default(), arguments.limits(), Some(launcher));
    let context = Context { executable: name.clone(), command: name, registry, limits, launcher };
    let Command::Check(arguments) = arguments.command else { unreachable!("it was named") };
    let lists_classes = arguments.run.reports.classes;
    match on_deep_stack(&context, || Ok(run::check(arguments, &context)?)) {
        Ok(report) => (report.verdict() as u8, run::text_of(&report, lists_classes)),
        Err(error) => (Verdict::CouldNotRun as u8, format!("error: {error}\n")),
    }
}

fn run_as(command: Option<OsString>, registry: Registry, command_line: Vec<OsString>) -> u8 {
    let executable = command_line.first().cloned().unwrap_or_default();
    let arguments = match parse(&command_line) {
        Ok(arguments) => arguments,
        Err(usage) => return usage.print().map_or(2, |()| usage.exit_code() as u8),
    };
    let (command, limits) = (command.unwrap_or_else(|| executable.clone()), arguments.limits());
    let context = Context { executable, command, registry, limits, launcher: None };
    on_deep_stack(&context, || dispatch(arguments.command, &context)).unwrap_or_else(|error| {
        let is_closed_pipe = error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|it| it.kind() == std::io::ErrorKind::BrokenPipe);
        if !is_closed_pipe {
            eprintln!("error: {error}");
        }
        Verdict::CouldNotRun
    }) as u8
}

fn parse(command_line: &[OsString]) -> Result<Arguments, clap::Error> {
    Arguments::try_parse_from(command_line).inspect_err(|usage| {
        if usage.use_stderr() {
            Report::of_errors(vec![usage.to_string()]).write(&arguments::outputs(command_line));
        }
    })
}

fn on_deep_stack<T: Send>(context: &Context, work: impl FnOnce() -> Status<T> + Send) -> Status<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(stack_bytes(&context.limits));
        let ended = thread.spawn_scoped(scope, work)?.join();
        ended.unwrap_or_else(|_| Err("jagcheck itself failed".into()))
    })
}

fn dispatch(command: Command, context: &Context) -> Status {
    match command {
        Command::Backends => backends(),
        Command::Check(arguments) => {
            let lists_classes = arguments.run.reports.classes;
            run::present(&run::check(arguments, context)?, lists_classes)
        }
        Command::Replay { files, run, out } => run::replay(&files, &run, out, context),
        Command::Merge { files, reports, out } => run::run(&files, &reports, out, context),
        Command::Eval { backend, file } => {
            eval::run(Backend::named(&backend)?.with_limits(context.limits), &file, context)
        }
        Command::Selftest { seed, sound: cases @ Some(_), .. } => {
            let seed = seed.unwrap_or_else(run::random_seed);
            let report = selftest::run_sound(&Check { seed, cases, ..Check::default() })?;
            write!(stdout(), "{report}")?;
            Ok(report.verdict())
        }
        Command::Selftest { seed, seeds, .. } => {
            let results =
                selftest::run(selftest::catalogue(), seed.unwrap_or_else(run::random_seed), seeds);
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
    let builder = ReportBuilder::new(Report::new(Vec::new(), None), outputs, Vec::new());
    signals::catch_fatal();
    let watch = Watch::new(Check::default().timeout, None, builder, Box::new(|it| eprint!("{it}")));
    let Some(failure) = shrunk_failure(&mut Judge::under(watch.clone()), &case) else {
        writeln!(stdout(), "No back end fails this case, so it was not saved:\n{case}")?;
        return Ok(Verdict::Conformed);
    };
    watch.builder().add_uncounted(failure);
    write!(stdout(), "{}", watch.close())?;
    Ok(Verdict::Failed)
}

//! Starting the targets that a command line names, for each job.

use std::io::{Write, stdout};

use jagcheck_types::Limits;

use crate::cli::arguments::RunArguments;
use crate::cli::context::Context;
use crate::engine::run::{Jobs, Targets};
use crate::model::error::HarnessError;
use crate::targets::backend::Backend;
use crate::targets::library;
use crate::targets::program::Program;
use crate::targets::program::launch::Launch;
use crate::targets::target::Target;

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

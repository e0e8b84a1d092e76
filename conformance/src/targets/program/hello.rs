//! The line with which a program introduces itself.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::model::capabilities::Capabilities;
use crate::model::error::HarnessError;
use crate::model::escape::printable;
use crate::model::jsonl::parse_line;
use crate::spec::registry::Registry;
use crate::targets::program::launch::Launch;
use crate::targets::program::line::{FREE_LINE_BYTES, excerpt};
use crate::targets::program::process::Process;
use crate::targets::program::stderr::Stderr;
use crate::targets::program::transport::{Silence, Transport};

const ADVICE: &str = r#"A target must first print and flush a line such as {"name":"mine","ops":["ragged_to_dense"]}"#;

#[derive(Debug, Deserialize)]
#[serde(expecting = "an object with name and ops")]
pub struct Hello {
    pub name: String,
    /// Numbers travel as the hexadecimal of their bytes.
    #[serde(default)]
    pub raw_bytes: bool,
    /// Its kinds of error are jagcheck's. Otherwise they are its own, however they are spelled.
    #[serde(default)]
    pub error_kinds: bool,
    #[serde(flatten)]
    pub capabilities: Capabilities,
    #[serde(flatten)]
    pub unknown: BTreeMap<String, IgnoredAny>,
}

/// A program that has said hello.
#[derive(Debug)]
pub struct Running {
    pub transport: Box<dyn Transport>,
    pub stderr: Stderr,
}

/// Starts the program, and waits this long for its hello.
pub fn greet(launch: &Launch, wait: Duration) -> Result<(Running, Hello), HarnessError> {
    let target = launch.flag[1].to_string_lossy();
    let refusal = |reason: String| HarnessError::NoHello {
        target: target.to_string(),
        reason: launch.secrets.masked(&reason),
    };
    let stderr = Stderr::new(launch.shows_stderr);
    let mut transport = match &launch.launcher {
        Some(launcher) => launcher
            .launch(&launch.environment, stderr.clone())
            .map_err(|error| refusal(error.to_string()))?,
        None => Box::new(Process::spawn(launch, stderr.clone()).map_err(|error| {
            refusal(format!("{:?} cannot run: {error}", launch.command_line[0]))
        })?),
    };
    let reason = match transport.ask(None, Some(wait), FREE_LINE_BYTES) {
        Ok(line) => match parse(&line, &launch.registry) {
            Ok(hello) => return Ok((Running { transport, stderr }, hello)),
            Err(error) => printable(&format!("{error}, in its first line: {}", excerpt(&line))),
        },
        Err(Silence::Overdue(wait)) => format!("it printed no line in {wait:?} (--start-timeout)"),
        Err(silence) => silence.to_string(),
    };
    // A library's hello is not its author's to print.
    let advice = (!launch.lays_traps).then(|| ADVICE.into());
    transport.kill();
    let stderr = stderr.since_start();
    let stderr = stderr.lines().map(|line| format!("  stderr: {}", printable(line)));
    Err(refusal([reason].into_iter().chain(stderr).chain(advice).collect::<Vec<_>>().join("\n")))
}

fn parse(line: &[u8], registry: &Registry) -> Result<Hello, HarnessError> {
    let mut hello: Hello = parse_line(&String::from_utf8_lossy(line))?;
    hello.capabilities.exact_bits |= hello.raw_bytes;
    registry.validate(&hello.capabilities)?;
    Ok(hello)
}

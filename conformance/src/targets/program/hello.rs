//! The line with which a program introduces itself.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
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
use crate::traps::mutex::lock;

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

/// A program that has been started.
#[derive(Debug)]
pub struct Running {
    pub transport: Box<dyn Transport>,
    pub stderr: Arc<Mutex<Stderr>>,
}

impl Running {
    fn start(launch: &Launch) -> io::Result<Self> {
        let stderr = Arc::new(Mutex::new(Stderr::default()));
        let (kept, is_shown) = (Arc::clone(&stderr), launch.shows_stderr);
        let on_stderr = Box::new(move |chunk: &[u8]| {
            if is_shown {
                let _ = io::stderr().write_all(chunk);
            }
            let mut kept = lock(&kept);
            kept.since_start.extend(chunk);
            kept.since_request.extend(chunk);
        });
        let transport = match &launch.launcher {
            Some(launcher) => launcher.launch(&launch.environment, on_stderr)?,
            None => Box::new(Process::spawn(launch, on_stderr)?),
        };
        Ok(Self { transport, stderr })
    }

    /// Ends it at once, and returns what it wrote to standard error.
    pub fn kill(self) -> Stderr {
        self.transport.kill();
        std::mem::take(&mut lock(&self.stderr))
    }
}

/// Starts the program, and waits this long for its hello.
pub fn greet(launch: &Launch, wait: Duration) -> Result<(Running, Hello), HarnessError> {
    let target = launch.flag[1].to_string_lossy();
    let refusal = |reason: String| HarnessError::NoHello {
        target: target.to_string(),
        reason: launch.secrets.masked(&reason),
    };
    let mut process = Running::start(launch).map_err(|error| match launch.launcher {
        Some(_) => refusal(error.to_string()),
        None => refusal(format!("{:?} cannot run: {error}", launch.command_line[0])),
    })?;
    let reason = match process.transport.ask(None, Some(wait), FREE_LINE_BYTES) {
        Ok(line) => match parse(&line, &launch.registry) {
            Ok(hello) => return Ok((process, hello)),
            Err(error) => printable(&format!("{error}, in its first line: {}", excerpt(&line))),
        },
        Err(Silence::Overdue(wait)) => format!("it printed no line in {wait:?} (--start-timeout)"),
        Err(silence) => silence.to_string(),
    };
    // A library's hello is not its author's to print.
    let advice = (!launch.lays_traps).then(|| ADVICE.into());
    let stderr = process.kill().since_start.to_string();
    let stderr = stderr.lines().map(|line| format!("  stderr: {}", printable(line)));
    Err(refusal([reason].into_iter().chain(stderr).chain(advice).collect::<Vec<_>>().join("\n")))
}

fn parse(line: &[u8], registry: &Registry) -> Result<Hello, HarnessError> {
    let mut hello: Hello = parse_line(&String::from_utf8_lossy(line))?;
    hello.capabilities.exact_bits |= hello.raw_bytes;
    registry.validate(&hello.capabilities)?;
    Ok(hello)
}

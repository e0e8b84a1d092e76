//! A program that has been started: the line with which it introduces itself, and its standard error.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::memory::panics::lock;
use crate::model::capabilities::Capabilities;
use crate::model::error::HarnessError;
use crate::model::escape::printable;
use crate::model::json::parse_line;
use crate::op::registry::Registry;
use crate::targets::program::launch::{FREE_LINE_BYTES, Launch, Silence, Transport, excerpt};
use crate::targets::program::process::Process;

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

/// A stack trace has the faulting line at its top in some languages, and at its end in others.
const HEAD_BYTES: usize = 16 << 10;
const TAIL_BYTES: usize = 48 << 10;

/// The start and the end of a stream. It prints as text, with a line in place of the middle.
#[derive(Debug, Default)]
pub struct Ends {
    head: Vec<u8>,
    omitted: usize,
    tail: VecDeque<u8>,
}

impl Ends {
    pub fn extend(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let surplus = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..surplus);
        self.omitted += surplus;
    }
}

impl fmt::Display for Ends {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.head.clone();
        if self.omitted > 0 {
            bytes.extend(format!("\n… {} bytes left out …\n", self.omitted).bytes());
        }
        bytes.extend(&self.tail);
        f.write_str(&String::from_utf8_lossy(&bytes))
    }
}

/// What one process has written.
#[derive(Debug, Default)]
pub struct Stderr {
    pub since_start: Ends,
    pub since_request: Ends,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_middle_of_a_long_stream_is_left_out() {
        let mut ends = Ends::default();
        ends.extend(b"top ");
        assert_eq!(ends.to_string(), "top ");
        ends.extend(&[b'.'; HEAD_BYTES + TAIL_BYTES]);
        ends.extend(b" end");
        let text = ends.to_string();
        assert!(text.starts_with("top .") && text.ends_with(". end"));
        assert!(text.contains(".\n… 8 bytes left out …\n."));
    }
}

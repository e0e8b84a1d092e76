//! A target in a process of its own, spoken to in JSON Lines.

mod hello;
mod process;
mod raw_bytes;
mod reply;

use std::ffi::OsString;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::hello::Hello;
use self::process::{Process, Silence};
use crate::compare::Finding;
use crate::{Answer, Capabilities, Case, HarnessError, Memory, Placement, Symptom, Target};

/// Any line may be this long. An answer may also be [`TEXT_PER_BYTE`] times its case and result.
const FREE_LINE_BYTES: usize = 1 << 20;
/// Several times what the longest spelling of any element needs.
const TEXT_PER_BYTE: usize = 64;

/// The least wait for a case that is expected to hang.
const LEAST_PATIENCE: Duration = Duration::from_millis(200);

/// A program that speaks the protocol of `jagcheck check --command`.
///
/// If it crashes, hangs or garbles an answer, that is a failure of the case, and it is started
/// again. It ends, with every process that it has started, when this is dropped.
///
/// ```
/// use std::time::Duration;
/// use jagcheck::{Program, Target};
///
/// let command = r#"echo '{"name":"mine","ops":["frame"]}'; cat >/dev/null"#;
/// assert_eq!(Program::start(command, Duration::from_secs(30))?.name(), "mine");
/// # Ok::<(), jagcheck::HarnessError>(())
/// ```
#[derive(Debug)]
pub struct Program {
    launch: Launch,
    hello: Hello,
    /// The running process, or why it did not start again.
    process: Result<Process, String>,
    sent: u64,
    slowest: Duration,
    /// How long the next answer may take.
    pub(crate) timeout: Option<Duration>,
    /// The size of the next right answer.
    pub(crate) answer_bytes: usize,
}

/// How to start a program.
#[derive(Debug)]
pub(crate) struct Launch {
    pub command_line: Vec<OsString>,
    /// The flag that names this target to `jagcheck`, and its value.
    pub flag: [String; 2],
    pub start_timeout: Duration,
    /// Whether it lends its buffers as [`Traps`] say.
    pub lays_traps: bool,
}

/// How the worker that holds a library is to lend the buffers of one case.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Traps {
    pub placement: Placement,
    pub poison: u8,
}

#[derive(Serialize)]
struct Request<'a> {
    id: &'a str,
    op: &'a str,
    args: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    traps: Option<Traps>,
}

impl Program {
    /// Runs `command` in `sh`, and waits up to `start_timeout` for its hello.
    ///
    /// # Errors
    /// If it ends, stays silent, or first prints anything but a hello.
    pub fn start(command: &str, start_timeout: Duration) -> Result<Self, HarnessError> {
        Self::launch(Launch {
            command_line: ["sh", "-c", command].map(Into::into).into(),
            flag: ["--command", command].map(Into::into),
            start_timeout,
            lays_traps: false,
        })
    }

    pub(crate) fn launch(launch: Launch) -> Result<Self, HarnessError> {
        let (process, hello) = hello::greet(&launch)?;
        let (sent, slowest, timeout, answer_bytes) = Default::default();
        Ok(Self { launch, hello, process: Ok(process), sent, slowest, timeout, answer_bytes })
    }

    pub(crate) fn flag(&self) -> &[String; 2] {
        &self.launch.flag
    }

    pub(crate) fn lays_traps(&self) -> bool {
        self.launch.lays_traps
    }

    /// The keys of its hello that mean nothing here.
    pub(crate) fn unknown_keys(&self) -> impl Iterator<Item = &String> {
        self.hello.unknown.keys()
    }

    /// Why it is no longer running, if it is not.
    pub(crate) fn loss(&self) -> Option<&String> {
        self.process.as_ref().err()
    }

    /// A wait that is far longer than any answer has needed, and most often far below a timeout.
    pub(crate) fn patience(&self) -> Duration {
        LEAST_PATIENCE.max(4 * self.slowest)
    }

    fn request(&self, id: &str, case: &Case, memory: &Memory) -> String {
        let traps = Traps { placement: memory.placement(), poison: memory.poison() };
        let (op, args) = (case.call.op(), &case.call.0.to_json());
        let request = Request { id, op, args, traps: self.lays_traps().then_some(traps) };
        let line = serde_json::to_string(&request).expect("a request has string keys");
        if self.hello.raw_bytes { raw_bytes::from_lists(&line) } else { line }
    }

    /// Replaces a process that can no longer be trusted, and adds its last words to `finding`.
    fn restart(&mut self, mut finding: Finding) -> Answer {
        if let Ok(process) = std::mem::replace(&mut self.process, Err(String::new())) {
            finding.stderr = process.kill();
        }
        let greeted = hello::greet(&self.launch);
        self.process = greeted.map(|(process, _)| process).map_err(|error| error.to_string());
        Answer::Failed(finding)
    }
}

impl Target for Program {
    fn name(&self) -> &str {
        &self.hello.name
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { has_setup: self.lays_traps(), ..self.hello.capabilities.clone() }
    }

    fn answer(&mut self, case: &Case, memory: &Memory) -> Answer {
        // Each request has an id of its own, so that a stray line cannot pass for its answer.
        self.sent += 1;
        let id = self.sent.to_string();
        let request = self.request(&id, case, memory);
        let limit = FREE_LINE_BYTES + TEXT_PER_BYTE * (request.len() + self.answer_bytes);
        let process = match &mut self.process {
            Ok(process) => process,
            Err(loss) => return Answer::Unsupported(loss.clone()),
        };
        let started = Instant::now();
        process.send(request);
        let answer = match process.receive(self.timeout, limit) {
            Ok(line) => {
                self.slowest = self.slowest.max(started.elapsed());
                let answer = reply::read(&line, &id, &case.call, &self.hello);
                answer.map_err(|why| Symptom::Garbled.with(format!("{why}: {}", excerpt(&line))))
            }
            Err(silence) => Err(match silence {
                Silence::Ended(_) => Symptom::Crash,
                Silence::Overdue(_) => Symptom::Timeout,
                Silence::Endless(_) => Symptom::Garbled,
            }
            .with(silence.to_string())),
        };
        answer.unwrap_or_else(|finding| self.restart(finding))
    }

    fn as_program(&mut self) -> Option<&mut Program> {
        Some(self)
    }
}

/// The start of a line that a program printed.
fn excerpt(line: &[u8]) -> String {
    const SHOWN: usize = 120;
    let ellipsis = if line.len() > SHOWN { "…" } else { "" };
    format!("{}{ellipsis}", String::from_utf8_lossy(&line[..line.len().min(SHOWN)]).trim_end())
}

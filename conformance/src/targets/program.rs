//! A target in a process of its own, spoken to in JSON Lines.

mod hello;
pub mod launch;
mod process;
mod reply;

use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::value::RawValue;

use self::hello::{Ends, Hello, Running, Stderr};
use self::launch::{FREE_LINE_BYTES, Launch, Silence, TEXT_PER_BYTE, Traps, excerpt};
use crate::memory::panics::lock;
use crate::memory::slices::Memory;
use crate::model::answer::Answer;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::error::HarnessError;
use crate::model::finding::{Finding, Symptom};
use crate::op::registry::Registry;
use crate::targets::target::{AnswerLimits, Exit, Isolated, Replay, Runtime, Target, Timing};

/// The default of `--start-timeout`.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// A program that speaks the protocol of `jagcheck check --command`.
///
/// If it crashes, hangs or garbles an answer, that is a failure of the case, and it is started
/// again. At the end of a run its input is closed, and it must exit with status 0; another run
/// starts it again. It ends, with every process that it has started, when this is dropped.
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
    /// `None` until the next case needs one.
    process: Option<Running>,
    /// Why it did not start again, or was given up.
    loss: Option<String>,
    /// How many requests the running process has had.
    sent: u64,
    terms: AnswerLimits,
    timing: Timing,
    stderr: Ends,
}

#[derive(Serialize)]
struct RequestLine<'a> {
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
        Self::start_with(command, start_timeout, &Registry::default())
    }

    /// As [`Self::start`], for a program that has ops of your own.
    ///
    /// # Errors
    /// As [`Self::start`].
    pub fn start_with(
        command: &str,
        start_timeout: Duration,
        registry: &Registry,
    ) -> Result<Self, HarnessError> {
        Self::launch(Launch::of_command(command, start_timeout, registry.clone()))
    }

    pub(crate) fn launch(launch: Launch) -> Result<Self, HarnessError> {
        let started = Instant::now();
        let (process, hello) = hello::greet(&launch, launch.start_timeout)?;
        let timing = Timing { quickest_start: started.elapsed(), ..Timing::default() };
        let (loss, sent, terms, stderr) = Default::default();
        Ok(Self { launch, hello, process: Some(process), loss, sent, terms, timing, stderr })
    }

    fn request(&self, id: &str, case: &Case, memory: &Memory) -> String {
        let traps = Traps { placement: memory.placement(), poison: memory.poison() };
        let (op, args) = (case.call.op(), case.call.0.to_request());
        let args = &if self.hello.raw_bytes { reply::from_lists(&args) } else { args };
        let request = RequestLine { id, op, args, traps: self.lays_traps().then_some(traps) };
        serde_json::to_string(&request).expect("a request has string keys")
    }

    fn time_left(&self) -> Option<Duration> {
        self.terms.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    fn is_out_of_time(&self) -> bool {
        self.time_left() == Some(Duration::ZERO)
    }

    /// Starts a process if there is none, and one can still be had.
    fn revive(&mut self) {
        if self.process.is_some() || self.loss.is_some() || self.is_out_of_time() {
            return;
        }
        let started = Instant::now();
        let wait = self.launch.start_timeout.min(self.time_left().unwrap_or(Duration::MAX));
        match hello::greet(&self.launch, wait) {
            Ok((process, _)) => {
                self.process = Some(process);
                self.timing.quickest_start = self.timing.quickest_start.min(started.elapsed());
            }
            Err(_) if self.is_out_of_time() => {}
            Err(error) => self.loss = Some(error.to_string()),
        }
        self.timing.lost += started.elapsed();
    }

    fn kill(&mut self) -> Stderr {
        let stderr = self.process.take().map(Running::kill).unwrap_or_default();
        self.stderr.extend(stderr.since_start.to_string().as_bytes());
        self.sent = 0;
        stderr
    }

    /// The answer, or how the process broke down.
    fn ask(&mut self, case: &Case, memory: &Memory) -> Result<Answer, Finding> {
        // Each request has an id of its own, so that a stray line cannot pass for its answer.
        let id = (self.sent + 1).to_string();
        let request = self.request(&id, case, memory);
        let limit = FREE_LINE_BYTES + TEXT_PER_BYTE * (request.len() + self.terms.answer_bytes);
        let wait = self.terms.timeout.into_iter().chain(self.time_left()).min();
        let out_of_time = || Answer::Unsupported("the run was out of time".into());
        let Some(process) = &mut self.process else {
            return Ok(self.loss.clone().map_or_else(out_of_time, Answer::Unsupported));
        };
        let started = Instant::now();
        self.sent += 1;
        lock(&process.stderr).since_request = Ends::default();
        let received = process.transport.ask(Some(request), wait, limit);
        // A crash can be slow too, while a sanitizer looks up its stack or a core is dumped.
        if !matches!(received, Err(Silence::Overdue(_))) {
            self.timing.slowest_answer = self.timing.slowest_answer.max(started.elapsed());
        }
        match received {
            Ok(line) => {
                let mut answer = reply::read(&line, &id, &case.call, &self.hello);
                if let Ok(Answer::Error { message, .. } | Answer::Unsupported(message)) =
                    &mut answer
                {
                    *message = self.launch.secrets.masked(message);
                }
                answer.map_err(|why| Symptom::Garbled.with(format!("{why}: {}", excerpt(&line))))
            }
            Err(Silence::Overdue(_)) if wait != self.terms.timeout => {
                self.kill();
                Ok(out_of_time())
            }
            Err(Silence::Cancelled(reason)) => {
                self.kill();
                self.loss = Some(reason.clone());
                Ok(Answer::Unsupported(reason))
            }
            Err(silence @ Silence::Ended(_)) => Err(Symptom::Crash.with(silence.to_string())),
            Err(silence @ Silence::Overdue(_)) => Err(Symptom::Timeout.with(silence.to_string())),
            Err(silence @ Silence::Endless(_)) => Err(Symptom::Garbled.with(silence.to_string())),
        }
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
        self.revive();
        let started = Instant::now();
        self.ask(case, memory).unwrap_or_else(|finding| {
            let stderr = self.kill().since_request.to_string();
            self.timing.lost += started.elapsed();
            let [detail, stderr] =
                [finding.detail, stderr].map(|it| self.launch.secrets.masked(&it));
            Answer::Failed(Finding { detail, stderr, ..finding })
        })
    }

    fn runtime(&mut self) -> Runtime<'_> {
        let mut flags = self.launch.flag.to_vec();
        if self.launch.start_timeout > START_TIMEOUT {
            let seconds = self.launch.start_timeout.as_secs_f64().to_string();
            flags.extend(["--start-timeout".into(), seconds.into()]);
        }
        let own_ops = self.launch.registry.own_entries().into();
        let replay = Replay::Command(flags.into());
        Runtime { process: Some(self), own_ops, replay, ..Runtime::default() }
    }
}

impl Isolated for Program {
    fn expect(&mut self, terms: AnswerLimits) {
        self.terms = terms;
    }

    fn lays_traps(&self) -> bool {
        self.launch.lays_traps
    }

    fn is_fresh(&self) -> bool {
        self.sent == 0
    }

    fn refresh(&mut self) {
        if !self.is_fresh() {
            self.kill();
        }
    }

    fn finish(&mut self, wait: Duration) -> Exit {
        let Some(process) = &mut self.process else { return Exit::Clean };
        let status = process.transport.close(wait);
        let stderr = self.kill().since_start.to_string();
        let stderr = self.launch.secrets.masked(&stderr);
        match status {
            None => Exit::Killed,
            Some(status) if status.success() => Exit::Clean,
            Some(status) => {
                let detail = format!("at the end of its input, it ended with {status}");
                Exit::Bad(Finding { stderr, ..Symptom::BadExit.with(detail) })
            }
        }
    }

    fn timing(&self) -> Timing {
        self.timing
    }

    fn loss(&self) -> Option<&str> {
        self.loss.as_deref()
    }

    fn warnings(&self) -> Vec<String> {
        let warning =
            |key| format!("{} has a capability {key:?}, which means nothing", self.name());
        self.hello.unknown.keys().map(warning).collect()
    }

    fn take_stderr(&mut self) -> String {
        self.launch.secrets.masked(&std::mem::take(&mut self.stderr).to_string())
    }
}

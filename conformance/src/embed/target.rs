//! A kernel in another language as a target, in this process or in a worker.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use jagcheck_types::DType;

use crate::embed::host::{Host, Reply};
use crate::embed::kernel::{BoundKernel, CallRequest, CallResponse};
use crate::embed::simulation::{Observation, Observed, Question};
use crate::engine::judge::NAN_POISON;
use crate::memory::slices::Memory;
use crate::model::answer::Answer;
use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Placement};
use crate::model::finding::{Cause, Finding, Symptom};
use crate::rowwise::batch::Batch;
use crate::targets::target::{AnswerLimits, Exit, Isolated, Replay, Runtime, Target, Timing};

const ENDED: &str = "the run had ended";

/// Whether the kernel runs in a worker, and how long that may take over a call.
#[derive(Clone, Copy, Debug)]
pub enum Isolation {
    None,
    /// For the timeout.
    Strict,
    /// For longer, up to `most`, if the case is so large that a right kernel is expected to need that.
    Lenient {
        most: Duration,
    },
}

/// Why a run cannot go on as it is.
pub enum Halt {
    /// The test is at fault, in this way.
    Misuse(String),
    NoVerdict(String),
    /// Its cases cannot be judged for this reason, and it was not asked for.
    Bfloat16(String),
    /// It is lost to this process.
    DeviceLost,
}

/// The kernel during one run.
pub struct Embedded<'a> {
    kernel: &'a BoundKernel,
    worker: Option<Worker<'a>>,
    has_answered: bool,
    pub observed: &'a RefCell<Observed>,
    pub has_lacked_guards: bool,
    pub halt: Option<Halt>,
}

impl<'a> Embedded<'a> {
    /// `expected` has the seconds that the case at hand is likely to take.
    pub fn new(
        kernel: &'a BoundKernel,
        isolation: Isolation,
        expected: &'a Cell<f64>,
        observed: &'a RefCell<Observed>,
    ) -> Self {
        let worker = match isolation {
            Isolation::None => None,
            Isolation::Strict => Some(Worker::new(&*kernel.host, Duration::ZERO, expected)),
            Isolation::Lenient { most } => Some(Worker::new(&*kernel.host, most, expected)),
        };
        Self { kernel, worker, has_answered: false, observed, has_lacked_guards: false, halt: None }
    }

    /// Makes a call that is not judged. `None` if that took its worker down.
    pub fn ask(&mut self, batch: &Batch, question: Question) -> Option<(Reply, Observation)> {
        // What a launch that is cut short leaves unwritten must be no wild index.
        let poison = if batch.hollow.is_some() { 0 } else { NAN_POISON };
        let (batch, question) = (Cow::Borrowed(batch), Some(question));
        let request = CallRequest { batch, is_guard_before: false, poison, question };
        self.call(&request).ok().map(|response| (response.reply, response.observation))
    }

    fn call(&mut self, request: &CallRequest) -> Result<CallResponse, Finding> {
        match &mut self.worker {
            Some(worker) => worker.ask(request),
            None => Ok(self.kernel.call(request)),
        }
    }

    fn is_halted(&self) -> bool {
        self.halt.is_some() || self.kernel.host.is_halted()
    }

    fn halted(&mut self, halt: Halt) -> Answer {
        self.halt = Some(halt);
        Answer::Unsupported(ENDED.into())
    }

    fn answer_of(&mut self, reply: Reply, batch: &Batch) -> Answer {
        let is_optional = batch.dtype == DType::BFloat16 && !self.kernel.asked.contains("dtypes");
        match reply {
            Reply::Results(tensors) => {
                self.has_answered = true;
                Answer::Ok(tensors.into())
            }
            Reply::Refused(message) => Answer::Error { kind: None, message },
            Reply::Failed(finding) => Answer::Failed(finding),
            Reply::Exit(status) => Answer::Failed(
                Symptom::Crash.with(format!("it called exit({status})")).caused_by(Cause::Exit),
            ),
            Reply::DeviceLost(detail) => {
                match &mut self.worker {
                    Some(worker) => worker.refresh(),
                    None => self.halt = Some(Halt::DeviceLost),
                }
                Answer::Failed(Symptom::Crash.with(detail))
            }
            // Once it has answered, the test is sound.
            Reply::Misuse(detail) if self.has_answered => {
                Answer::Failed(Symptom::WrongForm.with(detail))
            }
            Reply::Misuse(detail) => self.halted(Halt::Misuse(detail)),
            Reply::NoVerdict(reason) => self.halted(Halt::NoVerdict(reason)),
            Reply::Bfloat16(reason) if is_optional => self.halted(Halt::Bfloat16(reason)),
            Reply::Declined(reason) | Reply::Bfloat16(reason) => Answer::Unsupported(reason),
        }
    }
}

impl Target for Embedded<'_> {
    fn name(&self) -> &str {
        &self.kernel.name
    }

    fn capabilities(&self) -> Capabilities {
        self.kernel.capabilities.clone()
    }

    fn answer(&mut self, case: &Case, memory: &Memory) -> Answer {
        let Some(batch) = case.call.args::<Batch>().filter(|_| !self.is_halted()) else {
            return Answer::Unsupported(ENDED.into());
        };
        let is_guard_before = memory.placement() == Placement::GuardBefore;
        let (poison, question) =
            (memory.poison(), self.observed.borrow().wants_reach.then_some(Question::Reach));
        let request =
            CallRequest { batch: Cow::Borrowed(batch), is_guard_before, poison, question };
        let response = match self.call(&request) {
            Ok(response) => response,
            // It is the wait that was interrupted, and the kernel is not to blame.
            Err(_) if self.is_halted() => return Answer::Unsupported(ENDED.into()),
            Err(finding) => return Answer::Failed(finding),
        };
        let has_results = matches!(response.reply, Reply::Results(_));
        self.observed.borrow_mut().add(&response.observation, has_results);
        self.has_lacked_guards |= response.has_lacked_guards;
        self.answer_of(response.reply, batch)
    }

    fn runtime(&mut self) -> Runtime<'_> {
        let is_halted = self.is_halted();
        let process = self.worker.as_mut().map(|worker| worker as _);
        Runtime { process, replay: Replay::Script, is_halted, ..Runtime::default() }
    }
}

/// A large case is given this many times what it is expected to take, before it counts as a hang.
const TIME_MARGIN: f64 = 4.0;

pub struct Worker<'a> {
    host: &'a dyn Host,
    /// The longest that a wait may grow to for a large case.
    longest_wait: Duration,
    /// The seconds that the case at hand is likely to take.
    expected: &'a Cell<f64>,
    /// It starts only when there is a request, so one that runs is not fresh.
    is_running: bool,
    loss: Option<String>,
    terms: AnswerLimits,
    timing: Timing,
}

impl<'a> Worker<'a> {
    pub fn new(host: &'a dyn Host, longest_wait: Duration, expected: &'a Cell<f64>) -> Self {
        let (is_running, loss, terms, timing) = Default::default();
        Self { host, longest_wait, expected, is_running, loss, terms, timing }
    }

    pub fn ask(&mut self, order: &CallRequest) -> Result<CallResponse, Finding> {
        if !self.is_running
            && let Err(loss) = self.start()
        {
            return Ok(CallResponse::declined(loss));
        }
        let request = serde_json::to_string(order).expect("an order has string keys");
        let started = Instant::now();
        let answer = self.host.ask_worker(&request, self.wait());
        if !matches!(&answer, Err(finding) if finding.symptom == Symptom::Timeout) {
            self.timing.slowest_answer = self.timing.slowest_answer.max(started.elapsed());
        }
        let garbled = |error: serde_json::Error| Symptom::Garbled.with(error.to_string());
        answer.and_then(|it| serde_json::from_str(&it).map_err(garbled)).inspect_err(|_| {
            self.refresh();
            self.timing.lost += started.elapsed();
        })
    }

    fn wait(&self) -> Option<Duration> {
        let needed = (TIME_MARGIN * self.expected.get()).min(self.longest_wait.as_secs_f64());
        self.terms.timeout.map(|timeout| timeout.max(Duration::from_secs_f64(needed.floor())))
    }

    fn start(&mut self) -> Result<(), String> {
        let started = Instant::now();
        self.loss = self.loss.take().or_else(|| self.host.start_worker().err());
        self.timing.lost += started.elapsed();
        self.timing.quickest_start = match self.timing.quickest_start {
            Duration::ZERO => started.elapsed(),
            quickest => quickest.min(started.elapsed()),
        };
        self.is_running = self.loss.is_none();
        self.loss.clone().map_or(Ok(()), Err)
    }
}

impl Isolated for Worker<'_> {
    fn expect(&mut self, terms: AnswerLimits) {
        self.terms = terms;
    }

    fn lays_traps(&self) -> bool {
        true
    }

    fn is_fresh(&self) -> bool {
        !self.is_running
    }

    fn refresh(&mut self) {
        if std::mem::take(&mut self.is_running) {
            self.host.stop_worker();
        }
    }

    fn finish(&mut self, _: Duration) -> Exit {
        self.refresh();
        Exit::Clean
    }

    fn timing(&self) -> Timing {
        self.timing
    }

    fn loss(&self) -> Option<&str> {
        self.loss.as_deref()
    }

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn take_stderr(&mut self) -> String {
        String::new()
    }
}

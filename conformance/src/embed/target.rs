//! A kernel in another language as a target, in this process or in a worker.

use std::borrow::Cow;
use std::cell::Cell;
use std::time::Duration;

use jagcheck_types::DType;

use crate::embed::host::Reply;
use crate::embed::kernel::{BoundKernel, Order};
use crate::embed::worker::Worker;
use crate::model::answer::Answer;
use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Placement};
use crate::model::finding::Symptom;
use crate::rowwise::batch::Batch;
use crate::targets::target::{Isolated, Target};
use crate::traps::memory::Memory;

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
    pub has_lacked_guards: bool,
    pub halt: Option<Halt>,
}

impl<'a> Embedded<'a> {
    /// `expected` has the seconds that the case at hand is likely to take.
    pub fn new(kernel: &'a BoundKernel, isolation: Isolation, expected: &'a Cell<f64>) -> Self {
        let worker = match isolation {
            Isolation::None => None,
            Isolation::Strict => Some(Worker::new(&*kernel.host, Duration::ZERO, expected)),
            Isolation::Lenient { most } => Some(Worker::new(&*kernel.host, most, expected)),
        };
        Self { kernel, worker, has_answered: false, has_lacked_guards: false, halt: None }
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
            Reply::Failed(symptom, detail) => Answer::Failed(symptom.with(detail)),
            Reply::Exit(status) => {
                Answer::Failed(Symptom::Crash.with(format!("it called exit({status})")))
            }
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
        let order = Order { batch: Cow::Borrowed(batch), is_guard_before, poison: memory.poison() };
        let receipt = match self.worker.as_mut().map(|worker| worker.ask(&order)) {
            None => self.kernel.call(&order),
            Some(Ok(receipt)) => receipt,
            // It is the wait that was interrupted, and the kernel is not to blame.
            Some(Err(_)) if self.is_halted() => return Answer::Unsupported(ENDED.into()),
            Some(Err(finding)) => return Answer::Failed(finding),
        };
        self.has_lacked_guards |= receipt.has_lacked_guards;
        self.answer_of(receipt.reply, batch)
    }

    fn isolated(&mut self) -> Option<&mut dyn Isolated> {
        self.worker.as_mut().map(|it| it as _)
    }

    fn is_halted(&self) -> bool {
        self.halt.is_some() || self.kernel.host.is_halted()
    }
}

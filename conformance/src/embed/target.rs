//! A kernel in another language as a target, in this process or in a worker.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::embed::advice::{self, Reach};
use crate::embed::binding::Binding;
use crate::embed::host::{Host, Reply};
use crate::embed::launch::Packer;
use crate::model::answer::Answer;
use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Placement};
use crate::model::finding::{Finding, Symptom};
use crate::rowwise::batch::Batch;
use crate::rowwise::op::RowOp;
use crate::targets::target::{Exit, Isolated, Target, Terms, Timing};
use crate::traps::lender::{Fence, Lender};
use crate::traps::memory::Memory;
use crate::traps::mutex::lock;

pub struct BoundKernel {
    pub name: String,
    pub op: RowOp,
    pub binding: Binding,
    pub capabilities: Capabilities,
    pub is_on_device: bool,
    pub host: Arc<dyn Host>,
}

/// One call to make.
#[derive(Serialize, Deserialize)]
pub struct Order<'a> {
    batch: Cow<'a, Batch>,
    is_guard_before: bool,
    poison: u8,
}

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    reply: Reply,
    has_lacked_guards: bool,
}

impl Receipt {
    fn declined(reason: String) -> Self {
        Self { reply: Reply::Declined(reason), has_lacked_guards: false }
    }
}

impl BoundKernel {
    /// Calls it here, inside the traps.
    pub fn call(&self, order: &Order) -> Receipt {
        let fence = match (self.is_on_device, order.is_guard_before) {
            (true, _) => Fence::Canaries,
            (false, true) => Fence::GuardBefore,
            (false, false) => Fence::GuardAfter,
        };
        let mut lender = Lender::new(fence, order.poison);
        let mut packer = Packer::new(&mut lender);
        let launch = packer.launch(&self.op, &self.binding, &order.batch);
        let Some(launch) = launch.map(|it| packer.seal(&it)) else {
            return Receipt::declined("there was no memory for its tensors".into());
        };
        let lender = Arc::new(Mutex::new(lender));
        let (reply, site) = self.host.call(launch, lender.clone());
        let mut lender = lock(&lender);
        let reply = lender.settle().map_or(reply, |trap| {
            let site = site.map(|it| format!(", in {it}")).unwrap_or_default();
            Reply::Failed(trap.symptom, trap.detail + &site)
        });
        Receipt { reply, has_lacked_guards: lender.has_lacked_guards() }
    }
}

/// The kernel during one run.
pub struct Embedded<'a> {
    kernel: &'a BoundKernel,
    worker: Option<Worker<'a>>,
    pub reach: Reach,
    pub has_lacked_guards: bool,
    /// What is wrong with the test, if the kernel has shown that something is.
    pub misuse: Option<String>,
}

impl<'a> Embedded<'a> {
    pub fn new(kernel: &'a BoundKernel, is_isolated: bool) -> Self {
        let worker = is_isolated.then(|| Worker::new(&*kernel.host));
        Self { kernel, worker, reach: Reach::default(), has_lacked_guards: false, misuse: None }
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
            return Answer::Unsupported("the run had ended".into());
        };
        let is_guard_before = memory.placement() == Placement::GuardBefore;
        let order = Order { batch: Cow::Borrowed(batch), is_guard_before, poison: memory.poison() };
        let receipt = match self.worker.as_mut().map(|worker| worker.ask(&order)) {
            None => self.kernel.call(&order),
            Some(Ok(receipt)) => receipt,
            Some(Err(finding)) => return Answer::Failed(finding),
        };
        self.has_lacked_guards |= receipt.has_lacked_guards;
        match receipt.reply {
            Reply::Results(tensors) => {
                advice::extend(&mut self.reach, batch);
                Answer::Ok(tensors.into())
            }
            Reply::Refused(message) => Answer::Error { kind: None, message },
            Reply::Declined(reason) => Answer::Unsupported(reason),
            // Once it has answered, the test is sound.
            Reply::Misuse(detail) if !self.reach.is_empty() => {
                Answer::Failed(Symptom::WrongForm.with(detail))
            }
            Reply::Misuse(detail) => Answer::Unsupported(self.misuse.insert(detail).clone()),
            Reply::Failed(symptom, detail) => Answer::Failed(symptom.with(detail)),
        }
    }

    fn isolated(&mut self) -> Option<&mut dyn Isolated> {
        self.worker.as_mut().map(|it| it as _)
    }

    fn is_halted(&self) -> bool {
        self.misuse.is_some() || self.kernel.host.is_halted()
    }
}

struct Worker<'a> {
    host: &'a dyn Host,
    /// It starts only when there is a request, so one that runs is not fresh.
    is_running: bool,
    loss: Option<String>,
    terms: Terms,
    timing: Timing,
}

impl<'a> Worker<'a> {
    fn new(host: &'a dyn Host) -> Self {
        let (is_running, loss, terms, timing) = Default::default();
        Self { host, is_running, loss, terms, timing }
    }

    fn ask(&mut self, order: &Order) -> Result<Receipt, Finding> {
        if !self.is_running
            && let Err(loss) = self.start()
        {
            return Ok(Receipt::declined(loss));
        }
        let request = serde_json::to_string(order).expect("an order has string keys");
        let started = Instant::now();
        let answer = self.host.ask_worker(&request, self.terms.timeout);
        if !matches!(&answer, Err(finding) if finding.symptom == Symptom::Timeout) {
            self.timing.slowest_answer = self.timing.slowest_answer.max(started.elapsed());
        }
        let garbled = |error: serde_json::Error| Symptom::Garbled.with(error.to_string());
        answer.and_then(|it| serde_json::from_str(&it).map_err(garbled)).inspect_err(|_| {
            self.refresh();
            self.timing.lost += started.elapsed();
        })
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
    fn expect(&mut self, terms: Terms) {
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

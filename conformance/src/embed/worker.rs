//! The process in which an isolated kernel is called.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::embed::host::Host;
use crate::embed::kernel::{Order, Receipt};
use crate::model::finding::{Finding, Symptom};
use crate::targets::target::{Exit, Isolated, Terms, Timing};

/// A large case is given this many times what it is expected to take, before it counts as a hang.
const PATIENCE: f64 = 4.0;

pub struct Worker<'a> {
    host: &'a dyn Host,
    /// The longest that a wait may grow to for a large case.
    longest_wait: Duration,
    /// The seconds that the case at hand is likely to take.
    expected: &'a Cell<f64>,
    /// It starts only when there is a request, so one that runs is not fresh.
    is_running: bool,
    loss: Option<String>,
    terms: Terms,
    timing: Timing,
}

impl<'a> Worker<'a> {
    pub fn new(host: &'a dyn Host, longest_wait: Duration, expected: &'a Cell<f64>) -> Self {
        let (is_running, loss, terms, timing) = Default::default();
        Self { host, longest_wait, expected, is_running, loss, terms, timing }
    }

    pub fn ask(&mut self, order: &Order) -> Result<Receipt, Finding> {
        if !self.is_running
            && let Err(loss) = self.start()
        {
            return Ok(Receipt::declined(loss));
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
        let needed = (PATIENCE * self.expected.get()).min(self.longest_wait.as_secs_f64());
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

//! A target, with the terms on which a run judges it and the cases that its process has seen.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jagcheck_types::Limits;

use crate::engine::config::Check;
use crate::engine::outcome::Evidence;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::finding::Finding;
use crate::op::truth::Truth;
use crate::report::failure::{Failure, Identity};
use crate::report::summary::Scrutiny;
use crate::targets::target::{AnswerLimits, Exit, Isolated, Replay, Runtime, Target, Timing};

/// The least wait for a case that is expected to hang.
const LEAST_SHORT_TIMEOUT: Duration = Duration::from_millis(200);

/// How long a process has to end once its input is closed. Leak checkers do their work then.
const EXIT_WAIT: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(10);

pub struct UnderTest<'a> {
    pub target: &'a mut dyn Target,
    pub identity: Arc<Identity>,
    pub capabilities: Capabilities,
    pub is_reference: bool,
    pub timeout: Option<Duration>,
    /// When the run's time is up, and one timeout has passed since.
    pub deadline: Option<Instant>,
    /// A hang is likely, so a process gets only the time that it has been seen to need.
    pub has_short_timeout: bool,
    pub history: History,
    pub scrutiny: Scrutiny,
}

impl<'a> UnderTest<'a> {
    pub fn new(target: &'a mut dyn Target, check: &Check) -> Self {
        let Runtime { process, own_ops, replay, is_reference, .. } = target.runtime();
        let is_isolated = process.is_some();
        // `jagcheck` itself cannot replay an op that it does not know.
        let command =
            check.command.clone().or_else(|| own_ops.is_empty().then(|| "jagcheck".into()));
        let words = match (&replay, command) {
            (Replay::Command(flags), Some(command)) => {
                [&[command, "replay".into()], &**flags, &flags_of(check)].concat()
            }
            _ => Vec::new(),
        };
        let total = check.time.map(|time| time.saturating_add(check.timeout.unwrap_or_default()));
        Self {
            identity: Arc::new(Identity {
                name: target.name().into(),
                replay: words,
                is_isolated,
                has_scripts: matches!(replay, Replay::Script),
            }),
            capabilities: target.capabilities(),
            timeout: check.timeout,
            deadline: check.timeout.and(total).and_then(|it| Instant::now().checked_add(it)),
            is_reference,
            has_short_timeout: false,
            history: History::default(),
            scrutiny: Scrutiny::default(),
            target,
        }
    }

    pub fn name(&self) -> &str {
        &self.identity.name
    }

    pub fn is_isolated(&self) -> bool {
        self.identity.is_isolated
    }

    /// Its process, if it has one of its own.
    pub fn process(&mut self) -> Option<&mut dyn Isolated> {
        if self.is_isolated() { self.target.runtime().process } else { None }
    }

    pub fn is_halted(&mut self) -> bool {
        self.target.runtime().is_halted
    }

    pub fn timing(&mut self) -> Timing {
        self.process().map(|it| it.timing()).unwrap_or_default()
    }

    /// Whether the deadline is so near, within half a timeout, that nothing more should start.
    pub fn is_out_of_time(&mut self) -> bool {
        let margin = self.timeout.unwrap_or_default() / 2;
        self.is_halted()
            || self
                .deadline
                .is_some_and(|it| it.saturating_duration_since(Instant::now()) <= margin)
    }

    /// Why its process could not be started again, if it could not.
    pub fn loss(&mut self) -> Option<String> {
        self.process()?.loss().map(Into::into)
    }

    /// Call it before the target gets `case`. Says whether the target uses the harness's traps.
    pub fn prepare(&mut self, case: &Case, position: Option<u64>, answer_bytes: usize) -> bool {
        let is_isolated = self.is_isolated();
        let Some(process) = is_isolated.then(|| self.target.runtime().process).flatten() else {
            return true;
        };
        if process.is_fresh() {
            self.history.clear();
        }
        self.history.push(case, position);
        let short = LEAST_SHORT_TIMEOUT.max(4 * process.timing().slowest_answer);
        let timeout =
            self.timeout.map(|it| if self.has_short_timeout { it.min(short) } else { it });
        process.expect(AnswerLimits { timeout, deadline: self.deadline, answer_bytes });
        process.lays_traps()
    }

    /// Makes the next case the first of a new process, if the target has one.
    pub fn refresh(&mut self) {
        self.process().into_iter().for_each(|process| process.refresh());
    }

    pub fn exit_wait(&self) -> Duration {
        let left = self.deadline.map(|it| it.saturating_duration_since(Instant::now()));
        let wait = self.timeout.into_iter().chain(left).min().unwrap_or(Duration::MAX);
        wait.clamp(*EXIT_WAIT.start(), *EXIT_WAIT.end())
    }

    /// Lets its process end by itself, if it has one.
    pub fn finish(&mut self) -> Exit {
        let wait = self.exit_wait();
        self.process().map_or(Exit::Clean, |process| process.finish(wait))
    }

    pub fn failure(
        &self,
        case: Case,
        finding: Finding,
        evidence: Evidence,
        truth: &Truth,
    ) -> Failure {
        let Evidence { actual, cell, other_input } = evidence;
        let failure = match other_input {
            Some(call) => {
                let other = Case::new(case.id, call, case.setup);
                Failure::new(
                    &self.identity,
                    other.clone(),
                    finding,
                    &Truth::of(&other, &truth.limits),
                )
            }
            None => Failure::new(&self.identity, case, finding, truth),
        };
        let corrected = cell.as_ref().and_then(|cell| cell.corrected.clone());
        let would_pass_with = cell.iter().flat_map(|cell| cell.would_pass_with.clone()).collect();
        Failure { actual, corrected, would_pass_with, cell: cell.map(Box::new), ..failure }
    }
}

impl Drop for UnderTest<'_> {
    /// The target may be used again, when this run's deadline is long past.
    fn drop(&mut self) {
        let terms = AnswerLimits { timeout: self.timeout, ..AnswerLimits::default() };
        self.process().into_iter().for_each(|process| process.expect(terms));
    }
}

/// The settings without which a replay could give another verdict.
fn flags_of(check: &Check) -> Vec<OsString> {
    let settings = |timeout: Option<Duration>, limits: Limits| {
        [
            ("--timeout", timeout.unwrap_or(Duration::from_secs(86_400)).as_secs_f64().to_string()),
            ("--max-rank", limits.rank.to_string()),
            ("--max-nest-depth", limits.nest_depth.to_string()),
            ("--max-output-bytes", limits.output_bytes.to_string()),
        ]
    };
    let usual = settings(Check::default().timeout, Limits::DEFAULT);
    let unusual =
        settings(check.timeout, check.limits).into_iter().filter(|it| !usual.contains(it));
    unusual.flat_map(|(flag, value)| [flag.into(), value.into()]).collect()
}

/// Older cases are forgotten, so that a long run needs no more memory than a short one.
const MAX_CASES: usize = 1 << 20;

/// Makes the case at a position in the run again.
pub type CaseAt<'a> = &'a dyn Fn(u64) -> Case;

#[derive(Clone, Default)]
pub struct History(VecDeque<Sent>);

#[derive(Clone)]
enum Sent {
    /// A case can be large, and its position is enough to make it again.
    At(u64),
    Other(Arc<Case>),
}

impl History {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn push(&mut self, case: &Case, position: Option<u64>) {
        if self.0.len() == MAX_CASES {
            self.0.pop_front();
        }
        self.0.push_back(position.map_or_else(|| Sent::Other(case.clone().into()), Sent::At));
    }

    /// The latest cases, oldest first.
    pub fn last(&self, count: usize, case_at: CaseAt) -> Vec<Case> {
        let case = |sent: &Sent| match sent {
            Sent::At(position) => case_at(*position),
            Sent::Other(case) => Case::clone(case),
        };
        self.0.range(self.len().saturating_sub(count)..).map(case).collect()
    }
}

//! A target, with the terms on which a run judges it.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jagcheck_types::Limits;

use crate::engine::history::History;
use crate::engine::outcome::Seen;
use crate::engine::settings::Check;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::finding::{Finding, Symptom};
use crate::report::failure::Failure;
use crate::report::identity::Identity;
use crate::report::scrutiny::Scrutiny;
use crate::spec::ranges::Review;
use crate::spec::truth::Truth;
use crate::targets::target::{Exit, Target, Terms, Timing};

/// The least wait for a case that is expected to hang.
const LEAST_HURRIED_WAIT: Duration = Duration::from_millis(200);

/// How long a process has to end once its input is closed. Leak checkers do their work then.
const EXIT_WAIT: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(10);

pub struct UnderTest<'a> {
    pub target: &'a mut dyn Target,
    pub identity: Arc<Identity>,
    pub capabilities: Capabilities,
    pub timeout: Option<Duration>,
    /// When the run's time is up, and one timeout has passed since.
    pub deadline: Option<Instant>,
    /// A hang is likely, so a process gets only the time that it has been seen to need.
    pub is_hurried: bool,
    pub history: History,
    pub scrutiny: Scrutiny,
}

impl<'a> UnderTest<'a> {
    pub fn new(target: &'a mut dyn Target, check: &Check) -> Self {
        let (flags, is_isolated) = (target.flags(), target.isolated().is_some());
        // `jagcheck` itself cannot replay an op that it does not know.
        let has_own_ops = !target.known_ops().is_empty();
        let command = check.command.clone().or_else(|| (!has_own_ops).then(|| "jagcheck".into()));
        let replay = command
            .filter(|_| !flags.is_empty())
            .map(|command| [vec![command, "replay".into()], flags, flags_of(check)].concat());
        let time = check.time.filter(|_| check.embedding.is_none());
        let total = time.map(|time| time.saturating_add(check.timeout.unwrap_or_default()));
        Self {
            identity: Arc::new(Identity {
                name: target.name().into(),
                replay: replay.unwrap_or_default(),
                is_isolated,
                is_embedded: check.embedding.is_some(),
            }),
            capabilities: target.capabilities(),
            timeout: check.timeout,
            deadline: check.timeout.and(total).and_then(|it| Instant::now().checked_add(it)),
            is_hurried: false,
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

    pub fn timing(&mut self) -> Timing {
        self.target.isolated().map(|it| it.timing()).unwrap_or_default()
    }

    /// Whether the deadline is so near, within half a timeout, that nothing more should start.
    pub fn is_out_of_time(&self) -> bool {
        let margin = self.timeout.unwrap_or_default() / 2;
        self.target.is_halted()
            || self
                .deadline
                .is_some_and(|it| it.saturating_duration_since(Instant::now()) <= margin)
    }

    /// Why its process could not be started again, if it could not.
    pub fn loss(&mut self) -> Option<String> {
        self.target.isolated()?.loss().map(Into::into)
    }

    /// Call it before the target gets `case`. Says whether the target uses the harness's traps.
    pub fn prepare(&mut self, case: &Case, position: Option<u64>, answer_bytes: usize) -> bool {
        let Some(process) = self.target.isolated() else { return true };
        if process.is_fresh() {
            self.history.clear();
        }
        self.history.push(case, position);
        let hurried = LEAST_HURRIED_WAIT.max(4 * process.timing().slowest_answer);
        let timeout = self.timeout.map(|it| if self.is_hurried { it.min(hurried) } else { it });
        process.expect(Terms { timeout, deadline: self.deadline, answer_bytes });
        process.lays_traps()
    }

    /// Makes the next case the first of a new process, if the target has one.
    pub fn refresh(&mut self) {
        self.target.isolated().into_iter().for_each(|process| process.refresh());
    }

    pub fn exit_wait(&self) -> Duration {
        let left = self.deadline.map(|it| it.saturating_duration_since(Instant::now()));
        let wait = self.timeout.into_iter().chain(left).min().unwrap_or(Duration::MAX);
        wait.clamp(*EXIT_WAIT.start(), *EXIT_WAIT.end())
    }

    /// Lets its process end by itself, if it has one.
    pub fn finish(&mut self) -> Exit {
        let wait = self.exit_wait();
        self.target.isolated().map_or(Exit::Clean, |process| process.finish(wait))
    }

    pub fn failure(
        &self,
        case: Case,
        finding: Finding,
        Seen { actual, evidence, culprit }: Seen,
        truth: &Truth,
    ) -> Failure {
        if case.call.0.profile().examines {
            let case = Case { call: culprit.unwrap_or(case.call), ..case };
            return Failure::examined(&self.identity, case, finding, actual, evidence);
        }
        let is_about_values =
            matches!(finding.symptom, Symptom::WrongValue | Symptom::Unrepeatable);
        let review = actual.as_ref().filter(|_| is_about_values);
        let review = review.and_then(|it| truth.review(&case.call, it, self.capabilities.rules()));
        let failure = Failure::new(&self.identity, case, finding, actual, truth);
        match review {
            Some(Review { corrected, would_pass_with }) => {
                Failure { corrected: Some(corrected), would_pass_with, ..failure }
            }
            None => failure,
        }
    }
}

impl Drop for UnderTest<'_> {
    /// The target may be used again, when this run's deadline is long past.
    fn drop(&mut self) {
        let terms = Terms { timeout: self.timeout, ..Terms::default() };
        self.target.isolated().into_iter().for_each(|process| process.expect(terms));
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

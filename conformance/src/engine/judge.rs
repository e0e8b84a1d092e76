//! Deciding whether a target conforms on one case.

use std::sync::Arc;

use crate::engine::under_test::UnderTest;
use crate::engine::watchdog::Watch;
use crate::model::answer::Answer;
use crate::model::case::{Case, Placement};
use crate::model::finding::{Finding, Symptom};
use crate::report::failure::Identity;
use crate::report::scrutiny::Scrutiny;
use crate::report::summary::Tally;
use crate::spec::ranges::require_same_bits;
use crate::spec::truth::Truth;
use crate::targets::target::Target;
use crate::traps::memory::Memory;
use crate::traps::panics;

pub enum Outcome {
    Passed,
    NotAsked,
    /// It was asked, and gave this reason not to answer.
    Declined(String),
    Unimplemented,
    /// With the target's answer, if it gave one.
    Failed(Finding, Option<Box<Answer>>),
}

impl Outcome {
    pub fn is_judged(&self) -> bool {
        matches!(self, Self::Passed | Self::Failed(..))
    }
}

impl Tally {
    pub(crate) fn count(&mut self, outcome: &Outcome, is_excused: bool) {
        *match outcome {
            Outcome::Passed => &mut self.passed,
            Outcome::NotAsked | Outcome::Declined(_) | Outcome::Unimplemented => {
                &mut self.unsupported
            }
            Outcome::Failed(..) if is_excused => &mut self.excused,
            Outcome::Failed(..) => &mut self.failed,
        } += 1;
    }
}

#[derive(Default)]
pub struct Judge {
    memory: Memory,
    watch: Option<Arc<Watch>>,
}

impl Judge {
    pub fn under(watch: Arc<Watch>) -> Self {
        Self { memory: Memory::default(), watch: Some(watch) }
    }

    /// Runs `case`. A target that uses the traps runs it twice, with others the second time.
    /// Any other target runs some arithmetic twice, to show whether its bits repeat.
    ///
    /// `position` is the case's place in the run, if it has one.
    pub fn judge(
        &mut self,
        under_test: &mut UnderTest,
        case: &Case,
        truth: &Truth,
        position: Option<u64>,
    ) -> Outcome {
        let capabilities = &under_test.capabilities;
        if !capabilities.has_op(case.call.op()) || !capabilities.admits(&case.call, truth) {
            return Outcome::NotAsked;
        }
        let answer_bytes = if let Answer::Ok(value) = &truth.reference { value.bytes() } else { 0 };
        let has_traps = under_test.prepare(case, position, answer_bytes);
        let UnderTest { target, capabilities, identity, scrutiny, .. } = under_test;
        if target.is_reference() {
            let failed = |finding| Outcome::Failed(finding, Some(truth.reference.clone().into()));
            return truth
                .judge_reference(case, capabilities)
                .map_or_else(failed, |()| Outcome::Passed);
        }
        let first = case.setup.placement;
        let second = match first {
            Placement::Heap => Placement::Heap,
            Placement::GuardAfter => Placement::GuardBefore,
            _ => Placement::GuardAfter,
        };
        let ranges = truth.ranges(&case.call, capabilities.rules());
        // As a float, 0xa5 is nearly 0, which many ranges hold. 0xff is NaN.
        let poison = if ranges.is_some() { 0xff } else { 0xa5 };
        let mut earlier = None;
        let outcome = self.run(*target, identity, case, (first, poison), |answer| {
            earlier = ranges.is_some().then(|| answer.clone());
            truth.judge(&case.call, answer, capabilities)
        });
        // Only the cases of the run itself are counted, and not those of a shrink.
        let mut uncounted = Scrutiny::default();
        let scrutiny = if position.is_some() { scrutiny } else { &mut uncounted };
        if let Some(ranges) = ranges.as_ref().filter(|_| earlier.is_some()) {
            scrutiny.count(ranges.cells());
        }
        let is_sampled = || case.expect.is_some() || position.is_none_or(is_run_twice);
        let runs_twice =
            has_traps || (ranges.is_some() && (capabilities.repeatable || is_sampled()));
        if !(runs_twice && matches!(outcome, Outcome::Passed)) {
            return outcome;
        }
        // A target that draws its own random numbers is not meant to repeat itself.
        let is_random = case.call.0.profile().is_random && capabilities.own_random;
        self.run(*target, identity, case, (second, 0x5a), |answer| {
            let mut result = truth.judge(&case.call, answer, capabilities);
            if let Some((ranges, earlier)) = ranges.zip(earlier) {
                let same_bits =
                    result.clone().and_then(|()| require_same_bits(&ranges, &earlier, answer));
                scrutiny.count_repeat(same_bits.is_ok());
                if capabilities.repeatable {
                    result = same_bits;
                }
            }
            result.map_err(|finding| match is_random {
                true => finding,
                false => Symptom::Unrepeatable.with(format!("on a second run, {}", finding.detail)),
            })
        })
    }

    /// Runs `case` once with this placement and poison, and has `verify` look at the answer.
    pub fn run(
        &mut self,
        target: &mut dyn Target,
        identity: &Arc<Identity>,
        case: &Case,
        (placement, poison): (Placement, u8),
        verify: impl FnOnce(&Answer) -> Result<(), Finding>,
    ) -> Outcome {
        self.memory.prepare(placement, poison);
        let watch = self.watch.as_ref().filter(|_| target.isolated().is_none());
        let flight = watch.map(|watch| watch.blame(identity, case));
        let answer = panics::catch(|| target.answer(case, &self.memory));
        drop(flight);
        match (self.memory.settle(), answer) {
            (_, Err(panic)) => Outcome::Failed(Symptom::Panic.with(panic), None),
            (Some(trap), Ok(answer)) => Outcome::Failed(trap, Some(answer.into())),
            (None, Ok(Answer::Unsupported(reason))) => Outcome::Declined(reason),
            (None, Ok(Answer::Unimplemented)) => Outcome::Unimplemented,
            (None, Ok(Answer::Failed(finding))) => Outcome::Failed(finding, None),
            (None, Ok(answer)) => match verify(&answer) {
                Ok(()) => Outcome::Passed,
                Err(finding) => Outcome::Failed(finding, Some(answer.into())),
            },
        }
    }
}

/// One position in 16, scattered, so that no op's turn in the run always misses it.
fn is_run_twice(position: u64) -> bool {
    fastrand::Rng::with_seed(position).u8(..16) == 0
}

//! Deciding whether a target conforms on one case.

use std::sync::Arc;

use crate::engine::examine::examine;
use crate::engine::outcome::Outcome;
use crate::engine::runner::{FIRST_POISON, NAN_POISON, Runner, SECOND_POISON, other_side};
use crate::engine::under_test::UnderTest;
use crate::engine::watchdog::Watch;
use crate::model::answer::Answer;
use crate::model::case::Case;
use crate::model::finding::Symptom;
use crate::report::scrutiny::Scrutiny;
use crate::spec::ranges::require_same_bits;
use crate::spec::truth::Truth;

#[derive(Default)]
pub struct Judge {
    pub runner: Runner,
}

impl Judge {
    pub fn under(watch: Arc<Watch>) -> Self {
        Self { runner: Runner::under(watch) }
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
        if case.call.0.profile().examines && !under_test.target.is_reference() {
            return examine(&mut self.runner, under_test, case, position.is_some());
        }
        let UnderTest { target, capabilities, identity, scrutiny, .. } = under_test;
        if target.is_reference() {
            let failed = |finding| Outcome::failed(finding, Some(truth.reference.clone()));
            return truth
                .judge_reference(case, capabilities)
                .map_or_else(failed, |()| Outcome::Passed(Vec::new()));
        }
        let first = case.setup.placement;
        let ranges = truth.ranges(&case.call, capabilities.rules());
        let poison = if ranges.is_some() { NAN_POISON } else { FIRST_POISON };
        let mut earlier = None;
        let outcome = self.runner.run(*target, identity, case, (first, poison), |answer| {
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
        if !(runs_twice && matches!(outcome, Outcome::Passed(_))) {
            return outcome;
        }
        // A target that draws its own random numbers is not meant to repeat itself.
        let is_random = case.call.0.profile().is_random && capabilities.own_random;
        self.runner.run(*target, identity, case, (other_side(first), SECOND_POISON), |answer| {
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
}

/// One position in 16, scattered, so that no op's turn in the run always misses it.
fn is_run_twice(position: u64) -> bool {
    fastrand::Rng::with_seed(position).u8(..16) == 0
}

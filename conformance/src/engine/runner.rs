//! Calling a target once, inside the traps and under the watchdog.

use std::sync::Arc;

use crate::engine::outcome::Outcome;
use crate::engine::watchdog::Watch;
use crate::model::answer::Answer;
use crate::model::case::{Case, Placement};
use crate::model::finding::{Finding, Symptom};
use crate::report::identity::Identity;
use crate::targets::target::Target;
use crate::traps::memory::Memory;
use crate::traps::panics;
use crate::traps::signals::Origin;

pub const FIRST_POISON: u8 = 0xa5;
/// As a float, the first is nearly 0, which many ranges hold.
pub const NAN_POISON: u8 = 0xff;
pub const SECOND_POISON: u8 = 0x5a;

#[derive(Default)]
pub struct Runner {
    memory: Memory,
    /// With the origin by which it knows this runner's signals.
    watch: Option<(Arc<Watch>, Origin)>,
}

impl Runner {
    pub fn under(watch: Arc<Watch>) -> Self {
        Self { memory: Memory::default(), watch: Some((watch, Origin::unique())) }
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
        let flight = watch.map(|(watch, origin)| watch.blame(*origin, identity, case));
        let answer = panics::catch(|| target.answer(case, &self.memory));
        drop(flight);
        match (self.memory.settle(), answer) {
            (_, Err(panic)) => Outcome::failed(Symptom::Panic.with(panic), None),
            (Some(trap), Ok(answer)) => Outcome::failed(trap, Some(answer)),
            (None, Ok(Answer::Unsupported(reason))) => Outcome::Declined(reason),
            (None, Ok(Answer::Unimplemented)) => Outcome::Unimplemented,
            (None, Ok(Answer::Failed(finding))) => Outcome::failed(finding, None),
            (None, Ok(answer)) => match verify(&answer) {
                Ok(()) => Outcome::Passed(Vec::new()),
                Err(finding) => Outcome::failed(finding, Some(answer)),
            },
        }
    }
}

/// The placement of a second run, which catches what the first cannot.
pub fn other_side(first: Placement) -> Placement {
    match first {
        Placement::Heap => Placement::Heap,
        Placement::GuardAfter => Placement::GuardBefore,
        _ => Placement::GuardAfter,
    }
}

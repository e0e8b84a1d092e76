//! Deciding whether a target conforms on one case. Its op is the judge, and each call that it makes
//! runs here, inside the traps and under the watchdog.

use std::any::Any;
use std::sync::Arc;

use jagcheck_types::Limits;

use crate::engine::outcome::{Evidence, Outcome};
use crate::engine::under_test::UnderTest;
use crate::engine::watchdog::Watch;
use crate::memory::panics;
use crate::memory::signals::Origin;
use crate::memory::slices::Memory;
use crate::model::answer::{Answer, Value};
use crate::model::caller::{AnyCaller, CellCounts, Stop, TrapSet, Wrong};
use crate::model::capabilities::{Capabilities, Cost};
use crate::model::case::{Case, Placement};
use crate::model::finding::Symptom;
use crate::op::render::named_tensors;
use crate::op::truth::Truth;

#[derive(Default)]
pub struct Judge {
    pub runner: Runner,
}

impl Judge {
    pub fn under(watch: Arc<Watch>) -> Self {
        Self { runner: Runner::under(watch) }
    }

    /// `position` is the case's place in the run. One that is tried in a shrink has none.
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
        } else if under_test.is_reference {
            return judge_reference(case, truth, capabilities);
        }
        let has_traps = under_test.prepare(case, position, truth.result().map_or(0, Value::bytes));
        let runner = &mut self.runner;
        let (stopped, last_answer, cells) = Default::default();
        let mut calls = Calls {
            runner,
            under_test,
            case,
            truth,
            position,
            has_traps,
            stopped,
            last_answer,
            cells,
        };
        let verdict = match truth.refusal {
            Some(_) => calls.compare_with_reference(),
            None => case.call.0.judge(&mut calls),
        };
        calls.outcome(verdict)
    }
}

fn judge_reference(case: &Case, truth: &Truth, capabilities: &Capabilities) -> Outcome {
    match (&truth.answers(case).reference, &truth.refusal) {
        // The input is valid, and yet it has no answer.
        (Answer::Error { message, .. }, None) => Outcome::Declined(message.clone()),
        (answer, _) => match truth.judge_reference(case, capabilities) {
            Ok(()) => Outcome::Passed(Vec::new()),
            Err(finding) => Outcome::failed(finding, Some(answer.clone())),
        },
    }
}

/// The calls that a target gets for one case.
struct Calls<'a, 't> {
    runner: &'a mut Runner,
    under_test: &'a mut UnderTest<'t>,
    case: &'a Case,
    truth: &'a Truth,
    position: Option<u64>,
    has_traps: bool,
    /// What came of the first call that left nothing to judge. No judge can overrule it.
    stopped: Option<Outcome>,
    /// `None` before the first call. Inside, `None` if the last was on another input.
    last_answer: Option<Option<Answer>>,
    cells: Vec<CellCounts>,
}

impl Calls<'_, '_> {
    fn run(&mut self, case: &Case, traps: (Placement, u8)) -> Result<Answer, Stop> {
        if self.stopped.is_some() {
            return Err(Stop::NO_ANSWER);
        }
        let is_own = Arc::ptr_eq(&case.call.0, &self.case.call.0);
        match self.runner.run(self.under_test, case, traps) {
            Ok(answer) => {
                self.last_answer = Some(is_own.then(|| answer.clone()));
                Ok(answer)
            }
            Err(outcome) => Err(self.stop(case, outcome)),
        }
    }

    fn stop(&mut self, case: &Case, mut outcome: Outcome) -> Stop {
        if let Outcome::Failed(_, evidence) = &mut outcome {
            let is_own = Arc::ptr_eq(&case.call.0, &self.case.call.0);
            evidence.other_input = (!is_own).then(|| case.call.clone());
        }
        self.stopped = Some(outcome);
        Stop::NO_ANSWER
    }

    fn outcome(self, verdict: Result<(), Stop>) -> Outcome {
        match (self.stopped, verdict.err().and_then(|stop| stop.0), self.last_answer) {
            (Some(outcome), ..) => outcome,
            (None, Some(wrong), last_answer) => {
                let Wrong { finding, cell } = *wrong;
                let of_cell = cell.as_ref().map(|cell| Answer::Ok(cell.actual.clone().into()));
                let actual = of_cell.or(last_answer.flatten());
                Outcome::Failed(finding, Evidence { actual, cell, other_input: None }.into())
            }
            (None, None, Some(_)) => Outcome::Passed(self.cells),
            (None, None, None) => Outcome::Declined("the op's judge did not call it".into()),
        }
    }
}

impl AnyCaller for Calls<'_, '_> {
    fn call(&mut self, input: &dyn Any, traps: TrapSet) -> Result<Value, Stop> {
        let own = self.case;
        let other = (!std::ptr::addr_eq(input, own.call.0.input()))
            .then(|| Case::new(own.id.clone(), own.call.0.with(input), own.setup));
        let case = other.as_ref().unwrap_or(own);
        let traps = match traps {
            TrapSet::Usual => (case.setup.placement, NAN_POISON),
            TrapSet::Other => (other_side(case.setup.placement), SECOND_POISON),
        };
        match self.run(case, traps)? {
            Answer::Ok(value) => Ok(value),
            refusal => {
                let finding = Symptom::Refused.with("the input is valid");
                Err(self.stop(case, Outcome::failed(finding, Some(refusal))))
            }
        }
    }

    /// A target that uses the traps runs the case twice, with others the second time.
    fn compare_with_reference(&mut self) -> Result<(), Stop> {
        let (case, placement) = (self.case, self.case.setup.placement);
        let first = self.run(case, (placement, FIRST_POISON))?;
        self.truth.compare(case, &first, self.capabilities())?;
        if !self.has_traps {
            return Ok(());
        }
        let second = self.run(case, (other_side(placement), SECOND_POISON))?;
        // A target that draws its own random numbers is not meant to repeat itself.
        let is_random = case.call.0.profile().is_random && self.capabilities().own_random;
        let verdict = self.truth.compare(case, &second, self.capabilities());
        Ok(verdict
            .map_err(|finding| if is_random { finding } else { finding.on_a_second_run() })?)
    }

    fn capabilities(&self) -> &Capabilities {
        &self.under_test.capabilities
    }

    fn limits(&self) -> &Limits {
        &self.truth.limits
    }

    fn stored_answer(&self) -> Option<&Answer> {
        self.case.expect.as_ref()
    }

    fn has_traps(&self) -> bool {
        self.has_traps
    }

    fn wants_second_run(&self) -> bool {
        // One position in 16, scattered, so that no op's turn in the run always misses it.
        let is_sampled = |position| fastrand::Rng::with_seed(position).u8(..16) == 0;
        let is_worthwhile =
            self.has_traps || self.case.expect.is_some() || self.position.is_none_or(is_sampled);
        self.capabilities().repeatable || (self.capabilities().cost == Cost::Quick && is_worthwhile)
    }

    fn count_cells(&mut self, results: Vec<CellCounts>) {
        if self.position.is_some() {
            results.iter().for_each(|result| self.under_test.scrutiny.count_cells(result));
        }
        self.cells = results;
    }

    fn count_second_run(&mut self, has_same_bits: bool) {
        if self.position.is_some() {
            self.under_test.scrutiny.count_second_run(has_same_bits);
        }
    }
}

pub const FIRST_POISON: u8 = 0xa5;
/// As a float, the first is nearly 0, which many ranges hold.
pub const NAN_POISON: u8 = 0xff;
pub const SECOND_POISON: u8 = 0x5a;

#[derive(Default)]
pub struct Runner {
    /// With the origin by which it knows this runner's signals.
    watch: Option<(Arc<Watch>, Origin)>,
}

impl Runner {
    pub fn under(watch: Arc<Watch>) -> Self {
        Self { watch: Some((watch, Origin::unique())) }
    }

    /// Runs `case` once with this placement and poison. Gives its result or its refusal.
    ///
    /// # Errors
    /// With what came of it instead.
    pub fn run(
        &mut self,
        UnderTest { target, identity, .. }: &mut UnderTest,
        case: &Case,
        (placement, poison): (Placement, u8),
    ) -> Result<Answer, Outcome> {
        let memory = Memory::new(placement, poison);
        let watch = self.watch.as_ref().filter(|_| !identity.is_isolated);
        let running_case = watch.map(|(watch, origin)| watch.blame(*origin, identity, case));
        let answer = panics::catch(|| target.answer(case, &memory));
        drop(running_case);
        let trap = memory.settle(|| named_tensors(&case.call, answer.as_ref().ok()));
        Err(match (trap, answer) {
            (_, Err(panic)) => Outcome::failed(Symptom::Panic.with(panic), None),
            (Some(trap), Ok(answer)) => Outcome::failed(trap, Some(answer)),
            (None, Ok(Answer::Unsupported(reason))) => Outcome::Declined(reason),
            (None, Ok(Answer::Unimplemented)) => Outcome::Unimplemented,
            (None, Ok(Answer::Failed(finding))) => Outcome::failed(finding, None),
            (None, Ok(answer)) => return Ok(answer),
        })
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

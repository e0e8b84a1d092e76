//! Spending a run's time: which cases it can afford, and when it has judged enough to end.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::embed::costs::{Costs, Extents};
use crate::embed::tally::{MOST_ATTEMPTS, Tally};
use crate::engine::guide::{Guide, Step};
use crate::engine::outcome::Outcome;
use crate::model::case::Case;
use crate::report::coverage::Coverage;
use crate::rowwise::batch::Batch;
use crate::rowwise::op::RowOp;

/// No case may be expected to take more than one in so many parts of a time that was given.
const SHARES: u32 = 4;
/// Nor of what is left of the overtime, so that the last goals still get their turn.
const SHARES_OF_THE_REST: u32 = 16;

/// How long a run goes on. To *seek* is to run only the cases whose goals are still to be met.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    /// For a number of cases, all of which are run, whatever the machine.
    Cases,
    /// After half of it, the run seeks until nothing is left to seek.
    Time(Duration),
    /// For `usual`, and then it seeks, up to `limit`. A case may take `share`.
    UntilCovered { usual: Duration, limit: Duration, share: Duration },
}

/// Told the share of the run that is done, and the next case's number. Says whether to go on.
pub type OnCase<'a> = Box<dyn FnMut(f64, u64) -> bool + 'a>;

pub struct Budget<'a> {
    op: &'a RowOp,
    allowance: Allowance,
    on_case: OnCase<'a>,
    /// Receives the seconds that the case at hand is expected to take beyond a small one.
    expected: &'a Cell<f64>,
    started: Instant,
    /// The first case may be a compilation, which should not use up the usual time.
    warm_up: Option<Duration>,
    has_sought: bool,
    costs: Costs,
    tally: Tally<'a>,
    /// For each aim, how many cases have been drawn for it.
    tries: Vec<u64>,
    /// For each aim, those of the least case that has it.
    extents: Vec<Option<Extents>>,
    aim: Option<usize>,
    case_started: Instant,
}

impl<'a> Budget<'a> {
    pub fn new(
        op: &'a RowOp,
        allowance: Allowance,
        on_case: OnCase<'a>,
        expected: &'a Cell<f64>,
    ) -> Self {
        let aims = &op.planner.schedule.aims;
        Self {
            op,
            allowance,
            on_case,
            expected,
            started: Instant::now(),
            warm_up: None,
            has_sought: false,
            costs: Costs::default(),
            tally: Tally::new(op),
            tries: vec![0; aims.len()],
            extents: aims.iter().map(|aim| aim.outline.as_ref().map(Extents::of)).collect(),
            aim: None,
            case_started: Instant::now(),
        }
    }

    pub fn close(self) -> Coverage {
        let is_due =
            |&aim: &usize| self.must_cover() && !self.op.planner.schedule.aims[aim].is_extra;
        let unfinished: Vec<_> = self.open_aims().filter(is_due).collect();
        self.tally.close(&unfinished)
    }

    fn must_cover(&self) -> bool {
        matches!(self.allowance, Allowance::UntilCovered { .. })
    }

    fn is_seeking(&self) -> bool {
        let elapsed = self.started.elapsed();
        match self.allowance {
            Allowance::Cases => false,
            Allowance::Time(time) => elapsed >= time / 2 && !self.has_sought,
            Allowance::UntilCovered { usual, .. } => {
                self.warm_up.is_some_and(|it| elapsed >= it + usual)
            }
        }
    }

    fn open_aims(&self) -> impl Iterator<Item = usize> {
        (0..self.tries.len()).filter(|&aim| self.is_open(aim))
    }

    /// Whether a case for this aim is still worth running.
    fn is_open(&self, aim: usize) -> bool {
        let is_extra = self.op.planner.schedule.aims[aim].is_extra;
        self.tally.attempts[aim].judged == 0
            && self.tries[aim] < if is_extra { 1 } else { MOST_ATTEMPTS }
            && self.affords_aim(aim)
    }

    fn affords_aim(&self, aim: usize) -> bool {
        self.extents[aim].as_ref().is_some_and(|extents| self.affords_case(Some(aim), extents))
    }

    fn affords_case(&self, aim: Option<usize>, extents: &Extents) -> bool {
        let share = match self.allowance {
            Allowance::Cases => return true,
            Allowance::Time(time) => time / SHARES,
            Allowance::UntilCovered { limit, share, .. } => {
                share.min(limit.saturating_sub(self.started.elapsed()) / SHARES_OF_THE_REST)
            }
        };
        // A trap or a dtype needs only a small case, and no run is whole without it.
        let is_small = |aim: usize| !self.op.planner.schedule.aims[aim].goal.is_about_sizes();
        aim.is_some_and(is_small) || self.costs.affords(extents, share)
    }
}

impl Guide for &mut Budget<'_> {
    fn step(&mut self, share: f64, number: u64) -> Step {
        self.aim = self.op.planner.schedule.slot(number).map(|slot| slot.aim);
        match (self.is_seeking(), self.aim) {
            (true, Some(aim)) if self.is_open(aim) => {}
            (true, Some(_)) if self.open_aims().next().is_none() => {
                self.has_sought = true;
                return if self.must_cover() { Step::Stop } else { Step::Skip };
            }
            (true, _) => return Step::Skip,
            (false, Some(aim)) if !self.affords_aim(aim) => return Step::Skip,
            (false, _) => {}
        }
        let share = match self.must_cover() && self.is_seeking() {
            true => 1.0 - self.open_aims().count() as f64 / self.tries.len() as f64,
            false => share,
        };
        self.aim.into_iter().for_each(|aim| self.tries[aim] += 1);
        self.case_started = Instant::now();
        if (self.on_case)(share, number) { Step::Run } else { Step::Stop }
    }

    fn affords(&mut self, case: &Case) -> bool {
        let Some(extents) = case.call.args::<Batch>().map(Extents::of) else { return true };
        self.expected.set(self.costs.surplus(&extents));
        self.affords_case(self.aim, &extents)
    }

    fn record(&mut self, case: &Case, outcome: &Outcome) {
        let Some(batch) = case.call.args::<Batch>().filter(|it| self.op.takes(it)) else { return };
        // Seeking goes for what the kernel has declined, and would make that look common.
        if !self.is_seeking() || outcome.judged().is_some() {
            self.tally.weigh(outcome);
        }
        self.tally.count(batch, self.aim.take(), outcome);
        if outcome.judged().is_some() {
            self.costs.record(Extents::of(batch), self.case_started.elapsed());
        }
        self.warm_up.get_or_insert(self.started.elapsed());
        self.case_started = Instant::now();
    }
}

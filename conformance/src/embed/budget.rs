//! Spending a run's time: foreseeing what each case will cost, and ending when enough is judged.
//!
//! Nothing is known of the kernel. So each case is compared with the earlier one that is nearest in
//! size, on the assumption that time grows in step with each size, and at worst with the square of a
//! length. The sizes of a run rise in steps, which keeps that comparison short.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::iter::zip;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jagcheck_types::{DType, IndexType};

use crate::embed::coverage::{GoalTally, MOST_ATTEMPTS};
use crate::embed::guidance::Guidance;
use crate::embed::simulation::Observed;
use crate::engine::outcome::{Guide, Outcome, Step};
use crate::model::capabilities::{Capabilities, Cost};
use crate::model::case::Case;
use crate::op::entry::Entry;
use crate::report::part::Coverage;
use crate::rowwise::batch::Batch;
use crate::rowwise::op::RowOp;

/// No case may be expected to take more than one in so many parts of a time that was given.
const SHARES: u32 = 4;
/// Nor of what is left of the overtime, so that the last goals still get their turn.
const SHARES_OF_THE_REST: u32 = 16;

/// Past one in so many parts of the time, a run compiles only for its goals.
const SHARES_OF_COMPILING: u32 = 4;

/// Pruning can depend on the sizes, so a configuration may take several rounds to get a case.
const ROUNDS_OF_CONFIGURATIONS: usize = 4;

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
    observed: &'a RefCell<Observed>,
    /// What the simulator has had to compile for, and how long that took up to the last case.
    compiled: HashSet<Specialization>,
    compile_time: Duration,
    /// How many cases have been run after the usual time, for the sake of a configuration.
    late_cases: usize,
    guidance: Guidance<'a>,
    /// When every goal was met, and the search had the run to itself.
    search_started: Option<Instant>,
    started: Instant,
    /// The first case may be a compilation, which should not use up the usual time.
    warm_up: Option<Duration>,
    has_sought: bool,
    costs: Costs,
    tally: GoalTally<'a>,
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
        observed: &'a RefCell<Observed>,
        search_seed: Option<u64>,
    ) -> Self {
        let aims = &op.planner.schedule.aims;
        Self {
            op,
            allowance,
            on_case,
            expected,
            observed,
            compiled: HashSet::new(),
            compile_time: Duration::ZERO,
            late_cases: 0,
            guidance: Guidance::new(&op.planner, observed, search_seed),
            search_started: None,
            started: Instant::now(),
            warm_up: None,
            has_sought: false,
            costs: Costs::default(),
            tally: GoalTally::new(op),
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
        let Observed { configurations, lines, .. } = &*self.observed.borrow();
        Coverage {
            configurations: configurations.clone(),
            lines: lines.clone(),
            ..self.tally.close(&unfinished)
        }
    }

    fn must_cover(&self) -> bool {
        matches!(self.allowance, Allowance::UntilCovered { .. })
    }

    fn share_of_time(&self) -> f64 {
        match self.allowance {
            Allowance::Cases => 0.0,
            Allowance::Time(limit) => self.started.elapsed().div_duration_f64(limit),
            Allowance::UntilCovered { limit, .. } => {
                self.overtime_used(limit).div_duration_f64(limit)
            }
        }
    }

    /// Compiling may take as long again, so that a cold cache does not cost the verdict.
    fn overtime_used(&self, limit: Duration) -> Duration {
        self.started.elapsed().saturating_sub(self.compile_time.min(limit))
    }

    fn is_seeking(&self) -> bool {
        let observed = self.observed.borrow();
        let has_tried_enough =
            self.late_cases >= ROUNDS_OF_CONFIGURATIONS * observed.configurations.len();
        self.is_late() && (has_tried_enough || !observed.has_untried_configuration())
    }

    fn is_late(&self) -> bool {
        let elapsed = self.started.elapsed();
        match self.allowance {
            Allowance::Cases => false,
            Allowance::Time(time) => elapsed >= time / 2 && !self.has_sought,
            Allowance::UntilCovered { usual, .. } => {
                self.warm_up.is_some_and(|it| elapsed >= it + usual)
            }
        }
    }

    /// Once no goal is left to seek, a search that still has leads gets the usual time again.
    fn affords_searching(&mut self) -> bool {
        match self.allowance {
            _ if self.share_of_time() >= 1.0 => false,
            _ if !self.is_seeking() => true,
            Allowance::UntilCovered { usual, .. } if self.open_aims().next().is_none() => {
                let started = self.search_started.get_or_insert_with(Instant::now);
                self.guidance.has_leads() && started.elapsed() < usual
            }
            _ => false,
        }
    }

    /// Most of a run returns to what is compiled. Only a goal that is still open may always compile.
    fn affords_compiling(&self, batch: &Batch) -> bool {
        let is_open = |aim: usize| self.tally.attempts[aim].judged == 0;
        let is_due =
            self.aim.is_some_and(is_open) || self.allowance == Allowance::Cases || self.is_late();
        is_due
            || SHARES_OF_COMPILING * self.compile_time < self.started.elapsed()
            || self.compiled.contains(&Specialization::of(batch))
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
                share.min(limit.saturating_sub(self.overtime_used(limit)) / SHARES_OF_THE_REST)
            }
        };
        // A trap or a dtype needs only a small case, and no run is whole without it.
        let is_small = |aim: usize| !self.op.planner.schedule.aims[aim].goal.is_about_sizes();
        aim.is_some_and(is_small) || self.costs.affords(extents, share)
    }
}

impl Guide for &mut Budget<'_> {
    fn step(&mut self, share: f64, number: u64) -> Step {
        let share = share.max(self.share_of_time());
        if share >= 1.0 {
            return Step::Stop;
        } else if self.guidance.takes(number) {
            return Step::Skip;
        }
        self.aim = self.op.planner.schedule.slot(number, Cost::Slow).map(|slot| slot.aim);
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
        self.late_cases += usize::from(self.is_late() && !self.is_seeking());
        self.case_started = Instant::now();
        if (self.on_case)(share, number) { Step::Run } else { Step::Stop }
    }

    fn claim(&mut self, up_to: u64) -> Option<u64> {
        let turn = self.affords_searching().then(|| self.guidance.claim(up_to))??;
        (self.aim, self.case_started) = (None, Instant::now());
        Some(turn)
    }

    fn affords(&mut self, case: &Case) -> bool {
        let Some(batch) = case.call.args::<Batch>() else { return true };
        let extents = Extents::of(batch);
        self.expected.set(self.costs.surplus(&extents));
        let (has_time, can_compile) =
            (self.affords_case(self.aim, &extents), self.affords_compiling(batch));
        match (has_time, can_compile) {
            (true, true) => {}
            (true, false) => self.guidance.postpone(),
            (false, _) => self.guidance.close_case(None),
        }
        has_time && can_compile
    }

    fn record(&mut self, case: &Case, outcome: &Outcome) {
        let batch = case.call.args::<Batch>().filter(|it| self.op.takes(it));
        self.guidance.close_case(batch);
        let Some(batch) = batch else { return };
        // Seeking goes for what the kernel has declined, and would make that look common.
        if !self.is_seeking() || outcome.judged().is_some() {
            self.tally.weigh(outcome);
        }
        self.tally.count(batch, self.aim.take(), outcome);
        let Observed { compile_time, is_simulated, .. } = *self.observed.borrow();
        let compiling = compile_time - std::mem::replace(&mut self.compile_time, compile_time);
        if outcome.judged().is_some() {
            self.costs
                .record(Extents::of(batch), self.case_started.elapsed().saturating_sub(compiling));
        }
        self.compiled.extend(is_simulated.then(|| Specialization::of(batch)));
        self.warm_up.get_or_insert(self.started.elapsed());
        self.case_started = Instant::now();
    }

    /// The run's gaps say this, in the words of the keywords.
    fn untested(&self, _: &Capabilities, _: &[Arc<Entry>]) -> Vec<String> {
        Vec::new()
    }
}

/// What Triton commonly compiles a kernel anew for.
#[derive(PartialEq, Eq, Hash)]
struct Specialization {
    dtypes: (DType, IndexType),
    sizes: Vec<usize>,
    /// Tiles are often as long as the longest row.
    longest: usize,
}

impl Specialization {
    fn of(batch: &Batch) -> Self {
        Self {
            dtypes: (batch.dtype, batch.index_dtype),
            sizes: batch.sizes.values().chain(&batch.inner).copied().collect(),
            longest: batch.longest().next_power_of_two(),
        }
    }
}

/// The median of this many first cases, which are mostly small, is the cost of any call.
const FIRST_CASES: usize = 15;
/// Past this many, a case is remembered only if it is the largest so far in some way.
const MOST_REMEMBERED: usize = 256;
/// Even in a small case, at least this share of the time is taken to grow with the sizes.
const LEAST_GROWING_SHARE: f64 = 1.0 / 8.0;

/// The numbers with which the time of a case can grow. None is under 1.
#[derive(Clone, Debug)]
pub struct Extents {
    /// Time grows with one of these at most: the rows, the items, the pairs of items in a row, and
    /// the cells that padding would make.
    volumes: [f64; 4],
    /// It can grow with all of these at once.
    sizes: Vec<f64>,
}

impl Extents {
    pub fn of(batch: &Batch) -> Self {
        let pairs_in = |row: usize| -> f64 {
            let lengths = batch.lengths.values().map(|lengths| lengths[row] as f64);
            if batch.lengths.len() == 1 {
                lengths.map(|it| it * it).sum()
            } else {
                lengths.product()
            }
        };
        let (rows, items) = (batch.rows(), batch.lengths.values().flatten().sum::<usize>());
        let pairs: f64 = (0..rows).map(pairs_in).sum();
        let volumes = [rows as f64, items as f64, pairs, (rows * batch.longest()) as f64];
        let sizes = batch.sizes.values().copied().chain([batch.inner.iter().product()]);
        Self {
            volumes: volumes.map(|it| it.max(1.0)),
            sizes: sizes.map(|it| it.max(1) as f64).collect(),
        }
    }

    /// At most how many times as long a case of these takes as one of `earlier`.
    fn growth_from(&self, earlier: &Self) -> f64 {
        let ratio = |(own, earlier): (&f64, &f64)| (own / earlier).max(1.0);
        let of_volume = zip(&self.volumes, &earlier.volumes).map(ratio).fold(1.0, f64::max);
        of_volume * zip(&self.sizes, &earlier.sizes).map(ratio).product::<f64>()
    }
}

#[derive(Default)]
pub struct Costs {
    timed: Vec<(Extents, f64)>,
    /// What any case takes, in seconds.
    base: f64,
}

impl Costs {
    pub fn record(&mut self, extents: Extents, time: Duration) {
        let is_largest = || self.timed.iter().all(|(other, _)| extents.growth_from(other) > 1.0);
        if self.timed.len() < MOST_REMEMBERED || is_largest() {
            self.timed.push((extents, time.as_secs_f64()));
        }
        if self.timed.len() <= FIRST_CASES {
            let mut times: Vec<_> = self.timed.iter().map(|&(_, seconds)| seconds).collect();
            times.sort_by(f64::total_cmp);
            self.base = times[(times.len() - 1) / 2];
        }
    }

    /// How many seconds more than a small case it is likely to take.
    pub fn surplus(&self, extents: &Extents) -> f64 {
        let (mut nearest, mut ceiling) = ((f64::INFINITY, 0.0), f64::INFINITY);
        for (other, seconds) in &self.timed {
            let growth = extents.growth_from(other);
            if (growth, *seconds) < nearest {
                nearest = (growth, *seconds);
            }
            ceiling = ceiling.min(growth * seconds);
        }
        if self.timed.is_empty() {
            return 0.0;
        }
        // The nearest may have been slow only because it was compiled, and then the ceiling holds.
        let (growth, seconds) = nearest;
        ceiling.min(growth * (seconds - self.base).max(LEAST_GROWING_SHARE * self.base))
    }

    /// Whether its size adds no more than `share`, or than a kernel that is always slow takes anyway.
    pub fn affords(&self, extents: &Extents, share: Duration) -> bool {
        self.surplus(extents) <= share.as_secs_f64().max(2.0 * self.base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHARE: Duration = Duration::from_millis(2500);

    fn extents(length: usize, heads: usize) -> Extents {
        let mut batch = Batch::blank();
        batch.lengths.insert("n".into(), vec![2, length]);
        batch.sizes.insert("h".into(), heads);
        Extents::of(&batch)
    }

    /// Climbs through the heads, and gives the most that it could afford.
    fn most_heads(seconds: impl Fn(usize) -> f64) -> usize {
        let mut costs = Costs::default();
        let climb =
            [2, 1, 3, 4, 2, 17, 33, 65, 129, 257, 513, 1025].into_iter().take_while(|&heads| {
                let is_affordable = costs.affords(&extents(4, heads), SHARE);
                costs.record(extents(4, heads), Duration::from_secs_f64(seconds(heads)));
                is_affordable
            });
        climb.max().unwrap()
    }

    #[test]
    fn sizes_stop_rising_before_a_case_takes_more_than_its_share() {
        assert_eq!(most_heads(|heads| 0.03 * heads as f64), 65);
        assert_eq!(most_heads(|heads| 1e-4 * heads as f64), 1025);
    }

    #[test]
    fn a_cost_that_does_not_grow_rules_out_no_size() {
        assert_eq!(most_heads(|_| 30.0), 1025);
    }

    #[test]
    fn nor_does_one_compilation() {
        assert_eq!(most_heads(|heads| if heads == 4 { 60.0 } else { 1e-3 }), 1025);
    }
}

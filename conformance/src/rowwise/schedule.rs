//! Which case is aimed at which goal.
//!
//! A kernel may be slow, so the first round has the likeliest faults first: small cases, the
//! kernel's own blocks, the traps, and then ever larger sizes, on several axes at once where that is
//! cheap. After it, one case in a few is aimed, and the goals come round again and again, the
//! costly ones more seldom. The other cases are random, but for those that a search takes.

use std::iter::zip;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::DType;

use crate::model::capabilities::Cost;
use crate::op::generate::source::Values;
use crate::rowwise::batch::Batch;
use crate::rowwise::domain::Domain;
use crate::rowwise::draft::{Dimension, Draft, Place};
use crate::rowwise::goal::{Goal, Probe};
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;

/// The tile sizes that kernels use.
pub const BLOCKS: [usize; 7] = [16, 32, 64, 128, 256, 512, 1024];
/// An offset that is held in 16 bits, signed or not, wraps before this.
const MANY_ITEMS: usize = 1 << 16;

/// Enough queries for the noise of a long row of keys to be measured.
const BESIDE_A_LONG_AXIS: usize = 16;

/// What a case may cost with several sizes at an edge.
pub const JOINT_WORK: f64 = (1 << 20) as f64;
/// What a goal may cost in each later round, on average.
const ROUND_WORK: f64 = (1 << 20) as f64;
/// What a case of the first round may cost. Judging that takes a second or two.
pub const CASE_WORK: f64 = (1 << 27) as f64;
/// However much a goal costs, it comes in one round of this many.
const LONGEST_PERIOD: f64 = 1024.0;

/// These first cases are small, since most faults need no more and are then soon shrunk.
pub const SMALL_TURNS: usize = 3;
/// After the first round, one case in so many is aimed, for a slow target and for a quick one.
const SLOW_STRIDE: u64 = 8;
const QUICK_STRIDE: u64 = 64;
/// A search may take so many turns, one in so many.
const SEARCH_TURNS: usize = 512;
const SEARCH_STRIDE: u64 = 4;
/// A quick target's costlier sizes are left to the engine's tables, which try them one at a time.
const QUICK_CASE_WORK: f64 = (1 << 21) as f64;

#[derive(Debug)]
pub struct ScheduledGoal {
    pub goal: Goal,
    /// It only adds to other goals, or leads up to one, so a run is whole without it.
    pub is_extra: bool,
    /// The least batch that has the goal, without tensors. `None` if it is too large to draw.
    pub outline: Option<Batch>,
    work: f64,
    is_in_first_round: bool,
    /// After the first round, it comes in one round of this many.
    period: u64,
}

#[derive(Debug)]
pub struct Schedule {
    pub aims: Vec<ScheduledGoal>,
    /// The aim of each case, if it has one.
    first_round: Vec<Option<usize>>,
}

/// A case that is aimed.
#[derive(Clone, Copy)]
pub struct Slot {
    pub aim: usize,
    pub values: Values,
    /// It differs between aims, and rises by 1 each time that the aim comes again.
    pub rotation: usize,
}

impl Schedule {
    pub fn new(op @ (signature, scope): (&Signature, &Scope), least: Draft) -> Self {
        let schedule = Self { aims: Vec::new(), first_round: Vec::new() };
        let mut list = Listing { schedule, least, has_gaps: false, most_work: CASE_WORK };
        let dtypes = scope.dtypes.iter().map(|&it| Goal::DType(it));
        dtypes.clone().take(SMALL_TURNS).for_each(|goal| list.add(goal));
        list.schedule.first_round.resize(SMALL_TURNS, None);

        let edges = |block: usize| [block + 1, block, 2 * block + 1, block - 1];
        let own_edges = || scope.blocks.iter().flat_map(|&block| edges(block));
        // 128 is a whole number of most blocks.
        own_edges().chain([65, 128]).for_each(|size| list.add_across(size));
        Probe::all(op).into_iter().for_each(|probe| list.add(Goal::Probe(probe)));
        list.add_values(scope, Values::Random, &[24], None);
        list.add_values(scope, Values::Large, &[6], None);

        list.has_gaps = true;
        list.add_ends(|it| vec![it.domain.nearest(0)]);
        list.add_ends(|it| if let Domain::List(all) = &it.domain { all.clone() } else { vec![] });
        BLOCKS.into_iter().for_each(|block| list.add_across(block + 1));
        list.add_values(scope, Values::Random, &[300, 150, 75], None);
        let own_rows = own_edges().filter(|&rows| rows <= 257);
        [17, 33, 65, 129].into_iter().chain(own_rows).for_each(|rows| list.add_rows(rows));
        BLOCKS.into_iter().for_each(|block| list.add_across(block));
        list.add_across(2049);
        [64, 257].into_iter().for_each(|rows| list.add_rows(rows));
        let is_deferred = |it: &Dimension| it.place == Place::Rows && scope.rows.is_none();
        list.add_ends(|it| if is_deferred(it) { vec![] } else { steps_to_the_most(it) });
        let axes = signature.ragged_axes().len();
        // Each further tile adds to what a narrow sum loses.
        let longest = [4096, 1024, 896, 768, 640, 512, 448, 384, 320, 256];
        list.add_values(scope, Values::Swamped, &longest, Some(axes - 1));
        (0..axes)
            .for_each(|axis| list.add_values(scope, Values::Random, &[2049, 1025], Some(axis)));
        BLOCKS.into_iter().for_each(|block| list.add_across(block - 1));

        // Earlier cases have most likely had all of these, but chance or cost may have kept one out.
        let all_edges = own_edges().chain(BLOCKS.into_iter().flat_map(edges));
        all_edges.for_each(|size| list.add_apart(size));
        dtypes.chain(choices(op)).for_each(|goal| list.add(goal));

        // An interpreter may take many seconds over each of these, so a short run does not get to them.
        list.add_ends(steps_to_the_most);
        list.most_work = 2.0 * CASE_WORK;
        list.add_values(scope, Values::Swamped, &longest, Some(axes - 1));
        for axis in signature.ragged_axes() {
            list.add(Goal::Total(axis.into(), MANY_ITEMS));
            for part in [8, 4, 2] {
                list.add_as(Goal::Total(axis.into(), MANY_ITEMS / part), Purpose::Step);
            }
        }
        list.schedule
    }

    /// The aim of the case that comes after `turn` others, if it has one.
    pub fn slot(&self, turn: u64, cost: Cost) -> Option<Slot> {
        let (stride, most_work) = match cost {
            Cost::Slow => (SLOW_STRIDE, f64::INFINITY),
            Cost::Quick => (QUICK_STRIDE, QUICK_CASE_WORK),
        };
        let (aim, repetition) = match turn.checked_sub(self.first_round.len() as u64) {
            None => (self.first_round[turn as usize]?, 0),
            Some(later) if later % stride == 0 => {
                let (number, count) = (later / stride, self.aims.len() as u64);
                let (aim, round) = ((number % count) as usize, 1 + number / count);
                let ScheduledGoal { is_in_first_round, period, .. } = self.aims[aim];
                if round % period != 0 {
                    return None;
                }
                (aim, (round / period) as usize - usize::from(!is_in_first_round))
            }
            Some(_) => return None,
        };
        let ScheduledGoal { outline, work, .. } = &self.aims[aim];
        (outline.is_some() && *work <= most_work).then(|| self.slot_of(aim, repetition))
    }

    /// The turns of a slow target that are open to a search, in order. None of them has an aim.
    pub fn search_turns(&self) -> Vec<u64> {
        let first = self.first_round.len() as u64;
        let gaps =
            (SMALL_TURNS as u64..first).filter(|&turn| self.first_round[turn as usize].is_none());
        let later = (first + 1..).step_by(SEARCH_STRIDE as usize);
        gaps.step_by(2).chain(later).take(SEARCH_TURNS).collect()
    }

    fn slot_of(&self, aim: usize, repetition: usize) -> Slot {
        let (is_large, is_long_row) = match &self.aims[aim].goal {
            &Goal::Values(values, ..) => return Slot { aim, values, rotation: repetition },
            Goal::Size(places, size) if *size > BLOCKS[BLOCKS.len() - 1] => {
                (true, matches!(places[0], Place::Longest(_)))
            }
            goal => (matches!(goal, Goal::Total(..)), false),
        };
        let values = match repetition {
            _ if is_long_row && repetition.is_multiple_of(4) => Values::LastItemCounts,
            // A short run has only this one chance at the goal.
            0 => Values::Sound,
            _ => Values::Any,
        };
        // The largest sizes first get the first dtype: by default float32, in which most is judged.
        Slot { aim, values, rotation: repetition + if is_large { 0 } else { aim } }
    }
}

/// The sizes that a case with this goal must have, unless the scope has no such case.
pub fn draft_for<'a>(goal: &Goal, least: Draft<'a>) -> Option<Draft<'a>> {
    let draft = match goal {
        Goal::Size(places, size) => {
            places.iter().try_fold(least, |draft, place| draft.with(place, *size))
        }
        Goal::Total(axis, items) => {
            let place = Place::Longest(axis.clone());
            let (lengths, rows) = (&least.get(&place).domain, &least.get(&Place::Rows).domain);
            let filled = |length: usize| {
                // With one more row than it takes, the last starts past the total.
                let count = rows.nearest(items.checked_div(length)? + 2);
                let draft = least.clone().with(&place, length)?.with(&Place::Rows, count)?;
                draft.with(&Place::Typical, length).filter(|_| count * length > *items)
            };
            let candidates = (0..=24).map(|bits| lengths.nearest((1 << bits) + 1));
            candidates.filter_map(filled).min_by(|a, b| a.work().total_cmp(&b.work()))
        }
        Goal::Values(.., lengths) => {
            let axes = least.ragged_places();
            let draft = zip(&axes, lengths)
                .try_fold(least, |draft, (axis, &length)| draft.with(axis, length));
            draft.map(with_realistic_sizes)
        }
        _ => Some(least),
    };
    draft.map(|draft| if draft.work() > JOINT_WORK { draft.with_fewest_heads() } else { draft })
}

/// With inner sizes of up to 64, as far as the work allows. A case that a quick target can have stays one.
fn with_realistic_sizes(draft: Draft) -> Draft {
    let mut draft = if draft.work() > JOINT_WORK { draft.with_fewest_heads() } else { draft };
    let most_work = match draft.work() {
        ..QUICK_CASE_WORK => QUICK_CASE_WORK,
        _ => CASE_WORK / 4.0,
    };
    let is_free = |&at: &usize| {
        let Dimension { place, domain, .. } = &draft.dimensions[at];
        matches!((place, domain), (Place::Size(_) | Place::Inner(_), Domain::Range(_)))
            && !draft.counts_heads(place)
    };
    let free: Vec<_> = (0..draft.dimensions.len()).filter(is_free).collect();
    for size in [4, 8, 16, 32, 64] {
        free.iter().for_each(|&at| draft.try_size(at, size, most_work));
    }
    free.iter().for_each(|&at| draft.dimensions[at].is_fixed = true);
    draft
}

/// From past the usual blocks to the most, in steps small enough to foresee the cost of the next.
fn steps_to_the_most(dimension: &Dimension) -> Vec<usize> {
    let most = dimension.domain.nearest(usize::MAX);
    let steps = (10..=24).step_by(2).map(|bits| (1 << bits) + 1);
    steps.take_while(|&size| size < most).chain([most]).collect()
}

/// All that a case chooses among, but its dtype and its sizes.
fn choices((signature, scope): (&Signature, &Scope)) -> Vec<Goal> {
    let mut goals: Vec<_> = scope.index_dtypes.iter().map(|&it| Goal::IndexType(it)).collect();
    for option in &signature.options {
        let Some(listed) = scope.options.get(option.name()) else { continue };
        let values = listed.clone().unwrap_or_else(|| option.goals());
        goals.extend(values.into_iter().map(|value| Goal::Option(option.name().into(), value)));
    }
    let shapes = scope.inner.iter().filter(|_| signature.has_inner_axes());
    goals.extend(shapes.cloned().map(Goal::Inner));
    goals.extend((0..signature.results().len()).map(Goal::Result));
    goals
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Required,
    /// It meets several other goals at once.
    Joint,
    /// It only helps a run on a clock to foresee the cost of a larger goal.
    Step,
}

/// A schedule that is being written.
struct Listing<'a> {
    schedule: Schedule,
    least: Draft<'a>,
    /// Whether a random case comes before each aimed one.
    has_gaps: bool,
    /// What a case with a family of values may cost.
    most_work: f64,
}

impl Listing<'_> {
    fn add(&mut self, goal: Goal) {
        self.add_as(goal, Purpose::Required);
    }

    fn add_as(&mut self, goal: Goal, purpose: Purpose) {
        let Schedule { aims, first_round } = &mut self.schedule;
        let is_new = aims.iter().all(|aim| aim.goal != goal);
        let Some(draft) = draft_for(&goal, self.least.clone()).filter(|_| is_new) else { return };
        // Where every case is large, some growth must still be allowed.
        let (work, floor) = (draft.work(), 2.0 * self.least.work());
        let outline = draft.can_be_drawn().then(|| draft.outline());
        let is_in_first_round =
            outline.is_some() && work <= CASE_WORK.max(floor) && purpose != Purpose::Step;
        if is_in_first_round {
            first_round.extend(self.has_gaps.then_some(None));
            first_round.push(Some(aims.len()));
        }
        let period = (work / ROUND_WORK.max(floor)).ceil().clamp(1.0, LONGEST_PERIOD) as u64;
        aims.push(ScheduledGoal {
            goal,
            is_extra: purpose != Purpose::Required,
            outline,
            work,
            is_in_first_round,
            period,
        });
    }

    /// Adds a goal for each 16-bit dtype, with the first of the lengths that a case can afford. That
    /// length is on every ragged axis, or else on one alone.
    fn add_values(
        &mut self,
        scope: &Scope,
        values: Values,
        lengths: &[usize],
        axis: Option<usize>,
    ) {
        let axes = self.least.ragged_places();
        let goal = |dtype, length: usize| {
            let of_axis = |(place, at)| {
                let is_long = axis.is_none_or(|long| long == at);
                self.least.get(place).domain.nearest(if is_long {
                    length
                } else {
                    BESIDE_A_LONG_AXIS
                })
            };
            let goal = Goal::Values(values, dtype, zip(&axes, 0..).map(of_axis).collect());
            draft_for(&goal, self.least.clone())
                .filter(|it| it.work() <= self.most_work)
                .map(|_| goal)
        };
        // bfloat16 overflows only where float32 does.
        let is_wanted = |dtype: &&DType| match values {
            Values::Large => **dtype == DType::Float16,
            _ => Format::of(**dtype).is_some_and(Format::is_narrow),
        };
        let dtypes = scope.dtypes.iter().filter(is_wanted);
        let goals: Vec<_> = dtypes
            .filter_map(|&dtype| lengths.iter().find_map(|&length| goal(dtype, length)))
            .collect();
        goals.into_iter().for_each(|goal| self.add(goal));
    }

    fn add_rows(&mut self, rows: usize) {
        self.add(Goal::Size(vec![Place::Rows], rows));
    }

    /// Adds some sizes from the domain of the rows, of each length, and of each size that is listed.
    fn add_ends(&mut self, sizes: impl Fn(&Dimension) -> Vec<usize>) {
        for dimension in self.least.dimensions.clone() {
            let is_bounded = matches!(dimension.place, Place::Rows | Place::Longest(_))
                || matches!(dimension.domain, Domain::List(_));
            for size in sizes(&dimension).into_iter().filter(|_| is_bounded) {
                self.add(Goal::Size(vec![dimension.place.clone()], size));
            }
        }
    }

    /// Adds as few goals as give this size to each length and inner size that can have it.
    fn add_across(&mut self, size: usize) {
        let mut places = self.places_for(size);
        places.retain(|place| !self.least.counts_heads(place));
        // Where a constraint rules out one past a block, the next size that it allows is as good.
        for place in places.iter().filter(|_| size % 2 == 1) {
            let next = self.least.clone().next_size(place, size).filter(|&next| next > size);
            next.into_iter().for_each(|next| self.add(Goal::Size(vec![place.clone()], next)));
        }
        let mut left = places.clone();
        while let Some(first) = left.first().cloned() {
            let mut joined = vec![first];
            for place in places.iter().filter(|_| size > 1) {
                let more = [&joined[..], std::slice::from_ref(place)].concat();
                let draft = draft_for(&Goal::Size(more.clone(), size), self.least.clone());
                if !joined.contains(place) && draft.is_some_and(|it| it.work() <= JOINT_WORK) {
                    joined = more;
                }
            }
            left.retain(|place| !joined.contains(place));
            let purpose = if joined.len() > 1 { Purpose::Joint } else { Purpose::Required };
            self.add_as(Goal::Size(joined, size), purpose);
        }
    }

    /// Adds a goal for each size that can have it.
    fn add_apart(&mut self, size: usize) {
        for place in self.places_for(size) {
            if !self.least.counts_heads(&place) || size <= self.least.workload.most_heads {
                self.add(Goal::Size(vec![place], size));
            }
        }
    }

    fn places_for(&self, size: usize) -> Vec<Place> {
        let has_edges = |place: &Place| !matches!(place, Place::Rows | Place::Typical);
        let dimensions = self.least.dimensions.iter();
        let fitting = dimensions.filter(|it| size > 0 && it.domain.contains(size));
        fitting.map(|it| it.place.clone()).filter(has_edges).collect()
    }
}

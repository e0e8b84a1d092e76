//! Drawing the sizes of a case.
//!
//! Every size starts at 2, the least at which one axis can be taken for another. A case that is
//! aimed, by the schedule or at one long size, has those sizes fixed. Each other size is then drawn
//! short. Last, a few are made long, to the edge of a block or past one, as far as a budget of work
//! allows. Most budgets are small, so that a few cases can be large on every axis. After each
//! step, the other sizes move as far as the op's constraints need.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::model::capabilities::Cost;
use crate::op::generate::source::{LongSize, Source};
use crate::rowwise::batch::Batch;
use crate::rowwise::constraints;
use crate::rowwise::domain::Domain;
use crate::rowwise::draft::{Dimension, Draft, Place, Workload};
use crate::rowwise::goal::{Goal, Probe};
use crate::rowwise::schedule::{BLOCKS, CASE_WORK, JOINT_WORK, SMALL_TURNS, Schedule, draft_for};
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;
use crate::rowwise::storage::PoolKind;

/// Rows stay at or under this unless they are aimed at, since an interpreter pays for each.
const USUAL_MOST_ROWS: usize = 129;

#[derive(Debug)]
pub struct Planner {
    signature: Signature,
    /// It has only the usual sizes.
    pub scope: Scope,
    workload: Workload,
    long_places: Vec<Place>,
    pool_kinds: Vec<PoolKind>,
    pub schedule: Schedule,
    /// The turns that a [search](crate::rowwise::search) has taken, and the outline of each.
    pub outlines: Mutex<BTreeMap<u64, Batch>>,
}

impl Planner {
    pub fn new(signature: &Signature, scope: &Scope, workload: Workload) -> Result<Self, String> {
        let least = Draft::least((signature, scope), &workload, scope.widest_inner());
        let least = least.ok_or_else(|| unmet(signature))?;
        if !least.can_be_drawn() {
            return Err(
                "even the smallest case is too large to check; lower the least sizes".into()
            );
        }
        let schedule = Schedule::new((signature, scope), least);
        let long_places = Self::long_places(signature, &workload);
        Ok(Self {
            signature: signature.clone(),
            scope: scope.clone(),
            workload,
            long_places,
            pool_kinds: scope.pool_kinds(signature),
            schedule,
            outlines: Mutex::default(),
        })
    }

    /// The sizes that can be a case's [long one](LongSize), in the order of their numbers.
    pub fn long_places(signature: &Signature, workload: &Workload) -> Vec<Place> {
        let signature = Signature { constraints: Vec::new(), ..signature.clone() };
        let least = Draft::least((&signature, &Scope::default()), workload, &[None]);
        let least = least.expect("there is no constraint");
        let places = least.dimensions.iter().map(|dimension| dimension.place.clone());
        places.filter(|place| *place != Place::Typical && !least.counts_heads(place)).collect()
    }

    /// A batch with its lengths, its sizes and its inner shape.
    pub fn draw(&self, source: &mut Source, goal: Option<&Goal>) -> Batch {
        let (scope, widest) = (&self.scope, self.scope.widest_inner());
        let is_early = source.turn.is_some_and(|turn| turn < SMALL_TURNS as u64);
        let long = source.long_size().filter(|_| goal.is_none() && !is_early);
        let inner = match goal {
            Some(Goal::Probe(probe)) => return self.probe(*probe),
            Some(Goal::Inner(shape)) => shape,
            Some(goal) if goal.is_about_sizes() => widest,
            _ if long
                .is_some_and(|long| matches!(self.long_places[long.place], Place::Inner(_))) =>
            {
                widest
            }
            _ => &scope.inner[source.below(scope.inner.len())],
        };
        let aimed = match (goal.filter(|_| !source.is_small()), long) {
            (Some(goal), _) => draft_for(goal, self.least(inner)),
            (None, Some(long)) => self.with_long_size(source, long, inner),
            (None, None) => None,
        };
        let mut draft = aimed.unwrap_or_else(|| self.least(inner));
        let budget = draw_budget(source);
        // The other sizes add little to a case that its aim has made large.
        let most_work = match (draft.is_aimed(), long) {
            (true, Some(_)) => budget.max(2.0 * draft.work()),
            (true, None) => (1.25 * draft.work()).clamp(JOINT_WORK, CASE_WORK),
            (false, _) => (64.0 * draft.work()).clamp(JOINT_WORK, CASE_WORK),
        };
        draw_short_sizes(source, &mut draft, most_work);
        if goal.is_none() && !source.is_small() && !is_early {
            self.enlarge(source, &mut draft, budget);
            self.span_pages(source, &mut draft);
            empty_an_axis(source, &mut draft);
        }
        let batch = match goal {
            Some(Goal::Total(..)) if !source.is_small() => draft.outline(),
            _ => with_random_rows(source, &draft),
        };
        self.with_valid_rows(batch, &draft)
    }

    /// Each size that can vary, and then the ragged axes together.
    pub fn varied_places(&self) -> Vec<Vec<Place>> {
        let least = self.least(self.scope.widest_inner());
        let can_vary = |it: &&Dimension| it.domain.ends().is_some_and(|[least, most]| least < most);
        let places = least.dimensions.iter().filter(can_vary).map(|it| vec![it.place.clone()]);
        let mut all: Vec<_> = places.filter(|it| it[0] != Place::Typical).collect();
        all.extend(Some(least.ragged_places()).filter(|it| it.len() > 1 || all.is_empty()));
        // More rows seldom take a new path.
        all.sort_by_key(|places| places.first() == Some(&Place::Rows));
        all
    }

    pub fn least_outline(&self) -> Batch {
        let least = self.least(self.scope.widest_inner());
        self.with_valid_rows(least.outline(), &least)
    }

    /// The outline with this size in these places, or the next that it can have. It may be an unusual one.
    pub fn resized(
        &self,
        outline: &Batch,
        places: &[Place],
        size: usize,
        most_work: f64,
    ) -> Option<Batch> {
        let scope = self.scope.clone().with_unusual_sizes(true);
        let mut draft =
            Draft::least((&self.signature, &scope), &self.workload, scope.widest_inner())?;
        for Dimension { place, domain, size, .. } in &mut draft.dimensions {
            if *place != Place::Typical {
                *size = domain.nearest(place.size_in(outline));
            }
        }
        for place in places {
            let size = match &draft.get(place).domain {
                listed @ Domain::List(_) => listed.within(size..=usize::MAX).ends()?[0],
                range => draft.clone().next_size(place, size).filter(|_| range.contains(size))?,
            };
            draft = draft.with(place, size)?;
        }
        let is_affordable = draft.work() <= most_work && draft.can_be_drawn();
        let Batch { lengths, sizes, inner, .. } =
            is_affordable.then(|| self.with_valid_rows(draft.outline(), &draft))?;
        Some(Batch { lengths, sizes, inner, ..outline.clone() })
    }

    /// Each row can meet the constraints, since the draft's longest does.
    fn with_valid_rows(&self, batch: Batch, draft: &Draft) -> Batch {
        if self.signature.constraints.is_empty() {
            return batch;
        }
        let mut axes = self.signature.ragged_axes();
        let longest = |axis: &str| draft.get(&Place::Longest(axis.into()));
        axes.sort_by_key(|axis| !longest(axis).is_fixed);
        let domain = |name: &str, size| match axes.contains(&name) {
            true => longest(name).domain.within(0..=longest(name).size),
            false => Domain::only(size),
        };
        let fitted = constraints::fitted(&self.signature.constraints, batch, &axes, domain);
        fitted.unwrap_or_else(|| repeating_the_longest(draft))
    }

    /// A size that the scope lacks, or that costs too much, gives way to the edge of a block.
    fn with_long_size(
        &self,
        source: &mut Source,
        long: LongSize,
        inner: &[Option<usize>],
    ) -> Option<Draft<'_>> {
        let with = |size| {
            let goal = Goal::Size(vec![self.long_places[long.place].clone()], size);
            draft_for(&goal, self.least(inner)).filter(|draft| draft.work() <= CASE_WORK)
        };
        with(long.size).or_else(|| with(source.block_edge(1025)))
    }

    fn least(&self, inner: &[Option<usize>]) -> Draft<'_> {
        Draft::least((&self.signature, &self.scope), &self.workload, inner)
            .expect("the constraints were met when the op was planned")
    }

    /// Neighbouring sizes differ, and heads come in groups.
    fn probe(&self, probe: Probe) -> Batch {
        let mut batch = Batch::blank();
        let rows = self.scope.rows_domain().nearest(probe.lengths(true).len());
        let least = self.least(self.scope.widest_inner());
        for (at, Dimension { place, domain, .. }) in least.dimensions.iter().cloned().enumerate() {
            match place {
                Place::Longest(axis) => {
                    let kind = self.pool_kinds.iter().find(|kind| kind.lies_along(&axis));
                    let lengths = match (probe, kind) {
                        (Probe::Pool(probe), Some(kind)) => &probe.lengths(probe.page_size(kind)),
                        _ => probe.lengths(batch.lengths.is_empty()),
                    };
                    let lengths = lengths.iter().cycle().take(rows);
                    batch.lengths.insert(axis, lengths.map(|&it| domain.nearest(it)).collect());
                }
                Place::Size(name) => {
                    let group = self.workload.heads.iter().position(|it| *it == name);
                    let size = group.map_or(2 + at % 2, |group| 4 >> group.min(1));
                    batch.sizes.insert(name, domain.nearest(size));
                }
                Place::Inner(_) => batch.inner.push(domain.nearest(2 + at % 2)),
                Place::Rows | Place::Typical => {}
            }
        }
        let axes = self.signature.ragged_axes();
        let domain = |name: &str, _| self.scope.domain_of(&self.signature, name);
        let fitted = constraints::fitted(&self.signature.constraints, batch, &axes, domain);
        fitted.unwrap_or_else(|| repeating_the_longest(&least))
    }

    /// A short row fits in one page, where no order of the pages can matter.
    fn span_pages(&self, source: &mut Source, draft: &mut Draft) {
        for kind in self.pool_kinds.iter().filter(|kind| kind.plainest.axis.is_some()) {
            let page = source.pick(&kind.page_sizes);
            let length =
                (page * source.within(1..=5) + source.pick(&[0, 1, 2, page / 2 + 1])).max(2) - 1;
            let is_spanned = |place: &Place| match place {
                Place::Longest(axis) => kind.lies_along(axis),
                _ => *place == Place::Typical,
            };
            if source.one_in(2) {
                continue;
            }
            for at in 0..draft.dimensions.len() {
                if is_spanned(&draft.dimensions[at].place) && draft.dimensions[at].size < length {
                    draft.try_size(at, length, JOINT_WORK);
                }
            }
        }
    }

    /// Makes some sizes long.
    fn enlarge(&self, source: &mut Source, draft: &mut Draft, most_work: f64) {
        // A mask lets a kernel skip tiles only in a row that has several along each ragged axis.
        if self.signature.ragged_axes().len() > 1 && source.one_in(8) {
            let length = source.past_a_block(&[64, 128]);
            for at in 0..draft.dimensions.len() {
                if matches!(draft.dimensions[at].place, Place::Longest(_)) {
                    draft.try_size(at, length, JOINT_WORK);
                }
            }
            return;
        }
        for _ in 0..source.pick(&[0, 1, 1, 2, 3, 5]) {
            let at = source.below(draft.dimensions.len());
            let place = &draft.dimensions[at].place;
            let size = match source.below(4) {
                _ if draft.counts_heads(place) => source.within(1..=8),
                0 => source.within(5..=40),
                _ if *place == Place::Rows => source.block_edge(USUAL_MOST_ROWS),
                1 => source.past_a_block(&[&self.scope.blocks[..], &BLOCKS[1..4]].concat()),
                _ => source.block_edge(1025),
            };
            draft.try_size(at, size, most_work);
        }
    }
}

fn unmet(signature: &Signature) -> String {
    let constraints: Vec<_> = signature.constraints.iter().map(ToString::to_string).collect();
    format!(
        "no sizes were found for which {}. Loosen that, or list sizes that meet it in only. Without a \
         list, a size is from 1 to 1025 and a length from 0 to 4097",
        constraints.join(" and ")
    )
}

/// The rows that are sure to meet the constraints.
fn repeating_the_longest(draft: &Draft) -> Batch {
    let mut batch = draft.outline();
    for (axis, lengths) in &mut batch.lengths {
        lengths.fill(draft.get(&Place::Longest(axis.clone())).size);
    }
    batch
}

/// The work that the long sizes of a case may bring it to.
fn draw_budget(source: &mut Source) -> f64 {
    let budget = match source.below(64) {
        0..32 => f64::from(1 << 13),
        32..56 => f64::from(1 << 16),
        56..63 => f64::from(1 << 18),
        _ => JOINT_WORK,
    };
    if source.capabilities().cost == Cost::Quick { budget / 2.0 } else { budget }
}

fn draw_short_sizes(source: &mut Source, draft: &mut Draft, most_work: f64) {
    for at in 0..draft.dimensions.len() {
        let size = match &draft.dimensions[at] {
            Dimension { domain: Domain::List(all), .. } => source.pick(all),
            Dimension { place, domain: Domain::Range(range), .. } => {
                let most = if matches!(place, Place::Longest(_) | Place::Typical) { 6 } else { 4 };
                // The first choice is the second size.
                range.start().saturating_sub(1) + 1 + source.within(1..=most) % most
            }
        };
        draft.try_size(at, size, most_work);
    }
}

/// Now and then leaves a case with no rows or with a size of 0, if the scope has such cases.
fn empty_an_axis(source: &mut Source, draft: &mut Draft) {
    if source.one_in(12) && !draft.is_aimed() {
        let at = source.below(draft.dimensions.len());
        let place = &draft.dimensions[at].place;
        if !matches!(place, Place::Longest(_)) && !draft.counts_heads(place) {
            draft.try_size(at, 0, 0.0);
        }
    }
}

fn with_random_rows(source: &mut Source, draft: &Draft) -> Batch {
    let (rows, typical) = (draft.get(&Place::Rows), draft.get(&Place::Typical).size);
    let longest_row = |lengths: &[usize]| (0..rows.size).max_by_key(|&row| lengths[row]);
    let (mut batch, mut first) = (draft.outline(), None::<Vec<usize>>);
    for Dimension { place, domain, size, is_fixed } in &draft.dimensions {
        let Place::Longest(axis) = place else { continue };
        let mut lengths = source.row_lengths(rows.size, (*size).max(1), typical);
        if let Some(row) = longest_row(&lengths).filter(|_| draft.is_aimed()) {
            lengths[row] = *size;
        }
        // A kernel that stops short of the last row is right if that row is empty.
        if let Some(last) = lengths.last_mut().filter(|_| rows.is_fixed) {
            *last = (*last).max(1);
        }
        lengths.iter_mut().for_each(|it| *it = domain.nearest((*it).min(*size)));
        // Two ragged axes are often alike, and their longest rows go together.
        match &first {
            Some(other)
                if other.iter().max() <= Some(size)
                    && (!is_fixed || other.contains(size))
                    && other.iter().all(|&it| domain.contains(it))
                    && source.below(5) < 2 =>
            {
                lengths.clone_from(other)
            }
            Some(other) => {
                let pair = longest_row(other).zip(longest_row(&lengths));
                pair.into_iter().for_each(|(a, b)| lengths.swap(a, b));
            }
            None => first = Some(lengths.clone()),
        }
        batch.lengths.insert(axis.clone(), lengths);
    }
    batch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::capabilities::Capabilities;
    use crate::op::generate::source::{Aim, RANDOM_BYTES};
    use crate::rowwise::role::Role;

    fn planner(scope: &Scope) -> Planner {
        let arguments = [("x", Role::packed(&["n", "k"])), ("w", Role::per_row(&["k", "m"]))];
        let signature = Signature::of(arguments, Role::packed(&["n", "m"]), &[]);
        Planner::new(&signature, scope, Workload::guessed(&signature)).unwrap()
    }

    fn draw(planner: &Planner, goal: Option<&Goal>, seed: u64) -> Batch {
        let (mut bytes, capabilities) = ([0; RANDOM_BYTES], Capabilities::default());
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        planner.draw(&mut Source::new(&bytes, Aim::Anything, &capabilities), goal)
    }

    #[test]
    fn a_case_has_the_sizes_that_it_is_aimed_at() {
        let planner = planner(&Scope { blocks: vec![48], ..Scope::default() });
        let goals = planner.schedule.aims.iter().map(|aim| &aim.goal);
        for (goal, seed) in goals.filter(|goal| goal.is_about_sizes()).zip(0..) {
            let batch = draw(&planner, Some(goal), seed);
            assert!(goal.is_in((&planner.signature, &planner.scope), &batch, |_| true), "{goal:?}");
        }
    }

    #[test]
    fn a_slow_target_meets_its_own_blocks_right_after_the_small_cases() {
        let Planner { schedule, .. } = planner(&Scope { blocks: vec![48], ..Scope::default() });
        let slot = schedule.slot(SMALL_TURNS as u64, Cost::Slow).unwrap();
        assert!(matches!(schedule.aims[slot.aim].goal, Goal::Size(_, 49)));
    }

    #[test]
    fn random_cases_keep_to_the_scope_and_mostly_are_small() {
        let only = [("k".into(), vec![8, 24])].into();
        let planner =
            planner(&Scope { rows: Some(2..=9), lengths: Some(1..=300), only, ..Scope::default() });
        let batches: Vec<_> = (0..500).map(|seed| draw(&planner, None, seed)).collect();
        for batch in &batches {
            assert!((2..=9).contains(&batch.rows()) && [8, 24].contains(&batch.sizes["k"]));
            assert!(batch.lengths["n"].iter().all(|length| (1..=300).contains(length)));
        }
        let long = batches.iter().filter(|batch| batch.longest() > 64).count();
        assert!((1..125).contains(&long), "{long} are long");
    }
}

//! Drawing the sizes of a case: those that its goal asks for, and the rest at random.

use crate::rowwise::batch::Batch;
use crate::rowwise::draft::{Dimension, Draft, Place, Workload};
use crate::rowwise::goal::Goal;
use crate::rowwise::probes::Probe;
use crate::rowwise::schedule::{BLOCKS, CASE_WORK, JOINT_WORK, SMALL_TURNS, Schedule, draft_for};
use crate::rowwise::scope::{Domain, Scope};
use crate::rowwise::signature::Signature;
use crate::spec::generate::source::Source;

/// Rows stay at or under this unless they are aimed at, since an interpreter pays for each.
const USUAL_MOST_ROWS: usize = 129;

#[derive(Debug)]
pub struct Planner {
    signature: Signature,
    scope: Scope,
    workload: Workload,
    pub schedule: Schedule,
}

impl Planner {
    pub fn new(signature: &Signature, scope: &Scope, workload: Workload) -> Result<Self, String> {
        let least = Draft::least((signature, scope), &workload, scope.widest_inner());
        if !least.can_be_drawn() {
            return Err(
                "even the smallest case is too large to check; lower the least sizes".into()
            );
        }
        let schedule = Schedule::new((signature, scope), least);
        Ok(Self { signature: signature.clone(), scope: scope.clone(), workload, schedule })
    }

    /// A batch with its lengths, its sizes and its inner shape.
    pub fn draw(&self, source: &mut Source, goal: Option<&Goal>) -> Batch {
        let (scope, widest) = (&self.scope, self.scope.widest_inner());
        let inner = match goal {
            Some(Goal::Probe(probe)) => return self.probe(*probe),
            Some(Goal::Inner(shape)) => shape,
            Some(goal) if goal.is_about_sizes() => widest,
            _ => &scope.inner[source.below(scope.inner.len())],
        };
        let aimed = goal.filter(|_| !source.is_small());
        let aimed = aimed.and_then(|goal| draft_for(goal, self.least(inner)));
        let mut draft = aimed.unwrap_or_else(|| self.least(inner));
        // Most cases stay cheap, so that a few can be large on every axis.
        let enlarged_work = match source.below(64) {
            0..32 => f64::from(1 << 13),
            32..56 => f64::from(1 << 16),
            56..63 => f64::from(1 << 18),
            _ => JOINT_WORK,
        };
        // The other sizes add little to a case that its goal has made large.
        let growth = if draft.is_aimed() { 1.25 } else { 64.0 };
        let most_work = (growth * draft.work()).clamp(JOINT_WORK, CASE_WORK);
        for at in 0..draft.dimensions.len() {
            let size = match &draft.dimensions[at] {
                Dimension { is_fixed: true, .. } => continue,
                Dimension { domain: Domain::List(all), .. } => source.pick(all),
                Dimension { place, domain: Domain::Range(range), .. } => {
                    let is_length = matches!(place, Place::Longest(_) | Place::Typical);
                    let most = if is_length { 6 } else { 4 };
                    range.start().saturating_sub(1) + source.within(1..=most)
                }
            };
            draft.try_size(at, size, most_work);
        }
        let is_early = source.turn.is_some_and(|turn| turn < SMALL_TURNS as u64);
        if goal.is_none() && !source.is_small() && !is_early {
            self.enlarge(source, &mut draft, enlarged_work);
        }
        match goal {
            Some(Goal::Total(..)) if !source.is_small() => draft.outline(),
            _ => with_random_rows(source, &draft),
        }
    }

    fn least(&self, inner: &[Option<usize>]) -> Draft<'_> {
        Draft::least((&self.signature, &self.scope), &self.workload, inner)
    }

    /// Neighbouring sizes differ, and heads come in groups.
    fn probe(&self, probe: Probe) -> Batch {
        let mut batch = Batch::blank();
        let rows = self.scope.rows_domain().nearest(probe.lengths(true).len());
        let dimensions = self.least(self.scope.widest_inner()).dimensions;
        for (at, Dimension { place, domain, .. }) in dimensions.into_iter().enumerate() {
            match place {
                Place::Longest(axis) => {
                    let lengths = probe.lengths(batch.lengths.is_empty()).iter().cycle().take(rows);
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
        batch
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

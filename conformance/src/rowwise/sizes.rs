//! The sizes of each case. A kernel may be slow, so the edges of blocks come early, on several axes
//! at once, and cases with many rows come seldom.

use std::collections::BTreeMap;

use crate::rowwise::batch::Batch;
use crate::rowwise::probes::Probe;
use crate::rowwise::role::Axis;
use crate::rowwise::scope::{Domain, Scope};
use crate::rowwise::signature::Signature;
use crate::spec::generate::extents::items;
use crate::spec::generate::source::Source;

/// The tile sizes that kernels use, commonest first.
const BLOCKS: [usize; 7] = [64, 128, 32, 256, 1024, 16, 512];

/// Work is counted in the terms that a reference would add up.
const ELEMENT_WORK: f64 = 4.0;
/// An interpreter takes milliseconds over each row.
const ROW_WORK: f64 = 512.0;
/// What a case may cost with several sizes at an edge, with one, and with one that was asked for.
const JOINT_WORK: f64 = (1 << 20) as f64;
const SINGLE_WORK: f64 = (1 << 21) as f64;
const MOST_WORK: f64 = (1 << 28) as f64;

/// These first cases are small, since most faults need no more and are then soon shrunk.
const SMALL_TURNS: u64 = 3;
/// The case that has the most rows.
const CROWDED_TURN: u64 = 400;
/// Otherwise, rows stay at or under this unless they are aimed at.
const USUAL_MOST_ROWS: usize = 129;

/// The terms for one item, or for one pair of items, given the size of any argument's axis.
pub type Terms = fn(&dyn Fn([usize; 2]) -> f64) -> f64;

#[derive(Clone, Debug, PartialEq)]
enum Place {
    Rows,
    /// The length of the rows other than the longest.
    Typical,
    Longest(String),
    Size(String),
    Inner(usize),
}

/// A size that one case must have.
#[derive(Clone, Debug)]
struct Aim {
    place: Place,
    size: usize,
}

/// The sizes of a case, before its rows are drawn.
#[derive(Clone)]
struct Draft(Vec<(Place, Domain, usize)>);

impl Draft {
    fn get(&self, place: &Place) -> usize {
        self.0.iter().find(|it| it.0 == *place).map_or(1, |it| it.2)
    }
}

#[derive(Clone, Debug)]
pub struct Planner {
    signature: Signature,
    scope: Scope,
    terms: Option<Terms>,
    /// Sizes that count heads, say, and stay small.
    counts: &'static [&'static str],
    aims: Vec<Aim>,
    /// How many of the aims are at the kernel's own blocks.
    urgent: usize,
    probes: Vec<Probe>,
}

impl Planner {
    pub fn new(
        signature: &Signature,
        scope: &Scope,
        terms: Option<Terms>,
        counts: &'static [&'static str],
    ) -> Result<Self, String> {
        let (signature, scope) = (signature.clone(), scope.clone());
        let probes = Probe::all(&scope, !signature.differentiated.is_empty());
        let mut planner =
            Self { signature, scope, terms, counts, aims: Vec::new(), urgent: 0, probes };
        if planner.work(&planner.least(planner.widest_inner())) > MOST_WORK {
            return Err(
                "even the smallest case is too large to check; lower the least sizes".into()
            );
        }
        planner.list_aims();
        Ok(planner)
    }

    /// Fills in the lengths, the sizes and the inner shape. Says which probe the case is, if any.
    pub fn draw(&self, source: &mut Source, batch: &mut Batch) -> Option<Probe> {
        // The probes come after the kernel's own blocks and the commonest edge.
        let past_edges = |turn: u64| turn.checked_sub(SMALL_TURNS + self.urgent as u64 + 2);
        let later = source.turn.and_then(past_edges);
        let probe = later.and_then(|it| self.probes.get(it as usize)).copied();
        let skipped = later.map_or(0, |_| self.probes.len() as u64);
        match probe {
            Some(probe) => self.fill_probe(probe, batch),
            None => self.draw_at(source.turn.map(|it| it - skipped), source, batch),
        }
        probe
    }

    /// Neighbouring sizes differ, and heads come in groups.
    fn fill_probe(&self, probe: Probe, batch: &mut Batch) {
        let rows = self.scope.rows_domain().nearest(probe.lengths(true).len());
        for (at, (place, domain, _)) in self.least(self.widest_inner()).0.into_iter().enumerate() {
            match place {
                Place::Longest(axis) => {
                    let lengths = probe.lengths(batch.lengths.is_empty()).iter().cycle().take(rows);
                    batch.lengths.insert(axis, lengths.map(|&it| domain.nearest(it)).collect());
                }
                Place::Size(name) => {
                    let count = self.counts.iter().position(|it| *it == name);
                    batch
                        .sizes
                        .insert(name, domain.nearest(count.map_or(2 + at % 2, |it| 4 >> it)));
                }
                Place::Inner(_) => batch.inner.push(domain.nearest(2 + at % 2)),
                Place::Rows | Place::Typical => {}
            }
        }
    }

    fn draw_at(&self, turn: Option<u64>, source: &mut Source, batch: &mut Batch) {
        let is_small = source.is_small() || turn.is_some_and(|it| it < SMALL_TURNS);
        let aim = turn.filter(|_| !is_small).and_then(|turn| self.aim_at(turn));
        let mut inner = &source.pick(&self.scope.inner.iter().collect::<Vec<_>>())[..];
        if aim.is_some() && self.widest_inner().contains(&None) {
            inner = self.widest_inner();
        }
        let mut draft = self.least(inner);
        let covered = aim.as_ref().map(|aim| self.stretch(&mut draft, aim)).unwrap_or_default();
        let budget = match source.below(64) {
            _ if aim.is_some() => JOINT_WORK,
            0..32 => f64::from(1 << 13),
            32..56 => f64::from(1 << 16),
            56..63 => f64::from(1 << 18),
            _ => JOINT_WORK,
        };
        for at in (0..draft.0.len()).filter(|at| !covered.contains(at)) {
            match &draft.0[at] {
                (_, Domain::List(all), _) => draft.0[at].2 = source.pick(all),
                (place, Domain::Range(range), _) => {
                    let most =
                        if matches!(place, Place::Longest(_) | Place::Typical) { 6 } else { 4 };
                    let size = range.start().saturating_sub(1) + source.within(1..=most);
                    self.try_size(&mut draft, at, size, budget.max(JOINT_WORK));
                }
            }
        }
        for _ in 0..if is_small || aim.is_some() { 0 } else { source.pick(&[0, 1, 1, 2, 3, 5]) } {
            let at = source.below(draft.0.len());
            let size = match (&draft.0[at].0, source.below(4)) {
                (Place::Size(name), _) if self.counts.contains(&&**name) => source.within(1..=8),
                (_, 0) => source.within(5..=40),
                (Place::Rows, _) => source.block_edge(USUAL_MOST_ROWS),
                (_, 1) => source.past_a_block(&[&self.scope.blocks[..], &BLOCKS[..3]].concat()),
                _ => source.block_edge(1025),
            };
            self.try_size(&mut draft, at, size, budget);
        }
        self.fill(source, &draft, aim.is_some(), batch);
    }

    fn aim_at(&self, turn: u64) -> Option<Aim> {
        if turn == CROWDED_TURN && self.scope.rows.is_none() {
            let size = self.scope.rows_domain().nearest(1025);
            let aim = Aim { place: Place::Rows, size };
            return self.can_afford(&aim, MOST_WORK).then_some(aim);
        }
        let (turn, urgent, count) = ((turn - SMALL_TURNS) as usize, self.urgent, self.aims.len());
        // After the urgent ones, every other case is aimed, and once all have been, one in 8.
        let number = match turn.checked_sub(urgent) {
            None => turn,
            Some(later) if later / 2 < count - urgent => {
                Some(urgent + later / 2).filter(|_| later % 2 == 1)?
            }
            Some(later) => (later / 8).checked_rem(count).filter(|_| later % 8 == 0)?,
        };
        Some(self.aims[number].clone())
    }

    fn list_aims(&mut self) {
        let own = self.scope.blocks.clone();
        let edges = |block: usize| [block + 1, block, 2 * block + 1, block - 1];
        own.iter().flat_map(|&it| edges(it)).for_each(|size| self.aim_across(size, MOST_WORK));
        self.urgent = self.aims.len();

        // With 0, no row has an item.
        let bounds = self.scope.lengths.clone().map(|it| [*it.start(), *it.end()]);
        self.aim_across(BLOCKS[0] + 1, SINGLE_WORK);
        // It is a whole number of most blocks.
        self.aim_across(BLOCKS[1], SINGLE_WORK);
        bounds.unwrap_or([0; 2]).into_iter().for_each(|size| self.aim_at_lengths(size));
        for (place, domain, _) in self.least(self.widest_inner()).0 {
            let Domain::List(sizes) = domain else { continue };
            let aims = sizes.into_iter().map(|size| Aim { place: place.clone(), size });
            aims.for_each(|aim| self.add(aim, MOST_WORK));
        }
        let bounds = self.scope.rows.clone().map_or([1; 2], |it| [*it.start(), *it.end()]);
        let own_rows =
            |round: usize| own.iter().map(move |&it| edges(it)[round]).filter(|&it| it <= 257);
        let rows = [&[33, bounds[0], 65][..], &[129, bounds[1]], &[64, 257], &[]];
        for (round, rows) in rows.into_iter().enumerate() {
            BLOCKS.iter().for_each(|&block| self.aim_across(edges(block)[round], SINGLE_WORK));
            for size in rows.iter().copied().chain(own_rows(round)) {
                self.add(Aim { place: Place::Rows, size }, MOST_WORK);
            }
        }
    }

    /// Adds as few aims as give this size to each length and inner size that can have it.
    fn aim_across(&mut self, size: usize, most_work: f64) {
        let least = self.least(self.widest_inner());
        let mut covered = Vec::new();
        for (at, (place, ..)) in least.0.iter().enumerate() {
            let aim = Aim { place: place.clone(), size };
            if size > 0
                && self.has_edges(place)
                && !covered.contains(&at)
                && self.can_afford(&aim, most_work)
            {
                covered.extend(self.stretch(&mut least.clone(), &aim));
                self.add(aim, most_work);
            }
        }
    }

    fn aim_at_lengths(&mut self, size: usize) {
        for axis in self.signature.clone().ragged_axes() {
            self.add(Aim { place: Place::Longest(axis.into()), size }, MOST_WORK);
        }
    }

    fn add(&mut self, aim: Aim, most_work: f64) {
        let is_new = self.aims.iter().all(|it| (&it.place, it.size) != (&aim.place, aim.size));
        if is_new && self.can_afford(&aim, most_work) {
            self.aims.push(aim);
        }
    }

    fn can_afford(&self, aim: &Aim, most_work: f64) -> bool {
        let mut draft = self.least(self.widest_inner());
        let at = draft.0.iter().position(|it| it.0 == aim.place);
        at.is_some_and(|at| self.try_size(&mut draft, at, aim.size, most_work))
    }

    /// Meets the aim, and gives its size to other axes too while that is cheap. Says which have it.
    fn stretch(&self, draft: &mut Draft, aim: &Aim) -> Vec<usize> {
        let mut covered = Vec::new();
        if let Some(first) = draft.0.iter().position(|it| it.0 == aim.place) {
            draft.0[first].2 = draft.0[first].1.nearest(aim.size);
            covered.push(first);
            let is_edge = self.has_edges(&aim.place) && aim.size > 1;
            for at in (first + 1..draft.0.len()).chain(0..first).filter(|_| is_edge) {
                if self.has_edges(&draft.0[at].0) && self.try_size(draft, at, aim.size, JOINT_WORK)
                {
                    covered.push(at);
                }
            }
        }
        covered
    }

    fn has_edges(&self, place: &Place) -> bool {
        match place {
            Place::Rows | Place::Typical => false,
            Place::Size(name) => !self.counts.contains(&&**name),
            Place::Longest(_) | Place::Inner(_) => true,
        }
    }

    fn try_size(&self, draft: &mut Draft, at: usize, size: usize, budget: f64) -> bool {
        let before = std::mem::replace(&mut draft.0[at].2, size);
        let fits = draft.0[at].1.contains(size) && (size <= before || self.work(draft) <= budget);
        if !fits {
            draft.0[at].2 = before;
        }
        fits
    }

    /// The shape of `…` for aimed cases: one with a free axis, if any has.
    fn widest_inner(&self) -> &[Option<usize>] {
        let shapes = &self.scope.inner;
        shapes.iter().find(|it| it.contains(&None)).unwrap_or(&shapes[0])
    }

    /// Every size as near 2 as it can be, the least at which one axis can be taken for another.
    fn least(&self, inner: &[Option<usize>]) -> Draft {
        let Self { signature, scope, .. } = self;
        let any = Domain::Range(1..=usize::MAX);
        let mut places = vec![(Place::Rows, scope.rows_domain()), (Place::Typical, any)];
        let axes = signature.ragged_axes().into_iter();
        places.extend(axes.map(|it| (Place::Longest(it.into()), scope.length_domain(it))));
        let sizes = signature.sizes().into_iter();
        places.extend(sizes.map(|it| (Place::Size(it.into()), scope.size_domain(it))));
        let inner = inner.iter().enumerate().filter(|_| signature.has_inner_axes());
        places.extend(inner.map(|(at, &size)| (Place::Inner(at), scope.inner_domain(size))));
        let least = |(place, domain): (_, Domain)| (place, domain.clone(), domain.nearest(2));
        Draft(places.into_iter().map(least).collect())
    }

    fn work(&self, draft: &Draft) -> f64 {
        let (rows, typical) = (draft.get(&Place::Rows), draft.get(&Place::Typical));
        let (mut longest, mut pairs, mut sizes, mut inner) =
            (BTreeMap::new(), [1.0; 2], BTreeMap::new(), 1.0);
        for (place, domain, size) in &draft.0 {
            match place {
                Place::Longest(axis) => {
                    let typical = domain.nearest(typical).min(*size);
                    longest.insert(&**axis, (*size, items(rows, *size, typical)));
                    pairs = [pairs[0] * *size as f64, pairs[1] * typical as f64];
                }
                Place::Size(name) => _ = sizes.insert(&**name, *size as f64),
                Place::Inner(_) => inner *= *size as f64,
                Place::Rows | Place::Typical => {}
            }
        }
        let size = |axis: &Axis| match axis {
            Axis::Ragged(name) => longest[&**name].1 as f64,
            Axis::Rows => rows as f64,
            Axis::Size(name) => sizes[&**name],
            Axis::Fixed(size) => *size as f64,
            Axis::Longest => longest.values().map(|it| it.0).max().unwrap_or(0) as f64,
            Axis::Inner => inner,
        };
        let roles = self.signature.arguments.iter().map(|it| &it.1).chain(&self.signature.returns);
        let elements: f64 = roles.map(|it| it.axes.iter().map(size).product::<f64>()).sum();
        let pairs = pairs[0] + rows.saturating_sub(1) as f64 * pairs[1];
        let terms = match self.terms {
            Some(terms) => terms(&|[at, axis]| size(&self.signature.arguments[at].1.axes[axis])),
            None => inner * sizes.values().product::<f64>(),
        };
        let passes = if self.signature.differentiated.is_empty() { 1.0 } else { 3.0 };
        passes * (pairs * terms + ELEMENT_WORK * elements) + ROW_WORK * rows as f64
    }

    fn fill(&self, source: &mut Source, draft: &Draft, is_aimed: bool, batch: &mut Batch) {
        let (rows, typical) = (draft.get(&Place::Rows), draft.get(&Place::Typical));
        let mut first: Option<Vec<usize>> = None;
        for (place, domain, size) in &draft.0 {
            match place {
                Place::Longest(axis) => {
                    let mut lengths = source.row_lengths(rows, (*size).max(1), typical);
                    let longest = |all: &[usize]| (0..rows).max_by_key(|&row| all[row]);
                    if let Some(row) = longest(&lengths).filter(|_| is_aimed) {
                        lengths[row] = *size;
                    }
                    lengths.iter_mut().for_each(|it| *it = domain.nearest((*it).min(*size)));
                    // Two ragged axes are often alike, and their longest rows go together.
                    match &first {
                        Some(other)
                            if other.iter().max() <= Some(size)
                                && (!is_aimed || other.contains(size))
                                && other.iter().all(|&it| domain.contains(it))
                                && source.below(5) < 2 =>
                        {
                            lengths.clone_from(other)
                        }
                        Some(other) => {
                            let pair = longest(other).zip(longest(&lengths));
                            pair.into_iter().for_each(|(a, b)| lengths.swap(a, b));
                        }
                        None => first = Some(lengths.clone()),
                    }
                    batch.lengths.insert(axis.clone(), lengths);
                }
                Place::Size(name) => _ = batch.sizes.insert(name.clone(), *size),
                Place::Inner(_) => batch.inner.push(*size),
                Place::Rows | Place::Typical => {}
            }
        }
    }
}

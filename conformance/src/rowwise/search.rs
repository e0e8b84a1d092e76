//! Looking for the sizes at which a kernel does something new, by what its calls have reached.
//!
//! A case that reaches something new is kept, and each of its sizes is then raised in turn. If that
//! moves the margin of a comparison, the line through the two cases says where the margin is 0, and the
//! sizes around there are tried. So tile sizes and thresholds are found, whatever is computed from a
//! size before it is compared.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use fastrand::Rng;

use crate::rowwise::batch::Batch;
use crate::rowwise::draft::Place;
use crate::rowwise::launch_schedule::LaunchSchedule;
use crate::rowwise::planner::Planner;
use crate::rowwise::schedule::{CASE_WORK, JOINT_WORK};

/// How often one margin is followed along one axis. A loop would lead on to each of its turns.
const MOST_FOLLOWED: u8 = 4;
/// Random cases have each length up to this.
const COMMON_SIZE: usize = 6;
/// An axis that cannot be long is tried at each size up to this.
const FEW_SIZES: usize = 8;
/// The least case is also raised to these, since a count of tiles does not move in small steps.
const LEAPS: [usize; 2] = [101, 603];

/// What one call has reached.
#[derive(Debug, Default)]
pub struct Reach {
    ways: BTreeSet<u64>,
    /// For each comparison and each sign, the margin that was nearest to 0.
    margins: BTreeMap<(u64, i64), i64>,
}

impl Reach {
    pub fn new<'a>(
        ways: &[u64],
        margins: &[(u64, i64)],
        configurations: impl Iterator<Item = &'a String>,
    ) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let mut reach = Self { ways: ways.iter().copied().collect(), ..Self::default() };
        reach.ways.extend(configurations.map(|name| hasher.hash_one(name)));
        for &(comparison, margin) in margins {
            reach.ways.insert(hasher.hash_one((comparison, margin.signum())));
            let nearest = reach.margins.entry((comparison, margin.signum())).or_insert(margin);
            *nearest = std::cmp::min_by_key(*nearest, margin, |it| it.unsigned_abs());
        }
        reach
    }
}

/// An earlier case, with another size along one axis.
#[derive(Clone, Copy)]
pub struct Variation {
    parent: usize,
    axis: usize,
    size: usize,
    most_work: f64,
}

#[derive(Clone, Copy)]
enum Priority {
    /// To reach something new, as by giving a comparison an answer that this has never had.
    Likely,
    Usual,
    /// It lies beside one of the others.
    Neighbour,
}

pub struct Search<'a> {
    planner: &'a Planner,
    rng: Rng,
    /// Each has the places that get one size together.
    axes: Vec<Vec<Place>>,
    /// Without their tensors.
    cases: Vec<(Batch, Reach)>,
    /// The numbers of those that reached something new.
    kept: Vec<usize>,
    reached: BTreeSet<u64>,
    signs: BTreeSet<(u64, i64)>,
    /// One for each priority.
    queues: [VecDeque<Variation>; 3],
    /// Each axis and size that a margin has led to, and how often each margin has led along each axis.
    leads: BTreeSet<(usize, usize)>,
    followed: BTreeMap<(u64, usize), u8>,
}

impl<'a> Search<'a> {
    pub fn new(planner: &'a Planner, seed: u64) -> Self {
        let (cases, kept, reached, signs, queues, leads, followed) = Default::default();
        let (rng, axes) = (Rng::with_seed(seed), planner.varied_places());
        Self { planner, rng, axes, cases, kept, reached, signs, queues, leads, followed }
    }

    /// Whether it has yet to start, or to try a size at which something new is likely.
    pub fn has_leads(&self) -> bool {
        self.cases.is_empty() || self.queues[..2].iter().any(|queue| !queue.is_empty())
    }

    /// The case for this turn without its tensors, and how it came about. With no options, they are to be
    /// drawn.
    pub fn next(&mut self, turn: u64) -> (Batch, Option<Variation>) {
        while let Some(variation) = self.pop() {
            if let Some(outline) = self.outline(variation) {
                return (outline, Some(variation));
            }
        }
        let (scope, rng) = (&self.planner.scope, &mut self.rng);
        let dtype = scope.dtypes[rng.usize(..scope.dtypes.len())];
        let index_dtype = scope.index_dtypes[rng.usize(..scope.index_dtypes.len())];
        let Some(&parent) = rng.choice(&self.kept) else {
            return (Batch { dtype, index_dtype, ..self.planner.least_outline() }, None);
        };
        let (axis, kept) = (rng.usize(..self.axes.len()), &self.cases[parent].0);
        let size = rng.usize(1..=2 * size_in(kept, &self.axes[axis]) + COMMON_SIZE);
        let variation = Variation { parent, axis, size, most_work: JOINT_WORK };
        match rng.bool().then(|| self.outline(variation)).flatten() {
            Some(outline) => (outline, Some(variation)),
            None => {
                let (options, schedule) = (Default::default(), LaunchSchedule::of_turn(turn));
                (
                    Batch { dtype, index_dtype, options, schedule, ..self.cases[parent].0.clone() },
                    None,
                )
            }
        }
    }

    /// The first two queues take turns, since margins that only seem to move can give leads without end.
    fn pop(&mut self) -> Option<Variation> {
        let order = if self.cases.len().is_multiple_of(2) { [0, 1, 2] } else { [1, 0, 2] };
        order.into_iter().find_map(|at| self.queues[at].pop_front())
    }

    /// Puts one that was not run back, behind the others.
    pub fn postpone(&mut self, variation: Variation) {
        self.queues[Priority::Usual as usize].push_back(variation);
    }

    pub fn record(&mut self, batch: &Batch, variation: Option<Variation>, reach: Reach) {
        let (number, known) = (self.cases.len(), self.reached.len());
        self.reached.extend(&reach.ways);
        self.signs.extend(reach.margins.keys());
        self.cases.push((batch.outline(), reach));
        if let Some(Variation { parent, axis, .. }) = variation {
            self.follow_margins([parent, number], axis);
        }
        if self.reached.len() > known {
            self.kept.push(number);
            self.raise_each_size(number);
        }
    }

    fn raise_each_size(&mut self, parent: usize) {
        // Every other case comes of the first one's variations, whatever they cost.
        let most_work = if parent == 0 { CASE_WORK } else { JOINT_WORK };
        for axis in 0..self.axes.len() {
            let size = size_in(&self.cases[parent].0, &self.axes[axis]);
            let variation = |size| Variation { parent, axis, size, most_work };
            let mut sizes = match self.axes[axis][0] {
                // A path that is new for a short row most likely has more for one of several tiles.
                Place::Longest(_) if parent > 0 && size < LEAPS[0] => {
                    let long = Variation { most_work: CASE_WORK, ..variation(LEAPS[0]) };
                    self.queues[Priority::Likely as usize].push_front(long);
                    continue;
                }
                // Each of a few sizes, such as a filter's widths, may have a path of its own.
                Place::Size(_) if parent == 0 && self.outline(variation(LEAPS[0])).is_none() => {
                    (size + 1..=FEW_SIZES.max(size + 1)).collect()
                }
                _ => vec![2 * size + 3],
            };
            sizes.extend(LEAPS.into_iter().filter(|_| parent == 0));
            self.queues[Priority::Usual as usize].extend(sizes.into_iter().map(variation));
        }
    }

    fn outline(&self, Variation { parent, axis, size, most_work }: Variation) -> Option<Batch> {
        let (parent, places) = (&self.cases[parent].0, &self.axes[axis]);
        let outline = self.planner.resized(parent, places, size, most_work)?;
        (size_in(&outline, places) != size_in(parent, places)).then_some(outline)
    }

    /// From two cases that differ along one axis.
    fn follow_margins(&mut self, pair: [usize; 2], axis: usize) {
        let [(before, earlier), (after, later)] = pair.map(|number| &self.cases[number]);
        let size = size_in(after, &self.axes[axis]) as f64;
        let growth = size - size_in(before, &self.axes[axis]) as f64;
        for (key @ &(comparison, sign), &margin) in &later.margins {
            let start = earlier.margins.get(key).or(earlier.margins.get(&(comparison, -sign)));
            let Some(&start) = start else { continue };
            let slope = (margin as f64 - start as f64) / growth;
            let is_threshold = [0, -sign].iter().any(|&it| !self.signs.contains(&(comparison, it)));
            // Any other slope is most likely that between two turns of a loop, or two programs.
            let is_trusted = is_threshold || slope.fract() == 0.0;
            let zero = (size - margin as f64 / slope).round();
            let followed = self.followed.entry((comparison, axis)).or_default();
            let is_new = is_trusted
                && *followed < MOST_FOLLOWED
                && (COMMON_SIZE as f64..u32::MAX.into()).contains(&zero)
                && self.leads.insert((axis, zero as usize));
            if !is_new {
                continue;
            }
            *followed += 1;
            let first = if is_threshold { Priority::Likely } else { Priority::Usual };
            for (priority, step) in [(first, 1.0), (first, 0.0), (Priority::Neighbour, -1.0)] {
                let size = (zero + step) as usize;
                let variation = Variation { parent: pair[1], axis, size, most_work: CASE_WORK };
                self.queues[priority as usize].push_back(variation);
            }
        }
    }
}

fn size_in(batch: &Batch, places: &[Place]) -> usize {
    places[0].size_in(batch)
}

//! Which case has which number. A case depends only on the seed, the op, its number and the
//! target's capabilities.

use std::f64::consts::GOLDEN_RATIO;

use crate::engine::config::Check;
use crate::model::call::Call;
use crate::model::capabilities::{Capabilities, Cost};
use crate::model::case::Case;
use crate::op::entry::Entry;
use crate::op::generate::source::{Aim, LongSize, RANDOM_BYTES, Source};
use crate::op::laws::boundary_sizes;
use crate::op::ragged::Ragged;
use crate::op::truth::Truth;

/// How often a case is drawn in search of one that a target takes, and how many of those draws
/// keep to a size that the target may never take.
const MAX_DRAWS: u64 = 64;
const AIMED_DRAWS: u64 = 4;
const AIMED_TURNS: u64 = 16;

/// A target that takes none of this many small cases of arithmetic is held to take none at all.
const PROBES: u64 = 1024;

/// The cases of one op, within some capabilities.
pub struct Plan<'a> {
    pub entry: &'a Entry,
    check: &'a Check,
    capabilities: &'a Capabilities,
    /// Odd numbers go through these once.
    tables: Vec<TableRow>,
    /// No case is within the capabilities, as for a softmax on a target that has only integers.
    /// A target in Rust is offered every op, and should not wait for a costly search in each case.
    is_hopeless: bool,
}

impl<'a> Plan<'a> {
    pub fn new(entry: &'a Entry, check: &'a Check, capabilities: &'a Capabilities) -> Self {
        let places = if check.small { 0 } else { entry.profile.long_sizes };
        let tables = match capabilities.cost {
            Cost::Quick => rows(entry.exhaustive().len(), places, check.seed),
            Cost::Slow => Vec::new(),
        };
        let plan = Self { entry, check, capabilities, tables, is_hopeless: false };
        let is_taken = |number| {
            let case =
                plan.case_of(number, plan.generate(&plan.bytes(number, 0), Aim::Small, None), &[]);
            capabilities.admits(&case.call, &Truth::of(&case, &check.limits))
        };
        Self { is_hopeless: entry.profile.is_arithmetic && !(0..PROBES).any(is_taken), ..plan }
    }

    /// The first draw that is within the capabilities, or failing that, the last.
    pub fn case(&self, number: u64) -> (Case, Truth) {
        let judged = |case| {
            let truth = Truth::of(&case, &self.check.limits);
            (case, truth)
        };
        if self.is_hopeless {
            return judged(self.case_of(number, self.generate(&[], Aim::Small, None), &[]));
        }
        let is_admitted = |(case, truth): &(Case, _)| self.capabilities.admits(&case.call, truth);
        // Real data keeps its dtype and depth, so there is little to gain by drawing it again.
        let draws = if self.data().is_some() { AIMED_DRAWS } else { MAX_DRAWS };
        let first = (0..draws).map(|draw| judged(self.draw(number, draw))).find(is_admitted);
        first.unwrap_or_else(|| judged(self.draw(number, draws)))
    }

    fn bytes(&self, number: u64, draw: u64) -> [u8; RANDOM_BYTES] {
        let mut bytes = [0; RANDOM_BYTES];
        let mix = |seed, word| fastrand::Rng::with_seed(seed ^ word).u64(..);
        let words = self.entry.name.bytes().map(u64::from).chain([number]).chain(1..=draw);
        fastrand::Rng::with_seed(words.fold(self.check.seed, mix)).fill(&mut bytes);
        bytes
    }

    fn generate(&self, bytes: &[u8], aim: Aim, turn: Option<u64>) -> Call {
        let mut source = Source::new(bytes, aim, self.capabilities);
        source.turn = turn;
        self.entry.op.generate(&mut source)
    }

    fn draw(&self, number: u64, draw: u64) -> Case {
        let bytes = self.bytes(number, draw);
        let (setup_bytes, bytes) = bytes.split_at(8);

        // With no bytes, every choice is the plainest.
        let aimed = |is_plain, aim| {
            self.generate(if is_plain && draw == 0 { &[] } else { bytes }, aim, None)
        };
        let anything = |turn| {
            self.generate(bytes, if self.check.small { Aim::Small } else { Aim::Anything }, turn)
        };
        let row = self.tables.get(number as usize / 2).filter(|_| number % 2 == 1);
        let call = match (self.data(), row) {
            (Some(column), _) if number < 2 => aimed(number == 0, Aim::Whole(column)),
            (Some(column), _) => aimed(false, Aim::Batch(column)),
            (None, Some(&TableRow::Listed(row))) => {
                let listed = &self.entry.exhaustive()[row];
                let fitted = match draw {
                    0 => Some(listed.clone()),
                    1 => self.capabilities.fit_tabled(self.entry, listed),
                    _ => None,
                };
                fitted.unwrap_or_else(|| anything(None))
            }
            (None, Some(&TableRow::Plain(long))) if draw < AIMED_DRAWS => {
                aimed(true, Aim::Boundary(long))
            }
            (None, Some(&TableRow::Varied(long))) if draw < AIMED_DRAWS => {
                aimed(false, Aim::Boundary(long))
            }
            (None, Some(_)) => anything(None),
            (None, None) => {
                let turn = number - (number / 2).min(self.tables.len() as u64);
                anything((draw < AIMED_TURNS).then_some(turn))
            }
        };
        self.case_of(number, call, setup_bytes)
    }

    fn case_of(&self, number: u64, call: Call, setup_bytes: &[u8]) -> Case {
        let id = format!("{}/seed-{}/{number}", self.entry.name, self.check.seed);
        Case::new(id, call, Source::new(setup_bytes, Aim::Anything, self.capabilities).setup())
    }

    fn data(&self) -> Option<&'a Ragged> {
        self.check.data.as_ref().map(|column| &column.ragged)
    }
}

/// Most kernels work in blocks of at most 1,024, and a case of that size is still quick.
const LARGEST_BLOCK_EDGE: usize = 1025;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TableRow {
    /// This one of the op's exhaustive inputs.
    Listed(usize),
    /// An input with one long size, of which all else is as plain as can be.
    Plain(LongSize),
    /// The same, with all else random.
    Varied(LongSize),
}

/// Every row, once. The listed inputs, the edges of blocks and the other long sizes take turns.
pub fn rows(listed: usize, long_sizes: usize, seed: u64) -> Vec<TableRow> {
    let is_block_edge =
        |size: &usize| *size <= LARGEST_BLOCK_EDGE && boundary_sizes().any(|it| it == *size);
    // Plain cases are those that take fast paths, so they also try every short size.
    let plain_sizes = (3..=66).chain(boundary_sizes().filter(|&size| size > 66));
    let plain = LongSize::all(long_sizes, plain_sizes);
    let (edges, others): (Vec<_>, Vec<_>) = plain.partition(|it| is_block_edge(&it.size));
    let varied = LongSize::all(long_sizes, boundary_sizes()).map(TableRow::Varied);
    let kinds: [Vec<TableRow>; _] = [
        (0..listed).map(TableRow::Listed).collect(),
        edges.into_iter().map(TableRow::Plain).collect(),
        others.into_iter().map(TableRow::Plain).chain(varied).collect(),
    ];
    let turns = kinds.iter().map(Vec::len).max().unwrap_or(0);
    let mut kinds = kinds.map(|rows| spread(rows, seed));
    let mut all = Vec::new();
    (0..turns).for_each(|_| all.extend(kinds.iter_mut().filter_map(Iterator::next)));
    all
}

/// Steps through `rows` by the golden ratio, which has spread evenly over them wherever it stops.
fn spread(rows: Vec<TableRow>, seed: u64) -> impl Iterator<Item = TableRow> {
    let count = rows.len().max(1);
    let is_coprime =
        |step: &usize| (2..=*step).all(|it| !step.is_multiple_of(it) || !count.is_multiple_of(it));
    let step = ((count as f64 / GOLDEN_RATIO) as usize..).find(is_coprime).unwrap_or(1);
    let first = (seed % count as u64) as usize;
    (0..rows.len()).map(move |turn| rows[(first + turn * step) % count])
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn a_default_run_has_room_for_every_table() {
        let (check, capabilities) = (Check::default(), Capabilities::default());
        for entry in check.registry.entries() {
            let rows = Plan::new(entry, &check, &capabilities).tables.len() as u64;
            assert!((1..=check.cases_per_op() / 2).contains(&rows), "{} has {rows}", entry.name);
        }
    }

    #[test]
    fn no_search_is_made_for_arithmetic_that_a_target_cannot_take() {
        let (check, mut capabilities) = (Check::default(), Capabilities::default());
        capabilities.dtypes = vec![jagcheck_types::DType::Int32];
        capabilities.valid_only = true;
        let plans = check.registry.entries().iter().map(|it| Plan::new(it, &check, &capabilities));
        let hopeless: Vec<_> = plans.filter(|it| it.is_hopeless).map(|it| it.entry.name).collect();
        assert_eq!(hopeless, ["row_softmax", "row_matmul", "row_contract", "attention"]);
    }

    #[test]
    fn every_row_comes_once_whatever_the_seed() {
        for (listed, seed) in [(0, 0), (1, 5), (2, 1), (1800, u64::MAX)] {
            let all = rows(listed, 2, seed);
            // 64 short sizes and 30 long ones are plain, and 45 are varied.
            assert_eq!(all.len(), listed + 2 * (64 + 30 + 45));
            assert_eq!(all.iter().collect::<BTreeSet<_>>().len(), all.len());
        }
    }
}

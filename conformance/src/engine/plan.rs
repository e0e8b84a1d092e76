//! Which case has which number. A case depends only on the seed, the op, its number and the
//! target's capabilities.

use crate::engine::settings::Check;
use crate::engine::tables::{self, Row};
use crate::model::call::Call;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::spec::entry::Entry;
use crate::spec::generate::source::{Aim, RANDOM_BYTES, Source};
use crate::spec::ragged::Ragged;
use crate::spec::truth::Truth;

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
    tables: Vec<Row>,
    /// No case is within the capabilities, as for a softmax on a target that has only integers.
    /// A target in Rust is offered every op, and should not wait for a costly search in each case.
    is_hopeless: bool,
}

impl<'a> Plan<'a> {
    pub fn new(entry: &'a Entry, check: &'a Check, capabilities: &'a Capabilities) -> Self {
        let places = if check.small { 0 } else { entry.profile.long_sizes };
        let tables = tables::rows(entry.exhaustive().len(), places, check.seed);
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
        let generate = |is_plain, aim| {
            let bytes = if is_plain && draw == 0 { &[] } else { bytes };
            self.generate(bytes, aim, (draw < AIMED_TURNS).then_some(number))
        };
        let exhaustive = self.entry.exhaustive();
        let anything =
            || generate(false, if self.check.small { Aim::Small } else { Aim::Anything });
        let call =
            match (self.data(), self.tables.get(number as usize / 2).filter(|_| number % 2 == 1)) {
                (Some(column), _) if number < 2 => generate(number == 0, Aim::Whole(column)),
                (Some(column), _) => generate(false, Aim::Batch(column)),
                (None, Some(&Row::Listed(row))) => match draw {
                    0 => exhaustive[row].clone(),
                    1 => self
                        .capabilities
                        .fit_tabled(self.entry, &exhaustive[row])
                        .unwrap_or_else(anything),
                    _ => anything(),
                },
                (None, Some(&Row::Plain(long))) if draw < AIMED_DRAWS => {
                    generate(true, Aim::Boundary(long))
                }
                (None, Some(&Row::Varied(long))) if draw < AIMED_DRAWS => {
                    generate(false, Aim::Boundary(long))
                }
                (None, _) => anything(),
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

#[cfg(test)]
mod tests {
    use super::*;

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
}

//! Which case has which number. A case depends only on the seed, the op and its number.

use std::str::FromStr;

use crate::generate::{Aim, Source, Stretch, boundary_sizes};
use crate::op::Entry;
use crate::{Case, Column, HarnessError};

/// Enough for every choice that a generator makes.
const RANDOM_BYTES: usize = 384;

/// One of several parts of a seeded run, which together are the run and do not overlap.
///
/// ```
/// assert!("2/4".parse::<jagcheck::Shard>().is_ok());
/// assert!("0/4".parse::<jagcheck::Shard>().is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// The whole run.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Cases are dealt out in pairs, since every other one is from the tables.
    pub(crate) fn numbers(self) -> impl Iterator<Item = u64> {
        (self.index..u64::MAX / 2)
            .step_by(self.count as usize)
            .flat_map(|pair| [2 * pair, 2 * pair + 1])
    }
}

impl FromStr for Shard {
    type Err = HarnessError;

    fn from_str(text: &str) -> Result<Self, HarnessError> {
        match text.split_once('/').map(|(k, n)| (k.parse::<u64>(), n.parse())) {
            Some((Ok(k), Ok(count))) if (1..=count).contains(&k) => {
                Ok(Self { index: k - 1, count })
            }
            _ => Err(HarnessError::Malformed("a shard is K/N, with K from 1 to N".into())),
        }
    }
}

/// The cases of one op.
pub struct Plan<'a> {
    pub entry: &'static Entry,
    seed: u64,
    data: Option<&'a Column>,
    boundaries: Vec<Stretch>,
    /// How many cases the tables get. If that is fewer than they have, they are sampled evenly.
    tabled: u64,
}

impl<'a> Plan<'a> {
    pub fn new(entry: &'static Entry, seed: u64, cases: u64, data: Option<&'a Column>) -> Self {
        let places = |size| (0..entry.stretches).map(move |place| Stretch { place, size });
        let boundaries: Vec<_> = boundary_sizes().flat_map(places).collect();
        let tabled = (cases / 2).min((entry.exhaustive().len() + boundaries.len()) as u64);
        Self { entry, seed, data: data.filter(|_| entry.takes_data), boundaries, tabled }
    }

    pub fn case(&self, number: u64) -> Case {
        let mut bytes = [0; RANDOM_BYTES];
        let mix = |seed, word| fastrand::Rng::with_seed(seed ^ word).u64(..);
        let words = self.entry.name.bytes().map(u64::from).chain([number]);
        fastrand::Rng::with_seed(words.fold(self.seed, mix)).fill(&mut bytes);

        let id = format!("{}/seed-{}/{number}", self.entry.name, self.seed);
        let exhaustive = self.entry.exhaustive();
        let mut source = match (self.data, self.table_row(number)) {
            // With no bytes, every choice is the plainest.
            (Some(column), _) if number == 0 => Source::new(&[], Aim::Whole(column)),
            (Some(column), _) if number == 1 => Source::new(&bytes, Aim::Whole(column)),
            (Some(column), _) => Source::new(&bytes, Aim::Batch(column)),
            (None, Some(row)) if row < exhaustive.len() => {
                return Case::new(
                    id,
                    exhaustive[row].clone(),
                    Source::new(&bytes, Aim::Anything).setup(),
                );
            }
            (None, Some(row)) => {
                Source::new(&bytes, Aim::Boundary(self.boundaries[row - exhaustive.len()]))
            }
            (None, None) => Source::new(&bytes, Aim::Anything),
        };
        let setup = source.setup();
        Case::new(id, (self.entry.generate)(&mut source), setup)
    }

    fn table_row(&self, number: u64) -> Option<usize> {
        let rows = (self.entry.exhaustive().len() + self.boundaries.len()) as u64;
        let turn = (number % 2 == 1).then_some(number / 2).filter(|&turn| turn < self.tabled)?;
        Some(((turn * rows + self.seed % rows) / self.tabled) as usize)
    }
}

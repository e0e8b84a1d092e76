//! Splitting a run into parts.

use std::fmt;
use std::str::FromStr;

use crate::model::error::HarnessError;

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

    /// The number in the whole run of this part's `nth` case of an op, both from 0. Cases are dealt
    /// out in pairs, since every other one is from the tables.
    pub(crate) fn number(self, nth: u64) -> u64 {
        let pair = (nth / 2).saturating_mul(self.count).saturating_add(self.index);
        pair.saturating_mul(2).saturating_add(nth % 2)
    }

    /// From 1.
    pub(crate) fn place(self) -> u64 {
        self.index + 1
    }

    pub(crate) fn count(self) -> u64 {
        self.count
    }

    pub(crate) fn is_first(self) -> bool {
        self.index == 0
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.place(), self.count)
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

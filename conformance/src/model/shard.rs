//! Splitting a run into parts.

use std::fmt;
use std::str::FromStr;

use fastrand::Rng;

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
    /// out in pairs, since every other one is from the tables. Large cases come at fixed intervals,
    /// so each round of the deal but the first starts at a part that is drawn at random.
    pub(crate) fn number(self, nth: u64) -> u64 {
        let round = nth / 2;
        // Seeds that are near each other give first draws that are alike.
        let mut rng = Rng::with_seed(round).fork();
        let rotation = if round == 0 { 0 } else { rng.u64(..self.count) };
        let place =
            ((u128::from(self.index) + u128::from(rotation)) % u128::from(self.count)) as u64;
        let pair = round.saturating_mul(self.count).saturating_add(place);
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

#[cfg(test)]
mod tests {
    use super::Shard;

    fn numbers(index: u64, count: u64, cases: u64) -> impl Iterator<Item = u64> {
        (0..).map(move |nth| Shard { index, count }.number(nth)).take_while(move |&it| it < cases)
    }

    #[test]
    fn the_parts_have_each_case_once_and_in_order() {
        for (count, cases) in [(1, 9), (2, 101), (3, 1000), (8, 5), (100, 1234)] {
            assert!((0..count).all(|index| numbers(index, count, cases).is_sorted()));
            let mut all: Vec<_> = (0..count).flat_map(|it| numbers(it, count, cases)).collect();
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(0..cases));
            assert_eq!(numbers(0, count, cases).next(), Some(0));
        }
    }

    #[test]
    fn cases_at_any_interval_are_shared_evenly() {
        for (count, interval) in (2..=8).flat_map(|count| (2..=32).map(move |it| (count, it))) {
            for index in 0..count {
                let own = numbers(index, count, 1000 * count * interval);
                let share = own.filter(|number| number % interval == 1).count();
                // A random share strays by under the square root, and 4 times that once in 15,000.
                let deviations = share.abs_diff(1000) as f64 / 1000_f64.sqrt();
                assert!(deviations < 4.0, "{share} of each {interval}th, in {count}");
            }
        }
    }
}

//! Finding sizes that meet some constraints, as near as can be to those that are wanted.
//!
//! Sizes that no constraint links are searched apart. Within a group, each size in turn is given its
//! values, from the nearest. After each, the ends of the other sizes are cut back to where every
//! constraint can still hold, which rules most dead ends out before they are entered.

use std::cell::Cell;
use std::iter::zip;

use crate::rowwise::domain::Domain;
use crate::rowwise::formula::Constraint;

/// A set of unknowns is held in the bits of one word.
pub const MAX_UNKNOWNS: usize = 64;
/// It is enough to try every pair of two sizes, and takes a fraction of a second.
const MAX_TRIALS: usize = 1 << 21;

/// A size, or the length of a row.
#[derive(Clone)]
pub struct Unknown<'a> {
    pub name: &'a str,
    pub wanted: usize,
    pub domain: Domain,
}

/// The least and the most that each unknown can still be.
type Ends = Vec<[usize; 2]>;

/// A value for each unknown, if the search finds any. The earlier ones are kept the nearer.
pub fn solve(constraints: &[Constraint], unknowns: &[Unknown]) -> Option<Vec<usize>> {
    let search = Search { constraints, unknowns, trials: Cell::new(0) };
    let mut ends =
        unknowns.iter().map(|unknown| unknown.domain.ends()).collect::<Option<Ends>>()?;
    for group in linked_groups(constraints, unknowns) {
        let members: Vec<_> = (0..unknowns.len()).filter(|at| group & 1 << at != 0).collect();
        ends = search.extended(ends, &members)?;
    }
    Some(ends.into_iter().map(|[value, _]| value).collect())
}

/// Each unknown is in one of them.
fn linked_groups(constraints: &[Constraint], unknowns: &[Unknown]) -> Vec<u64> {
    let mut groups: Vec<u64> = (0..unknowns.len()).map(|at| 1 << at).collect();
    for constraint in constraints {
        let position = |name| unknowns.iter().position(|unknown| unknown.name == name);
        let linked = constraint.names().filter_map(position).fold(0, |set, at| set | 1 << at);
        let joined = groups.extract_if(.., |group| *group & linked != 0).sum();
        groups.push(joined);
    }
    groups
}

struct Search<'a> {
    constraints: &'a [Constraint],
    unknowns: &'a [Unknown<'a>],
    trials: Cell<usize>,
}

impl Search<'_> {
    /// With one value for each of the unknowns at these positions.
    fn extended(&self, mut ends: Ends, open: &[usize]) -> Option<Ends> {
        if !self.is_possible(&ends) {
            return None;
        }
        let Some((&first, rest)) = open.split_first() else { return Some(ends) };
        open.iter().rev().for_each(|&at| ends[at] = self.cut_back(&ends, at));
        let (Unknown { wanted, domain, .. }, [low, high]) = (&self.unknowns[first], ends[first]);
        let domain = Some(domain.within(low..=high)).filter(|domain| domain.ends().is_some())?;
        let mut values =
            domain.nearest_first(*wanted).take_while(|_| self.trials.get() < MAX_TRIALS);
        values.find_map(|value| self.extended(with(&ends, first, [value; 2]), rest))
    }

    /// Halves an unknown's range from each side, for as long as that loses no solution.
    fn cut_back(&self, ends: &Ends, at: usize) -> [usize; 2] {
        let [mut low, mut high] = ends[at];
        let is_hopeless = |part| !self.is_possible(&with(ends, at, part));
        let mut step = (high - low).checked_ilog2().map_or(0, |bits| 1 << bits);
        while step > 0 {
            if step <= high - low && is_hopeless([low, low + step - 1]) {
                low += step;
            }
            if step <= high - low && is_hopeless([high - step + 1, high]) {
                high -= step;
            }
            step /= 2;
        }
        [low, high]
    }

    fn is_possible(&self, ends: &Ends) -> bool {
        self.trials.set(self.trials.get() + 1);
        let ends_of =
            |name: &str| zip(self.unknowns, ends).find(|it| it.0.name == name).map(|it| *it.1);
        self.constraints.iter().all(|constraint| constraint.may_hold(&ends_of))
    }
}

fn with(ends: &Ends, at: usize, own: [usize; 2]) -> Ends {
    let mut ends = ends.clone();
    ends[at] = own;
    ends
}

#[cfg(test)]
mod tests {
    use super::*;

    fn solved(constraints: &[&str], wanted: &[(&'static str, usize)]) -> Option<Vec<usize>> {
        let constraints = constraints.iter().flat_map(|text| Constraint::parse(text).unwrap());
        let unknown = |&(name, wanted)| Unknown { name, wanted, domain: Domain::Range(0..=1025) };
        solve(&constraints.collect::<Vec<_>>(), &wanted.iter().map(unknown).collect::<Vec<_>>())
    }

    #[test]
    fn the_first_size_stays_and_the_others_move_as_little_as_they_can() {
        assert_eq!(solved(&["2*r <= d"], &[("r", 5), ("d", 3)]), Some(vec![5, 10]));
        assert_eq!(solved(&["2*r <= d"], &[("d", 7), ("r", 5)]), Some(vec![7, 3]));
        assert_eq!(solved(&["d % 64 == 0"], &[("d", 2)]), Some(vec![64]));
        assert_eq!(solved(&["d % 2000 == 0"], &[("d", 2)]), Some(vec![0]));
        assert_eq!(solved(&["d < r", "r < d"], &[("d", 2), ("r", 2)]), None);
    }

    #[test]
    fn it_finds_sizes_whenever_there_are_any() {
        let texts = [
            "a*b == c+1",
            "c % a == 0",
            "a+b < c",
            "c // b != a",
            "b % 4 == 3",
            "a-b >= 2",
            "c == 2*a",
        ];
        let unknowns =
            ["a", "b", "c"].map(|name| Unknown { name, wanted: 5, domain: Domain::Range(1..=12) });
        for chosen in 0..1 << texts.len() {
            let texts = texts.iter().enumerate().filter(|(at, _)| chosen & 1 << at != 0);
            let all: Vec<_> =
                texts.flat_map(|(_, text)| Constraint::parse(text).unwrap()).collect();
            let meets = |sizes: &[usize]| {
                all.iter().all(|it| it.holds(&|name| sizes.get("abc".find(name)?).copied()))
            };
            let exists =
                (0..12 * 12 * 12).any(|at| meets(&[at / 144 + 1, at / 12 % 12 + 1, at % 12 + 1]));
            assert_eq!(
                solve(&all, &unknowns).map(|sizes| meets(&sizes)),
                exists.then_some(true),
                "{all:?}"
            );
        }
    }

    #[test]
    fn a_size_that_must_move_far_is_within_the_trials() {
        let wanted = [("r", 600), ("a", 2), ("b", 2), ("c", 2), ("d", 2)];
        assert_eq!(solved(&["2*r <= d", "a <= b"], &wanted), Some(vec![512, 2, 2, 2, 1024]));
        let wanted = [("a", 1025), ("b", 9), ("c", 9), ("d", 2)];
        assert_eq!(solved(&["a + b + c < d", "b*c > 0"], &wanted), Some(vec![1022, 1, 1, 1025]));
    }
}

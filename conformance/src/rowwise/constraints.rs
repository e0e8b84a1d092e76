//! Meeting constraints by construction: sizes are drawn freely, and then moved to near ones that do.
//!
//! The search gives each size in turn its values, from the nearest. It rejects one if a constraint can
//! then no longer hold, whatever the later sizes are. When a size has no value left, the search goes
//! back to the last size that had a part in that, so unrelated sizes do not multiply the work.

use std::collections::BTreeMap;
use std::iter::zip;

use crate::rowwise::batch::Batch;
use crate::rowwise::domain::Domain;
use crate::rowwise::formula::Constraint;

/// A set of unknowns is held in the bits of one word.
pub const MAX_UNKNOWNS: usize = 64;
/// It is enough to try every pair of two sizes.
const MAX_TRIALS: usize = 1 << 21;

/// A size, or the length of a row.
#[derive(Clone)]
pub struct Unknown<'a> {
    pub name: &'a str,
    pub wanted: usize,
    pub domain: Domain,
}

/// A value for each unknown, if the search finds any. The earlier ones are kept the nearer.
pub fn solve(constraints: &[Constraint], unknowns: &[Unknown]) -> Option<Vec<usize>> {
    let bounds = unknowns.iter().map(|unknown| unknown.domain.ends()).collect::<Option<_>>()?;
    let involved = |constraint: &Constraint| {
        let position = |name| unknowns.iter().position(|unknown| unknown.name == name);
        constraint.names().filter_map(position).fold(0, |set, at| set | 1 << at)
    };
    let constraints = constraints.iter().map(|it| (it, involved(it))).collect();
    let mut search = Search { unknowns, constraints, bounds, trials: 0 };
    let is_possible = search.constraints.iter().all(|(constraint, _)| search.allows(constraint));
    (is_possible && search.extend(0).is_ok())
        .then(|| search.bounds.iter().map(|&[value, _]| value).collect())
}

struct Search<'a> {
    unknowns: &'a [Unknown<'a>],
    /// Each with the set of its unknowns.
    constraints: Vec<(&'a Constraint, u64)>,
    /// Of each unknown: its value, twice, or else the ends of its domain.
    bounds: Vec<[usize; 2]>,
    trials: usize,
}

impl Search<'_> {
    /// Gives a value to each unknown from this one on, or else the set of those that are in the way.
    fn extend(&mut self, depth: usize) -> Result<(), u64> {
        let Some(unknown) = self.unknowns.get(depth) else { return Ok(()) };
        let (own, ends, mut in_the_way) = (1 << depth, self.bounds[depth], 0);
        for value in unknown.domain.nearest_first(unknown.wanted) {
            self.trials += 1;
            if self.trials > MAX_TRIALS {
                return Err(0);
            }
            self.bounds[depth] = [value; 2];
            let broken =
                self.constraints.iter().filter(|(it, set)| set & own != 0 && !self.allows(it));
            // Of several, the one with the earliest unknowns lets the search go back the furthest.
            let involved = broken.map(|(_, set)| set & (own | (own - 1))).min();
            match involved.map_or_else(|| self.extend(depth + 1), Err) {
                Ok(()) => return Ok(()),
                Err(involved) if involved & own != 0 => in_the_way |= involved,
                Err(involved) => {
                    in_the_way = involved;
                    break;
                }
            }
        }
        self.bounds[depth] = ends;
        Err(in_the_way & !own)
    }

    fn allows(&self, constraint: &Constraint) -> bool {
        constraint.may_hold(&|name| {
            zip(self.unknowns, &self.bounds).find(|it| it.0.name == name).map(|it| *it.1)
        })
    }
}

/// Whether each holds in each row.
pub fn hold_in(constraints: &[Constraint], batch: &Batch) -> bool {
    let holds = |constraint: &Constraint| {
        (0..batch.rows()).all(|row| constraint.holds(&|name| batch.size_in_row(name, row)))
    };
    constraints.iter().all(holds)
}

/// The batch with sizes and lengths that meet the constraints, and its tensors as they were.
///
/// `domain` is given a name and its present value. The sizes are fitted to the longest row, and then
/// each row to the sizes. Of the ragged `axes`, the earlier are kept the nearer.
pub fn fitted(
    constraints: &[Constraint],
    batch: Batch,
    axes: &[&str],
    domain: impl Fn(&str, usize) -> Domain,
) -> Option<Batch> {
    if hold_in(constraints, &batch) {
        return Some(batch);
    }
    let unknown = |name, wanted| Unknown { name, wanted, domain: domain(name, wanted) };
    let lengths_in = |row: usize| axes.iter().map(|&axis| batch.lengths[axis][row]).collect();
    let with_row = |sizes: &[_], lengths: Vec<usize>| {
        let lengths = zip(axes, lengths).map(|(&axis, length)| unknown(axis, length));
        solve(constraints, &sizes.iter().cloned().chain(lengths).collect::<Vec<_>>())
    };
    let mut sizes: Vec<_> = batch.sizes.iter().map(|(name, &size)| unknown(name, size)).collect();
    let longest =
        (0..batch.rows()).map(lengths_in).max_by_key(|it: &Vec<_>| it.iter().sum::<usize>());
    let (values, mut fitted) = (with_row(&sizes, longest?)?, batch.clone());
    for (size, value) in zip(&mut sizes, values) {
        size.domain = Domain::only(value);
        fitted.sizes.insert(size.name.into(), value);
    }
    let mut known = BTreeMap::new();
    for row in 0..batch.rows() {
        let values =
            known.entry(lengths_in(row)).or_insert_with(|| with_row(&sizes, lengths_in(row)));
        for (&axis, &length) in zip(axes, &values.as_ref()?[sizes.len()..]) {
            fitted.lengths.get_mut(axis)?[row] = length;
        }
    }
    Some(fitted)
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
    fn sizes_that_are_not_involved_cost_nothing() {
        let wanted = [("r", 600), ("a", 2), ("b", 2), ("c", 2), ("d", 2)];
        assert_eq!(solved(&["2*r <= d", "a <= b"], &wanted), Some(vec![512, 2, 2, 2, 1024]));
        let wanted = [("a", 1025), ("b", 9), ("c", 9), ("d", 2)];
        assert_eq!(solved(&["a + b + c < d", "b*c > 0"], &wanted), Some(vec![1022, 1, 1, 1025]));
    }
}

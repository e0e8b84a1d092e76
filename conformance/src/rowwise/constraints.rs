//! Meeting constraints by construction: a batch's sizes are drawn or shrunk freely, and then moved to near
//! ones that do.

use std::collections::BTreeMap;
use std::iter::zip;

use crate::rowwise::batch::Batch;
use crate::rowwise::domain::Domain;
use crate::rowwise::formula::Constraint;
use crate::rowwise::solver::{Unknown, solve};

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
        solve(constraints, &lengths.chain(sizes.iter().cloned()).collect::<Vec<_>>())
    };
    let mut sizes: Vec<_> = batch.sizes.iter().map(|(name, &size)| unknown(name, size)).collect();
    let longest =
        (0..batch.rows()).map(lengths_in).max_by_key(|it: &Vec<_>| it.iter().sum::<usize>());
    let (values, mut fitted) = (with_row(&sizes, longest?)?, batch.clone());
    for (size, &value) in zip(&mut sizes, &values[axes.len()..]) {
        size.domain = Domain::only(value);
        fitted.sizes.insert(size.name.into(), value);
    }
    let mut known = BTreeMap::new();
    for row in 0..batch.rows() {
        let values =
            known.entry(lengths_in(row)).or_insert_with(|| with_row(&sizes, lengths_in(row)));
        for (&axis, &length) in zip(axes, values.as_ref()?) {
            fitted.lengths.get_mut(axis)?[row] = length;
        }
    }
    Some(fitted)
}

//! Which axes of nested containers are ragged, and the row splits along those.

use jagcheck_optimized::{Dim, Limits, Shape};

use super::survey::{Container, Node, Survey};
use crate::array::MAX_RANK;
use crate::error::{Raised, Result};

pub struct Axes {
    pub ragged_rank: usize,
    /// For each axis of the result, the size of the first container along it.
    sizes: Vec<usize>,
}

impl Axes {
    /// Unless `ragged_rank` says otherwise, the ragged axes go as far as containers nest, arrays
    /// differ in size, or `requested` asks for another size than they have.
    pub fn of(survey: &Survey, requested: &Shape, ragged_rank: Option<usize>) -> Result<Self> {
        let requested: Vec<_> =
            requested.dims().unwrap_or_default().iter().map(Dim::known).collect();
        let mut rank = survey.nodes.iter().map(Node::rank).fold(2, usize::max);
        let has_own_rank =
            |it: &Node| matches!(it.container, Container::Array(..)) && *it.shape != [0];
        let is_open = !survey.nodes.iter().any(has_own_rank)
            && survey.children.iter().all(|it| it.item.is_none())
            && survey.children.get(rank - 1).is_none_or(|it| it.nan.is_none());
        // Lists with no items could be of any rank from their depth on.
        if is_open {
            rank = rank.max(requested.len().max(ragged_rank.unwrap_or(0) + 1).min(MAX_RANK));
        }
        if let Some(found) = survey.children.iter().take(rank - 1).find_map(|it| it.item.as_ref()) {
            let (row, item) = (found.row, format!("{:?}", found.item));
            return Err(Raised::value(format!("row {row} has {item:.60} where a list belongs")));
        }

        let (sizes, last_uneven) = measure(&survey.nodes, rank, ragged_rank.unwrap_or(rank))?;
        let asked = |axis: usize| requested.get(axis).copied().flatten().map(|size| size as usize);
        let is_resized = |&axis: &usize| asked(axis).is_some_and(|size| sizes[axis] != Some(size));
        let ragged_rank = match ragged_rank {
            Some(ragged_rank) if ragged_rank >= rank => {
                let most = rank - 1;
                return Err(Raised::value(format!(
                    "ragged_rank is {ragged_rank}, but the rows have only {most} axes"
                )));
            }
            Some(ragged_rank) => ragged_rank,
            None if is_open => rank - 1,
            None => {
                let depths = survey.nodes.iter().map(|it| it.depth);
                depths.chain((0..rank).filter(is_resized)).fold(last_uneven.max(1), usize::max)
            }
        };
        let sizes = (0..rank).map(|axis| sizes[axis].or(asked(axis)).unwrap_or(0)).collect();
        Ok(Self { ragged_rank, sizes })
    }

    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    pub fn inner(&self) -> &[usize] {
        &self.sizes[self.ragged_rank + 1..]
    }

    /// Gives the row splits, and changes the `position` of each node to that of its first element
    /// among all that lie as deep.
    pub fn lay_out(&self, nodes: &mut [Node]) -> Result<Vec<Vec<i64>>> {
        let mut splits = vec![vec![0]; self.ragged_rank];
        // For each depth, the position of the latest sequence's first child.
        let mut firsts = vec![0; self.rank() + 1];
        for node in nodes {
            let (mut position, mut count) = (firsts[node.depth] + node.position, 1);
            for (axis, &size) in (node.depth..).zip(&node.shape) {
                position = match axis {
                    0 => 0,
                    _ if axis <= self.ragged_rank => {
                        append(&mut splits[axis - 1], position, count, size)?
                    }
                    _ => position.checked_mul(self.sizes[axis]).ok_or_else(too_many)?,
                };
                count *= size;
            }
            (node.position, firsts[node.depth + 1]) = (position, position);
        }
        splits.iter_mut().try_fold(self.sizes[0], |rows, level| append(level, rows, 0, 0))?;
        Ok(splits)
    }
}

/// The first size along each axis, and the last axis along which sizes differ. That is an error
/// past `ragged_rank`.
fn measure(nodes: &[Node], rank: usize, ragged_rank: usize) -> Result<(Vec<Option<usize>>, usize)> {
    let (mut sizes, mut last_uneven, mut row) = (vec![None; rank], 0, 0);
    for node in nodes {
        row = if node.depth == 1 { node.position } else { row };
        if matches!(node.container, Container::Array(..)) && node.rank() < rank && node.shape[0] > 0
        {
            return Err(Raised::value(format!(
                "row {row} has an array where others are nested deeper"
            )));
        }
        for (axis, &size) in (node.depth..).zip(&node.shape) {
            match *sizes[axis].get_or_insert(size) {
                earlier if earlier == size => {}
                _ if axis <= ragged_rank => last_uneven = last_uneven.max(axis),
                earlier => {
                    return Err(Raised::value(format!(
                        "row {row} has size {size} on axis {axis}, but an earlier one has {earlier}, and ragged_rank is {ragged_rank}"
                    )));
                }
            }
            if size == 0 {
                break;
            }
        }
    }
    // The later axes of an empty array count only if nothing else reaches them.
    for (axis, &size) in nodes.iter().flat_map(|it| (it.depth..).zip(&it.shape)) {
        sizes[axis].get_or_insert(size);
    }
    Ok((sizes, last_uneven))
}

/// Adds empty rows up to row `first`, and then `count` rows of one length. It returns their start.
fn append(splits: &mut Vec<i64>, first: usize, count: usize, length: usize) -> Result<usize> {
    let start = splits[splits.len() - 1];
    let fits = first.saturating_add(count) <= Limits::DEFAULT.output_bytes / size_of::<i64>()
        && start.checked_add((count * length) as i64).is_some();
    if !fits {
        return Err(too_many());
    }
    splits.resize(first + 1, start);
    splits.extend((1..=count).map(|rows| start + (rows * length) as i64));
    Ok(start as usize)
}

/// Broadcast arrays can have any number of rows, at no cost to their owner.
fn too_many() -> Raised {
    Raised::value("the number of rows or of items is past the limit")
}

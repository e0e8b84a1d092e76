//! Flattening and packing nests: leaves inside lists, tuples and dicts.

use std::collections::BTreeMap;

use jagcheck_types::{Error, Limits, Nest, Result};

/// The leaves, depth first, with each dict's keys sorted by code point.
///
/// # Errors
/// If a dict repeats a key, or the nest is deeper than the limit.
///
/// ```
/// use jagcheck_reference::{Limits, Nest, nest};
///
/// let sample = Nest::dict([("b", Nest::Leaf(1)), ("a", Nest::List(vec![Nest::Leaf(2)]))]);
/// assert_eq!(nest::flatten(&sample, &Limits::DEFAULT)?, [2, 1]);
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn flatten<L: Clone>(nest: &Nest<L>, limits: &Limits) -> Result<Vec<L>> {
    let mut leaves = Vec::new();
    let mut pending = vec![(nest, 0)];
    while let Some((part, depth)) = pending.pop() {
        match part {
            Nest::Leaf(leaf) => leaves.push(leaf.clone()),
            _ if depth == limits.nest_depth => return Err(Error::DepthLimit { limit: depth }),
            _ => pending.extend(children(part)?.into_iter().rev().map(|child| (child, depth + 1))),
        }
    }
    Ok(leaves)
}

/// The inverse of [`flatten`]: `structure`, key order included, with its leaves replaced.
///
/// # Errors
/// As [`flatten`], or if the number of leaves differs.
///
/// ```
/// use jagcheck_reference::{Limits, Nest, nest};
///
/// let structure = Nest::dict([("b", Nest::Leaf(())), ("a", Nest::Leaf(()))]);
/// let packed = nest::pack(&structure, vec![1, 2], &Limits::DEFAULT)?;
/// assert_eq!(packed, Nest::dict([("b", Nest::Leaf(2)), ("a", Nest::Leaf(1))]));
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
pub fn pack<S: Clone, L>(structure: &Nest<S>, leaves: Vec<L>, limits: &Limits) -> Result<Nest<L>> {
    let expected = flatten(structure, limits)?.len();
    if leaves.len() != expected {
        return Err(Error::ElementCount { argument: "leaves", expected, actual: leaves.len() });
    }
    fill(structure, &mut leaves.into_iter())
}

fn fill<S, L>(structure: &Nest<S>, leaves: &mut impl Iterator<Item = L>) -> Result<Nest<L>> {
    let filled = children(structure)?.into_iter().map(|child| fill(child, leaves));
    let filled = filled.collect::<Result<Vec<_>>>()?;
    Ok(match structure {
        Nest::Leaf(_) => Nest::Leaf(leaves.next().expect("the leaves were counted")),
        Nest::List(_) => Nest::List(filled),
        Nest::Tuple(_) => Nest::Tuple(filled),
        Nest::Dict(entries) => {
            let mut by_key: BTreeMap<_, _> = sorted(entries)?.into_keys().zip(filled).collect();
            Nest::dict(entries.iter().filter_map(|(key, _)| by_key.remove_entry(key)))
        }
    })
}

/// Structures are the same if they differ at most in their leaves and in the order of keys.
pub(crate) fn check_same_structure<L>(expected: &Nest<L>, actual: &Nest<L>) -> Result<()> {
    if describe(expected)? != describe(actual)? {
        let (expected, actual) = (describe(expected)?, describe(actual)?);
        return Err(Error::StructureMismatch { expected, actual });
    }
    std::iter::zip(children(expected)?, children(actual)?)
        .try_for_each(|(expected, actual)| check_same_structure(expected, actual))
}

/// Everything that matters about the outermost container.
fn describe<L>(nest: &Nest<L>) -> Result<String> {
    Ok(match nest {
        Nest::Leaf(_) => "a tensor".into(),
        Nest::List(items) => format!("a list of {}", items.len()),
        Nest::Tuple(items) => format!("a tuple of {}", items.len()),
        Nest::Dict(entries) => format!("a dict with keys {:?}", sorted(entries)?.keys()),
    })
}

/// What a nest directly holds, in flattening order.
fn children<L>(nest: &Nest<L>) -> Result<Vec<&Nest<L>>> {
    Ok(match nest {
        Nest::Leaf(_) => Vec::new(),
        Nest::List(items) | Nest::Tuple(items) => items.iter().collect(),
        Nest::Dict(entries) => sorted(entries)?.into_values().collect(),
    })
}

/// Rust orders strings by their UTF-8 bytes, which is also code point order.
fn sorted<V>(entries: &[(String, V)]) -> Result<BTreeMap<&String, &V>> {
    let mut sorted = BTreeMap::new();
    for (key, value) in entries {
        if sorted.insert(key, value).is_some() {
            return Err(Error::DuplicateKey { key: key.clone() });
        }
    }
    Ok(sorted)
}

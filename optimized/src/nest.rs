//! Flattening and packing nests: leaves inside lists, tuples and dicts.
//!
//! ```
//! use jagcheck_optimized::{Limits, Nest, nest};
//!
//! let sample = Nest::dict([("b", Nest::Leaf(1)), ("a", Nest::Leaf(2))]);
//! let leaves = nest::flatten(&sample, &Limits::DEFAULT)?;
//! assert_eq!(leaves, [2, 1]);
//! assert_eq!(nest::pack(&sample, leaves, &Limits::DEFAULT)?, sample);
//! # Ok::<(), jagcheck_optimized::Error>(())
//! ```

use std::borrow::Cow;
use std::fmt;

use jagcheck_types::{Error, Limits, Nest, Result};

use crate::shape::Sizes;

/// The leaves, depth first, with each dict's keys sorted by code point.
///
/// # Errors
/// If a dict repeats a key, or the nest is deeper than the limit.
pub fn flatten<L: Clone>(nest: &Nest<L>, limits: &Limits) -> Result<Vec<L>> {
    Ok(Outline::of(nest, limits)?.leaves.into_iter().cloned().collect())
}

/// The inverse of [`flatten`]: `structure`, key order included, with its leaves replaced.
///
/// # Errors
/// As [`flatten`], or if the number of leaves differs.
pub fn pack<S, L>(structure: &Nest<S>, leaves: Vec<L>, limits: &Limits) -> Result<Nest<L>> {
    let (expected, actual) = (Outline::of(structure, limits)?.leaves.len(), leaves.len());
    if expected != actual {
        return Err(Error::ElementCount { argument: "leaves", expected, actual });
    }
    Ok(rebuild(structure, &mut leaves.into_iter()))
}

/// Packs into a structure that has been outlined, with as many leaves as that found.
pub(crate) fn rebuild<S, L>(structure: &Nest<S>, leaves: &mut impl Iterator<Item = L>) -> Nest<L> {
    match structure {
        Nest::Leaf(_) => Nest::Leaf(leaves.next().expect("the leaves were counted")),
        Nest::List(items) => Nest::List(items.iter().map(|it| rebuild(it, leaves)).collect()),
        Nest::Tuple(items) => Nest::Tuple(items.iter().map(|it| rebuild(it, leaves)).collect()),
        Nest::Dict(entries) => {
            let placeholders = entries.iter().map(|(key, _)| (key.clone(), Nest::List(Vec::new())));
            let mut rebuilt: Vec<_> = placeholders.collect();
            for position in key_order(entries) {
                rebuilt[position].1 = rebuild(&entries[position].1, leaves);
            }
            Nest::Dict(rebuilt)
        }
    }
}

/// One step of a depth-first walk. Two nests have the same structure if they have the same marks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Mark<'a> {
    Leaf,
    List(usize),
    Tuple(usize),
    Dict(usize),
    Key(Cow<'a, str>),
}

impl Mark<'_> {
    pub fn to_static(&self) -> Mark<'static> {
        match *self {
            Self::Leaf => Mark::Leaf,
            Self::List(length) => Mark::List(length),
            Self::Tuple(length) => Mark::Tuple(length),
            Self::Dict(length) => Mark::Dict(length),
            Self::Key(ref key) => Mark::Key(key.to_string().into()),
        }
    }
}

impl fmt::Display for Mark<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leaf => write!(f, "a tensor"),
            Self::List(length) => write!(f, "a list of {length}"),
            Self::Tuple(length) => write!(f, "a tuple of {length}"),
            Self::Dict(length) => write!(f, "a dict of {length}"),
            Self::Key(key) => write!(f, "the key {key:?}"),
        }
    }
}

/// A nest taken apart into its structure and its leaves.
pub(crate) struct Outline<'a, L> {
    pub marks: Vec<Mark<'a>>,
    pub leaves: Vec<&'a L>,
}

impl<'a, L> Outline<'a, L> {
    pub fn of(nest: &'a Nest<L>, limits: &Limits) -> Result<Self> {
        let mut outline = Self { marks: Vec::new(), leaves: Vec::new() };
        outline.walk(nest, 0, limits.nest_depth)?;
        Ok(outline)
    }

    fn walk(&mut self, nest: &'a Nest<L>, depth: usize, limit: usize) -> Result<()> {
        match nest {
            Nest::Leaf(leaf) => {
                self.marks.push(Mark::Leaf);
                self.leaves.push(leaf);
            }
            _ if depth >= limit => return Err(Error::DepthLimit { limit }),
            Nest::List(items) | Nest::Tuple(items) => {
                let mark = if matches!(nest, Nest::List(_)) { Mark::List } else { Mark::Tuple };
                self.marks.push(mark(items.len()));
                items.iter().try_for_each(|item| self.walk(item, depth + 1, limit))?;
            }
            Nest::Dict(entries) => {
                self.marks.push(Mark::Dict(entries.len()));
                let mut previous = None;
                for (key, value) in key_order(entries).into_iter().map(|at| &entries[at]) {
                    if previous.replace(key) == Some(key) {
                        return Err(Error::DuplicateKey { key: key.clone() });
                    }
                    self.marks.push(Mark::Key(key.into()));
                    self.walk(value, depth + 1, limit)?;
                }
            }
        }
        Ok(())
    }
}

fn key_order<V>(entries: &[(String, V)]) -> Sizes {
    let mut order: Sizes = (0..entries.len()).collect();
    order.sort_unstable_by_key(|&position| &entries[position].0);
    order
}

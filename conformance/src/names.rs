//! The identity of unknown sizes in answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jagcheck_types::{Dim, Shape};

use crate::Value;

/// The names in a call's arguments. In an answer these mean the same sizes; others are fresh.
pub struct InputNames(BTreeSet<Arc<str>>);

impl InputNames {
    pub fn of(shapes: &[&Shape]) -> Self {
        let dims = shapes.iter().filter_map(|shape| shape.dims()).flatten();
        Self(
            dims.filter_map(
                |dim| if let Dim::Named(name) = dim { Some(name.clone()) } else { None },
            )
            .collect(),
        )
    }

    /// Gives each anonymous unknown a fresh name, which states that it equals no other.
    pub fn name_unknowns(&self, value: Value) -> Value {
        let names = (0..).map(|number| Arc::from(format!("#{number}")));
        name_unknowns(value, &mut names.filter(|name| !self.0.contains(name)))
    }
}

fn name_unknowns(value: Value, fresh: &mut impl Iterator<Item = Arc<str>>) -> Value {
    match value {
        Value::List(items) => {
            Value::List(items.into_iter().map(|it| name_unknowns(it, fresh)).collect())
        }
        Value::Shape(shape) if shape.rank().is_some() => {
            let named = shape.dims().into_iter().flatten().map(|dim| match dim {
                Dim::Unknown => fresh.next().map_or(Dim::Unknown, Dim::Named),
                other => other.clone(),
            });
            Value::Shape(named.collect())
        }
        other => other,
    }
}

/// A one-to-one renaming of fresh names, learned while comparing two answers.
pub struct Renaming {
    inputs: InputNames,
    /// What each expected name was answered with; `None` for an anonymous unknown.
    matched: BTreeMap<Arc<str>, Option<Arc<str>>>,
    taken: BTreeSet<Arc<str>>,
}

impl Renaming {
    pub fn new(inputs: InputNames) -> Self {
        Self { inputs, matched: BTreeMap::new(), taken: BTreeSet::new() }
    }

    pub fn matches(&mut self, expected: &Dim, actual: &Dim) -> bool {
        let (fresh, answer) = match (expected, actual) {
            (Dim::Known(_), _) | (_, Dim::Known(_)) => return expected == actual,
            (Dim::Unknown, _) => return true,
            (Dim::Named(name), _) | (_, Dim::Named(name)) if self.inputs.0.contains(name) => {
                return expected == actual;
            }
            (Dim::Named(fresh), Dim::Named(answer)) => (fresh, Some(answer.clone())),
            (Dim::Named(fresh), Dim::Unknown) => (fresh, None),
        };
        match self.matched.insert(fresh.clone(), answer.clone()) {
            Some(earlier) => earlier.is_some() && earlier == answer,
            None => answer.is_none_or(|answer| self.taken.insert(answer)),
        }
    }
}

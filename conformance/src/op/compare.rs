//! Finding the first difference between two answers. Every comparison is exact, and an unknown size
//! keeps its identity.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::iter::zip;
use std::sync::Arc;

use jagcheck_types::{AnyTensor, Dim, Nest, RaggedVariant, Shape};

use crate::model::answer::Value;
use crate::model::finding::{Finding, Symptom};
use crate::op::render::element_text;
use crate::op::tensors::{self, BitLayout};

/// Requires two answers to be the same, bit for bit.
///
/// # Errors
/// With the first difference.
pub fn compare_exactly(
    expected: impl Into<Value>,
    actual: impl Into<Value>,
) -> Result<(), Finding> {
    Comparison::naming(&[]).values(&expected.into(), &actual.into())
}

pub struct Comparison {
    /// Whether any NaN is as good as another.
    pub any_nan: bool,
    /// Whether the order of a dict's keys matters.
    pub ordered_keys: bool,
    renaming: Renaming,
}

impl Comparison {
    /// An answer must keep the names in these `shapes`, and may choose any others.
    pub fn naming(shapes: &[&Shape]) -> Self {
        Self {
            any_nan: false,
            ordered_keys: false,
            renaming: Renaming::new(InputNames::of(shapes)),
        }
    }

    pub fn values(&mut self, expected: &Value, actual: &Value) -> Result<(), Finding> {
        match (expected, actual) {
            (Value::Shape(expected), Value::Shape(actual)) => self.shapes(expected, actual),
            (Value::Tensor(expected), Value::Tensor(actual)) => self.tensors(expected, actual),
            (Value::Ragged(expected), Value::Ragged(actual)) => self.raggeds(expected, actual),
            (Value::Nest(expected), Value::Nest(actual)) => self.nests(expected, actual),
            (Value::List(expected), Value::List(actual)) => {
                each(expected, actual, |expected, actual| self.values(expected, actual))
            }
            (Value::Bytes(expected), Value::Bytes(actual)) if expected != actual => {
                let common = zip(&expected.0, &actual.0).take_while(|(a, b)| a == b).count();
                Err(Symptom::WrongValue.with(format!("the bytes differ from offset {common}")))
            }
            _ if expected == actual => Ok(()),
            _ => Err(Symptom::WrongValue.with("the answers differ")),
        }
    }

    fn shapes(&mut self, expected: &Shape, actual: &Shape) -> Result<(), Finding> {
        same(Symptom::WrongForm, "the rank", expected.rank(), actual.rank())?;
        let mut pairs = zip(expected.dims().unwrap_or_default(), actual.dims().unwrap_or_default());
        match pairs.position(|(expected, actual)| !self.renaming.matches(expected, actual)) {
            Some(axis) => Err(Symptom::WrongValue.with(format!(
                "axis {axis} has another size, or another identity among the unknowns"
            ))),
            None => Ok(()),
        }
    }

    fn tensors(&self, expected: &AnyTensor, actual: &AnyTensor) -> Result<(), Finding> {
        if expected == actual {
            return Ok(());
        }
        same(Symptom::WrongForm, "the dtype", expected.dtype(), actual.dtype())?;
        same(Symptom::WrongForm, "the shape", expected.shape(), actual.shape())?;
        let format = BitLayout::of(expected.dtype());
        let differs = |(a, b): (&[u8], &[u8])| {
            let both_nan = |(a, b)| a == b || (format.is_nan(a) && format.is_nan(b));
            a != b && !(self.any_nan && zip(format.lanes(a), format.lanes(b)).all(both_nan))
        };
        let mut pairs = zip(tensors::elements(expected), tensors::elements(actual));
        let Some(position) = pairs.position(differs) else { return Ok(()) };
        let index = tensors::unravel(position, expected.shape());
        let [expected, actual] = [expected, actual].map(|it| element_text(it, position));
        Err(Symptom::WrongValue.with(format!("cell {index:?} is {actual}, not {expected}")))
    }

    fn raggeds(&self, expected: &RaggedVariant, actual: &RaggedVariant) -> Result<(), Finding> {
        let [ours, theirs] = [&expected.splits, &actual.splits];
        same(Symptom::WrongForm, "the ragged rank", ours.ragged_rank(), theirs.ragged_rank())?;
        same(Symptom::WrongForm, "the index type", ours.index_type(), theirs.index_type())?;
        if let Some(level) = zip(ours.levels(), theirs.levels()).position(|(a, b)| a != b) {
            return Err(Symptom::WrongValue.with(format!("the splits of level {level} differ")));
        }
        self.tensors(&expected.values, &actual.values)
    }

    fn nests(&self, expected: &Nest<AnyTensor>, actual: &Nest<AnyTensor>) -> Result<(), Finding> {
        match (expected, actual) {
            (Nest::Leaf(expected), Nest::Leaf(actual)) => self.tensors(expected, actual),
            (Nest::List(expected), Nest::List(actual))
            | (Nest::Tuple(expected), Nest::Tuple(actual)) => {
                each(expected, actual, |expected, actual| self.nests(expected, actual))
            }
            (Nest::Dict(expected), Nest::Dict(actual)) => {
                let [expected, actual] = [expected, actual].map(|entries| {
                    let mut entries: Vec<_> = entries.iter().collect();
                    if !self.ordered_keys {
                        entries.sort_by_key(|(key, _)| key);
                    }
                    entries
                });
                each(&expected, &actual, |expected, actual| {
                    same(Symptom::WrongForm, "the key", &expected.0, &actual.0)?;
                    self.nests(&expected.1, &actual.1)
                })
            }
            _ => Err(Symptom::WrongForm.with("it is another kind of container")),
        }
    }
}

fn each<T>(
    expected: &[T],
    actual: &[T],
    mut compare: impl FnMut(&T, &T) -> Result<(), Finding>,
) -> Result<(), Finding> {
    same(Symptom::WrongForm, "the length", expected.len(), actual.len())?;
    zip(expected, actual).enumerate().try_for_each(|(index, (expected, actual))| {
        let within = |inner: Finding| inner.symptom.with(format!("item {index}: {}", inner.detail));
        compare(expected, actual).map_err(within)
    })
}

pub fn same<T: PartialEq + fmt::Debug>(
    symptom: Symptom,
    what: &str,
    expected: T,
    actual: T,
) -> Result<(), Finding> {
    if expected == actual {
        Ok(())
    } else {
        Err(symptom.with(format!("{what} is {actual:?}, not {expected:?}")))
    }
}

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

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// Numbers the unknowns that are not the input's, as they appear. Each anonymous one gets a
    /// number of its own, which states that it equals no other.
    pub fn name_unknowns(&self, value: Value) -> Value {
        let names = (0..).map(|number| Arc::from(format!("#{number}")));
        let mut fresh = names.filter(|name| !self.0.contains(name)).map(Dim::Named);
        let mut fresh = || fresh.next().unwrap_or(Dim::Unknown);
        let mut renamed = BTreeMap::new();
        map_dims(value, &mut |dim| match dim {
            Dim::Unknown => fresh(),
            Dim::Named(name) if !self.0.contains(name) => {
                renamed.entry(name.clone()).or_insert_with(&mut fresh).clone()
            }
            other => other.clone(),
        })
    }
}

fn map_dims(value: Value, change: &mut impl FnMut(&Dim) -> Dim) -> Value {
    match value {
        Value::List(items) => {
            Value::List(items.into_iter().map(|it| map_dims(it, change)).collect())
        }
        Value::Shape(shape) if shape.rank().is_some() => {
            Value::Shape(shape.dims().into_iter().flatten().map(change).collect())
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

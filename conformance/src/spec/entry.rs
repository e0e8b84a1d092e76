//! An [`Op`] without its types, so that ops of any type can be listed and run together.

use std::any::{Any, TypeId};
use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use jagcheck_types::{Error, Limits, Result, Shape};
use serde_json::value::RawValue;

use crate::model::answer::Value;
use crate::model::call::{AnyCall, Call};
use crate::model::capabilities::Capabilities;
use crate::model::classes::Classes;
use crate::model::examination::{Examined, Examinee, Terms};
use crate::model::finding::Finding;
use crate::model::json;
use crate::model::profile::Profile;
use crate::model::ranged::Ranged;
use crate::spec::compare::Comparison;
use crate::spec::generate::source::Source;
use crate::spec::huge::Huge;
use crate::spec::op::Op;
use crate::traps::mutex::lock;

/// An op's line in a registry.
pub struct Entry {
    pub name: &'static str,
    pub profile: Profile,
    pub type_id: TypeId,
    pub op: Box<dyn AnyOp>,
    exhaustive: OnceLock<Vec<Call>>,
}

/// The ways in which an op makes calls.
pub trait AnyOp: Send + Sync {
    fn parse(&self, json: &str) -> serde_json::Result<Call>;
    fn generate(&self, source: &mut Source) -> Call;
    fn list_exhaustive(&self) -> Vec<Call>;
    fn huge(&self) -> Option<Huge<Call>>;
}

impl Entry {
    pub fn new<O: Op>(op: O) -> Self {
        let named = Named::new(op);
        let (name, profile, type_id) = (named.name, named.profile, TypeId::of::<O>());
        Self { name, profile, type_id, op: Box::new(named), exhaustive: OnceLock::new() }
    }

    pub fn exhaustive(&self) -> &[Call] {
        self.exhaustive.get_or_init(|| self.op.list_exhaustive())
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl Call {
    pub(crate) fn new<O: Op>(op: O, input: O::Input) -> Self {
        Named::new(op).call(input)
    }
}

/// An op, with what it says of itself.
struct Named<O> {
    op: O,
    name: &'static str,
    profile: Profile,
}

impl<O: Op> Named<O> {
    fn new(op: O) -> Arc<Self> {
        Arc::new(Self { name: intern(op.name()), profile: op.profile(), op })
    }

    fn call(self: &Arc<Self>, input: O::Input) -> Call {
        Call(Arc::new(Bound { named: self.clone(), input }))
    }
}

/// Reports hold an op's name for good. Each distinct name is leaked once.
fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    let interned = names.get(name).copied().unwrap_or_else(|| String::leak(name.into()));
    names.insert(interned);
    interned
}

impl<O: Op> AnyOp for Arc<Named<O>> {
    fn parse(&self, text: &str) -> serde_json::Result<Call> {
        json::parse_deep(text).map(|input| self.call(input))
    }

    fn generate(&self, source: &mut Source) -> Call {
        source.choose_long_size(self.profile.long_sizes);
        self.call(self.op.generate(source))
    }

    fn list_exhaustive(&self) -> Vec<Call> {
        self.op.exhaustive().into_iter().map(|input| self.call(input)).collect()
    }

    fn huge(&self) -> Option<Huge<Call>> {
        Some(self.op.huge()?.map(|input| self.call(input)))
    }
}

/// An op with one input.
struct Bound<O: Op> {
    named: Arc<Named<O>>,
    input: O::Input,
}

impl<O: Op> fmt::Debug for Bound<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.input.fmt(f)
    }
}

impl<O: Op> AnyCall for Bound<O> {
    fn op(&self) -> &'static str {
        self.named.name
    }

    fn profile(&self) -> &Profile {
        &self.named.profile
    }

    fn input(&self) -> &dyn Any {
        &self.input
    }

    fn to_json(&self) -> Box<RawValue> {
        json::raw(&self.input)
    }

    fn read_answer(&self, text: &str) -> serde_json::Result<Value> {
        json::parse_deep::<O::Answer>(text).map(Into::into)
    }

    fn reference(&self, limits: &Limits) -> Result<Value> {
        self.named.op.reference(&self.input, limits).map(Into::into)
    }

    fn compare(
        &self,
        expected: &Value,
        actual: &Value,
        capabilities: &Capabilities,
    ) -> Result<(), Finding> {
        if expected == actual {
            return Ok(());
        }
        match [expected, actual].map(|value| O::Answer::try_from(value.clone())) {
            [Ok(expected), Ok(actual)] => {
                self.named.op.compare(&self.input, expected, actual, capabilities)
            }
            _ => Comparison::naming(&self.shapes()).values(expected, actual),
        }
    }

    fn simpler(&self) -> Vec<Call> {
        self.named.op.simpler(&self.input).into_iter().map(|input| self.named.call(input)).collect()
    }

    fn classify(&self, classes: &mut Classes) {
        self.named.op.classify(&self.input, classes);
    }

    fn laws(&self, answer: Option<&Value>) -> Result<(), String> {
        let typed = answer.cloned().map(O::Answer::try_from).transpose();
        let typed = typed.map_err(|_| "the answer has the form of this op's")?;
        self.named.op.laws(&self.input, typed.as_ref())
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        self.named.op.is_within(&self.input, capabilities, refusal)
    }

    fn shapes(&self) -> Vec<&Shape> {
        self.named.op.shapes(&self.input)
    }

    fn sketch(&self) -> Option<String> {
        self.named.op.sketch(&self.input)
    }

    fn ranged(&self) -> Option<&dyn Ranged> {
        self.named.op.ranged(&self.input)
    }

    fn lines(&self) -> Option<Vec<(String, String)>> {
        self.named.op.lines(&self.input)
    }

    fn examine(&self, terms: Terms, target: &mut dyn Examinee) -> Examined {
        self.named.op.examine(&self.input, terms, target)
    }

    fn with(&self, input: &dyn Any) -> Call {
        self.named.call(input.downcast_ref::<O::Input>().expect("it is the op's own type").clone())
    }
}

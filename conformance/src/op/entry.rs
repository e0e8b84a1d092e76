//! An [`Op`] without its types, so that ops of any type can be listed and run together.

use std::any::{Any, TypeId};
use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use jagcheck_types::{Error, Limits, Result, Shape};
use serde_json::value::RawValue;

use crate::memory::panics::lock;
use crate::model::answer::Value;
use crate::model::call::{AnyCall, Call};
use crate::model::caller::{AnyCaller, Stop};
use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Setup};
use crate::model::classes::{Classes, Profile};
use crate::model::finding::Finding;
use crate::model::json;
use crate::model::shown::Shown;
use crate::op::compare::Comparison;
use crate::op::generate::source::Source;
use crate::op::huge::Huge;
use crate::op::interface::{Caller, Op};

/// An op's line in a registry.
pub struct Entry {
    pub name: &'static str,
    pub profile: Profile,
    pub type_id: TypeId,
    pub op: Box<dyn AnyOp>,
    /// Makes a case whose answer has more than 2^31 cells.
    pub huge: Option<fn() -> Huge<Call>>,
    exhaustive: OnceLock<Vec<Call>>,
}

/// The ways in which an op makes calls.
pub trait AnyOp: Send + Sync {
    /// A case with these `args`, and nothing else yet.
    fn parse(&self, args: &str) -> serde_json::Result<Case>;
    fn generate(&self, source: &mut Source) -> Call;
    fn list_exhaustive(&self) -> Vec<Call>;
    fn call_with(&self, input: &dyn Any) -> Call;
}

/// The form that an op has in files and for kernels, where that is not the one of its own types.
pub trait Form: Op {
    /// The input, and [what it leaves out](Case::left_out).
    fn read(&self, args: &str) -> serde_json::Result<(Self::Input, Vec<&'static str>)>;
    fn write(&self, input: &Self::Input) -> Box<RawValue>;
    /// The same, without what only the judge needs.
    fn write_request(&self, input: &Self::Input) -> Box<RawValue> {
        self.write(input)
    }
    fn read_answer(&self, json: &str) -> serde_json::Result<Value>;
    fn view(&self, input: &Self::Input) -> Option<TypedView>;
}

/// An input as another type, which [`Call::args`] gives too.
pub type TypedView = Box<dyn Any + Send + Sync>;

/// The methods of a [`Form`], which an op need not have.
struct Conversions<O: Op> {
    read: Read<O>,
    write: fn(&O, &O::Input) -> Box<RawValue>,
    write_request: fn(&O, &O::Input) -> Box<RawValue>,
    read_answer: fn(&O, &str) -> serde_json::Result<Value>,
    view: Option<View<O>>,
}

type View<O> = fn(&O, &<O as Op>::Input) -> Option<TypedView>;
type Read<O> = fn(&O, &str) -> serde_json::Result<(<O as Op>::Input, Vec<&'static str>)>;

impl<O: Op> Conversions<O> {
    const BY_SERDE: Self = Self {
        read: |_, args| Ok((json::parse_deep(args)?, Vec::new())),
        write: |_, input| json::raw(input),
        write_request: |_, input| json::raw(input),
        read_answer: |_, json| json::parse_deep::<O::Answer>(json).map(Into::into),
        view: None,
    };
}

impl Entry {
    pub fn new<O: Op>(op: O) -> Self {
        Self::of(Named::new(op, Conversions::BY_SERDE))
    }

    pub fn with_form<O: Form>(op: O) -> Self {
        let conversions = Conversions {
            read: O::read,
            write: O::write,
            write_request: O::write_request,
            read_answer: O::read_answer,
            view: Some(O::view),
        };
        Self::of(Named::new(op, conversions))
    }

    fn of<O: Op>(named: Arc<Named<O>>) -> Self {
        let (name, profile, type_id) = (named.name, named.profile, TypeId::of::<O>());
        Self {
            name,
            profile,
            type_id,
            op: Box::new(named),
            huge: None,
            exhaustive: OnceLock::new(),
        }
    }

    pub fn with_huge(self, huge: fn() -> Huge<Call>) -> Self {
        Self { huge: Some(huge), ..self }
    }

    pub fn exhaustive(&self) -> &[Call] {
        self.exhaustive.get_or_init(|| self.op.list_exhaustive())
    }

    /// # Panics
    /// If `input` is not of the op's own type.
    pub fn call(&self, input: &dyn Any) -> Call {
        self.op.call_with(input)
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl Call {
    pub(crate) fn new<O: Op>(op: O, input: O::Input) -> Self {
        Named::new(op, Conversions::BY_SERDE).call(input)
    }
}

/// An op, with what it says of itself.
struct Named<O: Op> {
    op: O,
    name: &'static str,
    profile: Profile,
    conversions: Conversions<O>,
}

impl<O: Op> Named<O> {
    fn new(op: O, conversions: Conversions<O>) -> Arc<Self> {
        Arc::new(Self { name: intern(op.name()), profile: op.profile(), op, conversions })
    }

    fn call(self: &Arc<Self>, input: O::Input) -> Call {
        Call(Arc::new(Bound { named: self.clone(), input, view: OnceLock::new() }))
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
    fn parse(&self, args: &str) -> serde_json::Result<Case> {
        let (input, left_out) = (self.conversions.read)(&self.op, args)?;
        Ok(Case { left_out, ..Case::new((), self.call(input), Setup::default()) })
    }

    fn generate(&self, source: &mut Source) -> Call {
        source.choose_long_size(self.profile.long_sizes);
        self.call(self.op.generate(source))
    }

    fn list_exhaustive(&self) -> Vec<Call> {
        self.op.exhaustive().into_iter().map(|input| self.call(input)).collect()
    }

    fn call_with(&self, input: &dyn Any) -> Call {
        self.call(input.downcast_ref::<O::Input>().expect("it is the op's own type").clone())
    }
}

/// An op with one input.
struct Bound<O: Op> {
    named: Arc<Named<O>>,
    input: O::Input,
    view: OnceLock<Option<TypedView>>,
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

    fn input_as(&self, wanted: TypeId) -> Option<&dyn Any> {
        if wanted == TypeId::of::<O::Input>() {
            return Some(&self.input);
        }
        let view = self.named.conversions.view?;
        Some(self.view.get_or_init(|| view(&self.named.op, &self.input)).as_deref()?)
    }

    fn to_json(&self) -> Box<RawValue> {
        (self.named.conversions.write)(&self.named.op, &self.input)
    }

    fn to_request(&self) -> Box<RawValue> {
        (self.named.conversions.write_request)(&self.named.op, &self.input)
    }

    fn read_answer(&self, json: &str) -> serde_json::Result<Value> {
        (self.named.conversions.read_answer)(&self.named.op, json)
    }

    fn is_known_valid(&self) -> bool {
        self.named.op.is_known_valid(&self.input)
    }

    fn judge(&self, caller: &mut dyn AnyCaller) -> Result<(), Stop> {
        self.named.op.judge(&self.input, &mut Caller::new(caller))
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

    fn describe(&self) -> Vec<(String, Shown)> {
        self.named.op.describe(&self.input)
    }

    fn with(&self, input: &dyn Any) -> Call {
        self.named.call_with(input)
    }
}

//! What the harness needs to know about an operation, and a handle that hides which one it is.

use std::any::Any;
use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use jagcheck_types::{Error, Limits, Result, Shape};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::Source;
use crate::huge::Huge;
use crate::jsonl::parse_deep;
use crate::laws::Law;
use crate::{Capabilities, Value};

/// The arguments of one operation. Each is implemented in `ops/` and listed in its registry.
pub(crate) trait Op:
    Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
    const NAME: &'static str;
    const RULES: Rules = Rules::EXACT;
    /// How many sizes of the input [`Source::stretch`] can choose between to make long.
    const STRETCHES: usize = 0;
    /// Whether the generator takes its tensors from a `--data` column when there is one.
    const TAKES_DATA: bool = false;

    type Answer: DeserializeOwned + Into<Value> + TryFrom<Value>;

    fn reference(&self, limits: &Limits) -> Result<Self::Answer>;

    fn optimized(&self, rig: &Rig) -> Result<Self::Answer>;

    /// Draws a valid input, and sometimes gives it one flaw.
    fn generate(source: &mut Source) -> Self;

    /// Every input up to some small size.
    fn exhaustive() -> Vec<Self>;

    /// Inputs that are each one step simpler, boldest step first.
    fn simpler(&self) -> Vec<Self>;

    fn classify(&self, classes: &mut Classes);

    /// What must hold of an answer, or of a refusal, whatever the reference says.
    fn laws(&self, answer: Option<&Self::Answer>) -> Law;

    /// Whether a target with these capabilities takes the tensors and partitions here, and this
    /// input if it is a corner case. `refusal` is the reference's.
    fn is_within(&self, _capabilities: &Capabilities, _refusal: Option<&Error>) -> bool {
        true
    }

    /// The partial shapes among the arguments, whose names an answer has to keep.
    fn shapes(&self) -> Vec<&Shape> {
        Vec::new()
    }

    /// The input as nested lists, where its arguments do not show that.
    fn sketch(&self) -> Option<String> {
        None
    }

    /// An input whose answer has more than 2^31 cells.
    fn huge() -> Option<Huge> {
        None
    }
}

/// Where comparing an operation's answers departs from the usual.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub any_nan: bool,
    pub ordered_keys: bool,
    /// The order of its checks is specified, so the kind of error is too.
    pub ordered_errors: bool,
}

impl Rules {
    pub const EXACT: Self = Self { any_nan: false, ordered_keys: false, ordered_errors: false };
}

/// An operation with its arguments.
///
/// ```
/// use jagcheck::{Case, Limits, ops};
///
/// let line = r#"{"op":"shape_concat","args":{"a":[2],"b":[null]}}"#;
/// let call = Case::parse(line, &Limits::DEFAULT)?.call;
/// assert_eq!(call.args::<ops::ShapeConcat>().unwrap().a.rank(), Some(1));
/// assert!(call.args::<ops::Frame>().is_none());
/// # Ok::<(), jagcheck::HarnessError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Call(pub(crate) Arc<dyn AnyOp>);

impl Call {
    /// The name of the operation.
    pub fn op(&self) -> &'static str {
        self.0.name()
    }

    /// The arguments, if `A` is this operation's type in [`ops`](crate::ops).
    pub fn args<A: Any>(&self) -> Option<&A> {
        let args: &dyn Any = &*self.0;
        args.downcast_ref()
    }

    /// The right answer.
    ///
    /// # Errors
    /// If the right answer is to refuse the input.
    pub fn reference(&self, limits: &Limits) -> Result<Value> {
        self.0.reference(limits)
    }

    /// Judges an answer, or a refusal, by laws that do not depend on the reference's answer.
    ///
    /// # Errors
    /// With the law that it breaks.
    pub fn check_laws(&self, answer: Option<&Value>) -> Result<(), String> {
        self.0.laws(answer)
    }

    pub(crate) fn new(op: impl Op) -> Self {
        Self(Arc::new(op))
    }
}

/// [`Op`], without the types.
pub(crate) trait AnyOp: Any + Debug + Send + Sync {
    fn name(&self) -> &'static str;
    fn rules(&self) -> Rules;
    fn to_json(&self) -> Box<RawValue>;
    fn read_answer(&self, json: &str) -> serde_json::Result<Value>;
    fn reference(&self, limits: &Limits) -> Result<Value>;
    fn optimized(&self, rig: &Rig) -> Result<Value>;
    fn simpler(&self) -> Vec<Call>;
    fn classify(&self, classes: &mut Classes);
    fn laws(&self, answer: Option<&Value>) -> Law;
    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool;
    fn shapes(&self) -> Vec<&Shape>;
    fn sketch(&self) -> Option<String>;
}

impl<O: Op> AnyOp for O {
    fn name(&self) -> &'static str {
        O::NAME
    }

    fn rules(&self) -> Rules {
        O::RULES
    }

    fn to_json(&self) -> Box<RawValue> {
        serde_json::value::to_raw_value(self).expect("arguments have string keys")
    }

    fn read_answer(&self, json: &str) -> serde_json::Result<Value> {
        parse_deep::<O::Answer>(json).map(Into::into)
    }

    fn reference(&self, limits: &Limits) -> Result<Value> {
        Op::reference(self, limits).map(Into::into)
    }

    fn optimized(&self, rig: &Rig) -> Result<Value> {
        Op::optimized(self, rig).map(Into::into)
    }

    fn simpler(&self) -> Vec<Call> {
        Op::simpler(self).into_iter().map(Call::new).collect()
    }

    fn classify(&self, classes: &mut Classes) {
        Op::classify(self, classes);
    }

    fn laws(&self, answer: Option<&Value>) -> Law {
        let typed = answer.cloned().map(O::Answer::try_from).transpose();
        Op::laws(self, typed.map_err(|_| "the answer has the form of this op's")?.as_ref())
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        Op::is_within(self, capabilities, refusal)
    }

    fn shapes(&self) -> Vec<&Shape> {
        Op::shapes(self)
    }

    fn sketch(&self) -> Option<String> {
        Op::sketch(self)
    }
}

/// An operation's line in the registry.
pub(crate) struct Entry {
    pub name: &'static str,
    pub system: &'static str,
    pub stretches: usize,
    pub takes_data: bool,
    pub parse: fn(&str) -> serde_json::Result<Call>,
    pub generate: fn(&mut Source) -> Call,
    pub huge: fn() -> Option<Huge>,
    list_exhaustive: fn() -> Vec<Call>,
    exhaustive: OnceLock<Vec<Call>>,
}

impl Entry {
    pub const fn of<O: Op>(system: &'static str) -> Self {
        Self {
            name: O::NAME,
            system,
            stretches: O::STRETCHES,
            takes_data: O::TAKES_DATA,
            parse: |json| parse_deep::<O>(json).map(Call::new),
            generate: |source| Call::new(O::generate(source)),
            huge: O::huge,
            list_exhaustive: || O::exhaustive().into_iter().map(Call::new).collect(),
            exhaustive: OnceLock::new(),
        }
    }

    pub fn exhaustive(&self) -> &[Call] {
        self.exhaustive.get_or_init(self.list_exhaustive)
    }
}

//! An operation with its arguments, whichever operation it is.

use std::any::{Any, TypeId};
use std::fmt::Debug;
use std::sync::Arc;

use jagcheck_types::{Error, Limits, Result, Shape};
use serde_json::value::RawValue;

use crate::model::answer::Value;
use crate::model::caller::{AnyCaller, Stop};
use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::model::finding::Finding;
use crate::model::shown::Shown;

/// An operation with its arguments.
///
/// ```
/// use jagcheck::{Limits, Registry, ops};
///
/// let line = r#"{"op":"shape_concat","args":{"a":[2],"b":[null]}}"#;
/// let call = Registry::default().parse_case(line, &Limits::DEFAULT)?.call;
/// assert_eq!(call.args::<ops::ShapeConcat>().unwrap().a.rank(), Some(1));
/// assert!(call.args::<ops::Frame>().is_none());
/// # Ok::<(), jagcheck::HarnessError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Call(pub(crate) Arc<dyn AnyCall>);

impl Call {
    /// The name of the operation.
    pub fn op(&self) -> &'static str {
        self.0.op()
    }

    /// The arguments, if `A` is this operation's [input](crate::Op::Input). Those of the built-in
    /// operations are in [`ops`](crate::ops).
    pub fn args<A: Any>(&self) -> Option<&A> {
        self.0.input_as(TypeId::of::<A>())?.downcast_ref()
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
}

/// The methods of [`Op`](crate::Op) on one input, without the types.
pub(crate) trait AnyCall: Debug + Send + Sync {
    fn op(&self) -> &'static str;
    fn profile(&self) -> &Profile;
    fn input(&self) -> &dyn Any;
    /// The input if it has this type, or else any other form in which kernels get it.
    fn input_as(&self, wanted: TypeId) -> Option<&dyn Any>;
    fn to_json(&self) -> Box<RawValue>;
    /// The arguments as a program gets them.
    fn to_request(&self) -> Box<RawValue>;
    fn read_answer(&self, json: &str) -> serde_json::Result<Value>;
    fn reference(&self, limits: &Limits) -> Result<Value>;
    fn is_known_valid(&self) -> bool;
    fn judge(&self, caller: &mut dyn AnyCaller) -> Result<(), Stop>;
    fn compare(
        &self,
        expected: &Value,
        actual: &Value,
        capabilities: &Capabilities,
    ) -> Result<(), Finding>;
    fn simpler(&self) -> Vec<Call>;
    fn classify(&self, classes: &mut Classes);
    fn laws(&self, answer: Option<&Value>) -> Result<(), String>;
    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool;
    fn shapes(&self) -> Vec<&Shape>;
    fn describe(&self) -> Vec<(String, Shown)>;
    /// The same op, with another input of its type.
    fn with(&self, input: &dyn Any) -> Call;
}

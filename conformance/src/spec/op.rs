//! What the harness needs to know about an operation.

use std::fmt::Debug;

use jagcheck_types::{Error, Limits, Result, Shape};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::answer::Value;
use crate::model::capabilities::Capabilities;
use crate::model::classes::Classes;
use crate::model::examination::{Examined, Examinee, Stop, Terms};
use crate::model::finding::Finding;
use crate::model::profile::Profile;
use crate::model::ranged::Ranged;
use crate::spec::arguments;
use crate::spec::compare::Comparison;
use crate::spec::generate::source::Source;
use crate::spec::huge::Huge;

/// An operation: how to draw its inputs, what its right answers are, and how to shrink a failure.
///
/// It needs a name, a generator, a reference and simpler inputs; the rest has defaults. The
/// built-in ops implement it too. An op is a value, so its name and its parameters can be chosen
/// at run time. [`Kernel`](crate::Kernel) checks a function against it, and [`kit`](crate::kit) has
/// an example.
pub trait Op: Send + Sync + 'static {
    /// The arguments. Their JSON is the `args` of a saved case and of the protocol.
    type Input: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static;

    /// The result: one of the kinds of [`Value`], such as an [`AnyTensor`](crate::AnyTensor), or a
    /// `Vec` of them.
    type Answer: DeserializeOwned + Into<Value> + TryFrom<Value>;

    /// What cases, flags and reports call it: lowercase letters, digits and `_`, from a letter.
    fn name(&self) -> &str;

    /// Draws an input. All its choices must come from `source`, so that a seed repeats.
    fn generate(&self, source: &mut Source) -> Self::Input;

    /// The right answer. It must not panic, whatever [`Self::simpler`] has made of an input.
    ///
    /// # Errors
    /// If the input is invalid, so that a kernel must refuse it too.
    fn reference(&self, input: &Self::Input, limits: &Limits) -> Result<Self::Answer>;

    /// Inputs that are each one step simpler, boldest step first.
    ///
    /// They need not be valid: a valid input is never shrunk to one that the reference refuses.
    fn simpler(&self, input: &Self::Input) -> Vec<Self::Input>;

    /// Judges an answer that is not the reference's own. By default, every bit must be the same.
    ///
    /// Write it if the right answer is a range, or one of many.
    ///
    /// # Errors
    /// With the first thing that is wrong.
    #[expect(unused_variables, reason = "the name documents the method")]
    fn compare(
        &self,
        input: &Self::Input,
        expected: Self::Answer,
        actual: Self::Answer,
        capabilities: &Capabilities,
    ) -> Result<(), Finding> {
        Comparison::naming(&self.shapes(input)).values(&expected.into(), &actual.into())
    }

    /// Checks what must hold of the reference's answer, or of its refusal, which is `None`.
    ///
    /// # Errors
    /// With the law that is broken.
    #[expect(unused_variables, reason = "the names document the method")]
    fn laws(&self, input: &Self::Input, answer: Option<&Self::Answer>) -> Result<(), String> {
        Ok(())
    }

    /// Inputs that every run tries, such as all of them up to a small size.
    fn exhaustive(&self) -> Vec<Self::Input> {
        Vec::new()
    }

    /// Sorts an input into classes. By default they are those of the tensors in its JSON.
    fn classify(&self, input: &Self::Input, classes: &mut Classes) {
        arguments::classify(input, classes);
    }

    /// Whether a target with these capabilities takes the input. By default it must take each
    /// tensor in its JSON. `refusal` is the reference's.
    #[expect(unused_variables, reason = "the name documents the method")]
    fn is_within(
        &self,
        input: &Self::Input,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        arguments::are_within(input, capabilities)
    }

    /// Its long sizes and its own classes.
    fn profile(&self) -> Profile {
        Profile::default()
    }

    /// The partial shapes among the arguments, whose names an answer has to keep.
    #[doc(hidden)]
    fn shapes<'a>(&self, _: &'a Self::Input) -> Vec<&'a Shape> {
        Vec::new()
    }

    /// The input as nested lists, where its arguments do not show that.
    #[doc(hidden)]
    fn sketch(&self, _: &Self::Input) -> Option<String> {
        None
    }

    /// The input, if each cell of its answer is judged against a range.
    #[doc(hidden)]
    fn ranged<'a>(&self, _: &'a Self::Input) -> Option<&'a dyn Ranged> {
        None
    }

    /// The arguments as a report shows them, in place of their JSON.
    #[doc(hidden)]
    fn lines(&self, _: &Self::Input) -> Option<Vec<(String, String)>> {
        None
    }

    /// Judges a target on one input, if the profile says that it does.
    #[doc(hidden)]
    fn examine(&self, _: &Self::Input, _: Terms, _: &mut dyn Examinee) -> Examined {
        Err(Stop::NoAnswer)
    }

    /// An input whose answer has more than 2^31 cells.
    #[doc(hidden)]
    fn huge(&self) -> Option<Huge<Self::Input>> {
        None
    }
}

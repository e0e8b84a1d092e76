//! What the harness needs to know about an operation.

use std::fmt::{self, Debug};
use std::marker::PhantomData;

use jagcheck_types::{Error, Limits, Result, Shape};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::answer::Value;
use crate::model::caller::{AnyCaller, Stop, TrapSet};
use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::model::finding::{Finding, Symptom};
use crate::model::shown::Shown;
use crate::op::classify;
use crate::op::compare::Comparison;
use crate::op::generate::source::Source;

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

    /// Judges a kernel on a valid input, and may call it any number of times to do so. By default,
    /// its answer is [compared](Self::compare) with the reference's.
    ///
    /// Write it if one answer shows too little, as where a kernel must agree with itself.
    /// [`Caller`] has an example.
    ///
    /// # Errors
    /// With the first thing that is wrong, or as the caller gave it.
    #[expect(unused_variables, reason = "the name documents the method")]
    fn judge(&self, input: &Self::Input, caller: &mut Caller<Self>) -> Result<(), Stop> {
        caller.compare_with_reference()
    }

    /// Whether the input is valid for certain, so that the reference need not be asked that.
    ///
    /// Write it if [`Self::judge`] can do without the reference, and that is costly or has no answer.
    #[expect(unused_variables, reason = "the name documents the method")]
    fn is_known_valid(&self, input: &Self::Input) -> bool {
        false
    }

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
        classify::classify(input, classes);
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
        classify::are_within(input, capabilities)
    }

    /// Its long sizes and its own classes.
    fn profile(&self) -> Profile {
        Profile::default()
    }

    /// The arguments by name, as a report shows them. By default they are the fields of its JSON.
    ///
    /// A stray access is put down to the one among these that the kernel was lent.
    fn describe(&self, input: &Self::Input) -> Vec<(String, Shown)> {
        Shown::fields(input)
    }

    /// For an op that infers shapes, those among its arguments, whose names an answer must keep.
    #[expect(unused_variables, reason = "the name documents the method")]
    fn shapes<'a>(&self, input: &'a Self::Input) -> Vec<&'a Shape> {
        Vec::new()
    }
}

/// Calls a kernel for [`Op::judge`], inside the traps.
///
/// This judge needs no right answer. It only asks that the kernel undoes itself:
///
/// ```
/// use jagcheck::kit::{Caller, Source, Stop, Structure, compare_exactly};
/// use jagcheck::{AnyTensor, DType, Kernel, Limits, Op, Result};
///
/// struct Involution;
///
/// impl Op for Involution {
///     type Input = AnyTensor;
///     type Answer = AnyTensor;
///
///     fn judge(&self, input: &AnyTensor, caller: &mut Caller<Self>) -> Result<(), Stop> {
///         let once = caller.call(input)?;
///         Ok(compare_exactly(input.clone(), caller.call(&once)?)?)
///     }
/// #   fn name(&self) -> &str { "involution" }
/// #   fn generate(&self, source: &mut Source) -> AnyTensor { source.tensor(DType::Int32, &[3]) }
/// #   fn reference(&self, input: &AnyTensor, _: &Limits) -> Result<AnyTensor> { Ok(input.clone()) }
/// #   fn simpler(&self, input: &AnyTensor) -> Vec<AnyTensor> { input.simpler() }
///     // …
/// }
///
/// jagcheck::test(&mut Kernel::new("reverse", Involution, |input, _| {
///     Ok(input.view::<i32>()?.data().iter().rev().copied().collect::<Vec<_>>().into())
/// }));
/// ```
pub struct Caller<'a, O: ?Sized> {
    pub(crate) untyped: &'a mut dyn AnyCaller,
    op: PhantomData<fn(&O)>,
}

impl<'a, O: Op + ?Sized> Caller<'a, O> {
    pub(crate) fn new(untyped: &'a mut dyn AnyCaller) -> Self {
        Self { untyped, op: PhantomData }
    }

    /// The kernel's answer to a valid input: that of the case, or any other.
    ///
    /// # Errors
    /// If it springs a trap, breaks down, refuses or declines. That decides the case, whatever the
    /// judge goes on to say.
    pub fn call(&mut self, input: &O::Input) -> Result<O::Answer, Stop> {
        let answer = self.untyped.call(input, TrapSet::Usual)?.try_into();
        answer.map_err(|_| Symptom::WrongForm.with("the answer is of another kind").into())
    }

    /// Calls the kernel on the case, and compares its answer with the reference's.
    ///
    /// # Errors
    /// With the first difference, or as [`Self::call`].
    pub fn compare_with_reference(&mut self) -> Result<(), Stop> {
        self.untyped.compare_with_reference()
    }

    /// What the kernel takes, and is held to.
    pub fn capabilities(&self) -> &Capabilities {
        self.untyped.capabilities()
    }
}

impl<O: ?Sized> Debug for Caller<'_, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller").finish_non_exhaustive()
    }
}

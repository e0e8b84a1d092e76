//! What the built-in structural ops share.

use std::marker::PhantomData;

use jagcheck_types::{AnyTensor, Element, Error, Limits, Result, Side, TensorView};

use crate::op::interface::Op;

/// The built-in [`Op`] whose input is `A`.
pub struct BuiltIn<A>(PhantomData<fn() -> A>);

pub fn built_in<A>() -> BuiltIn<A> {
    BuiltIn(PhantomData)
}

/// Lets laws and faulty kernels ask the reference about arguments that they have made.
pub trait AskReference: Sized {
    type Answer;

    fn reference(&self, limits: &Limits) -> Result<Self::Answer>;
}

impl<A> AskReference for A
where
    BuiltIn<A>: Op<Input = A>,
{
    type Answer = <BuiltIn<A> as Op>::Answer;

    fn reference(&self, limits: &Limits) -> Result<Self::Answer> {
        built_in().reference(self, limits)
    }
}

/// Reads a count that JSON can give as negative.
pub fn count(argument: &'static str, value: i64) -> Result<usize> {
    let negative = Error::OutOfRange { argument, value, requirement: "at least 0" };
    usize::try_from(value).or(Err(negative))
}

/// A case leaves out the sides that are the default.
pub fn is_right(side: &Side) -> bool {
    *side == Side::Right
}

/// Borrows an argument that must have the dtype of another.
pub fn view_as<'a, T: Element>(argument: &str, tensor: &'a AnyTensor) -> Result<TensorView<'a, T>> {
    tensor.view().map_err(|_| Error::DTypeMismatch {
        argument: argument.into(),
        expected: T::DTYPE,
        actual: tensor.dtype(),
    })
}

/// Pushes a copy of `$op` for each of `$values`, with those fields replaced.
macro_rules! vary {
    ($list:ident, $op:ident, $field:ident in $values:expr) => {
        $list.extend($values.into_iter().map(|$field| {
            let mut varied = $op.clone();
            varied.$field = $field;
            varied
        }))
    };
    ($list:ident, $op:ident, ($($field:ident),+) in $values:expr) => {
        $list.extend($values.into_iter().map(|($($field),+)| {
            let mut varied = $op.clone();
            $(varied.$field = $field;)+
            varied
        }))
    };
    ($list:ident, $op:ident, [$($field:ident),+] in $values:expr) => {
        $list.extend($values.into_iter().filter_map(|values: Vec<_>| {
            let [$($field),+] = values.try_into().ok()?;
            let mut varied = $op.clone();
            $(varied.$field = $field;)+
            Some(varied)
        }))
    };
}

pub(crate) use vary;

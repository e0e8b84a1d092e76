//! The short ways to check kernels in Rust: one function for one op, or one method for each.

use std::fmt;
use std::sync::Arc;

use jagcheck_types::{AnyTensor, Error, Nest, RaggedVariant, Shape};

use crate::memory::slices::Memory;
use crate::model::answer::{Answer, Bytes, Info, Value};
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::op::entry::Entry;
use crate::op::interface::Op;
use crate::ops;
use crate::targets::target::{Runtime, Target};

/// A function as a target for one [`Op`]. It brings the op along, so a run needs no registry.
///
/// [`kit`](crate::kit) has an example.
#[non_exhaustive]
pub struct Kernel<'a> {
    /// The inputs that it gets: by default, all that the op draws.
    pub capabilities: Capabilities,
    name: String,
    op: Arc<Entry>,
    function: Box<Function<'a>>,
}

type Function<'a> = dyn FnMut(&Case, &Memory) -> Answer + 'a;

impl<'a> Kernel<'a> {
    /// Reports call it `name`. Buffers that `function` takes from the [`Memory`] have traps around
    /// them.
    pub fn new<O: Op>(
        name: &str,
        op: O,
        mut function: impl FnMut(&O::Input, &Memory) -> Result<O::Answer, Refusal> + 'a,
    ) -> Self {
        let function = Box::new(move |case: &Case, memory: &Memory| match case.call.args() {
            Some(input) => Refusal::or_answer(function(input, memory)),
            None => Answer::Unimplemented,
        });
        let capabilities = Capabilities { ops: vec![op.name().into()], ..Capabilities::default() };
        Self { capabilities, name: name.into(), op: Entry::new(op).into(), function }
    }
}

impl Target for Kernel<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn answer(&mut self, case: &Case, memory: &Memory) -> Answer {
        (self.function)(case, memory)
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn runtime(&mut self) -> Runtime<'_> {
        Runtime { own_ops: vec![self.op.clone()], ..Runtime::default() }
    }
}

impl fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} for {:?}", self.name, self.op)
    }
}

/// Why an [`Implementation`] or a [`Kernel`](crate::Kernel) gives no result. An [`Error`] converts into it.
#[derive(Clone, Debug)]
pub struct Refusal(Box<Answer>);

impl Refusal {
    /// The input is invalid.
    pub fn invalid(message: impl ToString) -> Self {
        Self(Box::new(Answer::Error { kind: None, message: message.to_string() }))
    }

    /// The input is outside what the kernel covers, in a way that [`Capabilities`] cannot say.
    pub fn unsupported(reason: impl ToString) -> Self {
        Self(Box::new(Answer::Unsupported(reason.to_string())))
    }

    pub(crate) fn or_answer(result: Result<impl Into<Value>, Self>) -> Answer {
        result.map_or_else(|refusal| *refusal.0, |value| Answer::Ok(value.into()))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(Box::new(Err::<bool, _>(error).into()))
    }
}

macro_rules! implementation {
    ($($system:ident::$method:ident($args:ident) -> $result:ty;)*) => {
        /// Kernels to check. Write the methods for the ops that you have; the rest are not run.
        ///
        /// Buffers taken from the [`Memory`] have traps around them. The
        /// [crate's first example](crate) is a whole implementation.
        #[expect(unused_variables, reason = "the names document the methods")]
        #[expect(clippy::missing_errors_doc, reason = "each refuses what its op calls invalid")]
        pub trait Implementation {
            /// What reports call it; by default the name of the type.
            fn name(&self) -> &str {
                std::any::type_name::<Self>()
            }

            /// Narrows the inputs that it gets, from all that its ops are specified for.
            fn narrow(&self, capabilities: &mut Capabilities) {}

            $(
                #[doc = concat!("See [`ops::", stringify!($args), "`].")]
                fn $method(&mut self, args: &ops::$args, memory: &Memory) -> Result<$result, Refusal> {
                    Err(Refusal(Box::new(Answer::Unimplemented)))
                }
            )*
        }

        fn dispatch(kernels: &mut impl Implementation, case: &Case, memory: &Memory) -> Answer {
            $(if let Some(args) = case.call.args() {
                return Refusal::or_answer(kernels.$method(args, memory));
            })*
            Answer::Unimplemented
        }
    };
}

ops::with_every_op!(implementation);

impl<I: Implementation> Target for I {
    fn name(&self) -> &str {
        Implementation::name(self)
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities { vouches_for_ops: true, ..Capabilities::default() };
        self.narrow(&mut capabilities);
        capabilities
    }

    fn answer(&mut self, case: &Case, memory: &Memory) -> Answer {
        dispatch(self, case, memory)
    }
}

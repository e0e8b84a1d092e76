//! The short way to check Rust kernels: one method for each op that they have.

use jagcheck_types::{AnyTensor, Error, Nest, RaggedVariant, Shape};

use crate::model::answer::{Answer, Bytes, Info, Value};
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::ops;
use crate::targets::target::Target;
use crate::traps::memory::Memory;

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

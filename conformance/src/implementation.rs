//! The short way to check Rust kernels: one method for each op that they have.

use jagcheck_types::{AnyTensor, Error, Nest, RaggedVariant, Shape};

use crate::{Answer, Bytes, Capabilities, Case, Check, Info, Memory, Target, ops};

/// Why a method of an [`Implementation`] gives no result. An [`Error`] converts into it.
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
                let result = kernels.$method(args, memory);
                return result.map_or_else(|refusal| *refusal.0, |it| Answer::Ok(it.into()));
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
        let mut capabilities = Capabilities::default();
        self.narrow(&mut capabilities);
        capabilities
    }

    fn answer(&mut self, case: &Case, memory: &Memory) -> Answer {
        dispatch(self, case, memory)
    }
}

/// The whole of a test: runs the default [`Check`] on `target`, and prints the report.
///
/// # Panics
/// With the report, if a case fails or none runs.
#[track_caller]
pub fn test(target: &mut dyn Target) {
    match Check::default().run(&mut [target]) {
        Ok(report) => {
            report.assert_conformed();
            print!("{report}");
        }
        Err(error) => panic!("{error}"),
    }
}

//! Why a kernel cannot be read, or a launch did not end well.

/// With [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Only [`Error::Fault`] says anything about the kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The text is not Triton's IR, or the arguments do not fit it.
    #[error("the IR is malformed: {0}")]
    Malformed(String),
    /// The kernel may be right, but has something that is not simulated.
    #[error("the simulator cannot run {0}")]
    Unsupported(String),
    /// The kernel is at fault. The first line says how, and the others say where.
    #[error("{1}")]
    Fault(Fault, String),
    /// The host asked to stop.
    #[error("the launch was interrupted")]
    Interrupted,
}

/// What a kernel can be found to do wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It touches memory outside the storage that its pointer came from, or off an element's start.
    StrayAccess,
    /// Two programs, or two lanes of one, touch a cell in no set order.
    Race,
    /// An assumption, an assertion or a hint does not hold.
    FalsePromise,
    /// It uses the result of a division by 0, or of a shift past the width.
    UndefinedValue,
    /// Narrow arithmetic overflows on its way to an address.
    WrappedOffset,
    /// CUDA would refuse its grid.
    RefusedLaunch,
    /// It does not end.
    Hang,
}

pub fn malformed(reason: impl Into<String>) -> Error {
    Error::Malformed(reason.into())
}

impl Fault {
    pub(crate) fn with(self, message: impl Into<String>) -> Error {
        Error::Fault(self, message.into())
    }
}

impl Error {
    /// Adds a line to its message, right after the first. So the last to be added is the most direct.
    pub(crate) fn with_line(mut self, line: &str) -> Self {
        if let Self::Malformed(text) | Self::Unsupported(text) | Self::Fault(_, text) = &mut self {
            text.insert_str(text.find('\n').unwrap_or(text.len()), &format!("\n  {line}"));
        }
        self
    }
}

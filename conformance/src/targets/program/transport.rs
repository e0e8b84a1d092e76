//! How lines get to a program and back. It is a child process, unless a [`Launcher`] starts it.

use std::process::ExitStatus;
use std::time::Duration;
use std::{fmt, io};

/// Takes what a program writes to standard error.
pub type OnStderr = Box<dyn Fn(&[u8]) + Send + Sync>;

/// One life of a program.
pub trait Transport: fmt::Debug + Send {
    /// Sends `request` and gives the next line, of at most `limit` bytes. The hello needs no request.
    ///
    /// # Errors
    /// If no line comes. Only [`Self::kill`] is called after that.
    fn ask(
        &mut self,
        request: Option<String>,
        timeout: Option<Duration>,
        limit: usize,
    ) -> Result<Vec<u8>, Silence>;

    /// Ends its input, and gives its status if it exits within `wait`.
    fn close(&mut self, wait: Duration) -> Option<ExitStatus>;

    /// Ends it at once. All that it wrote has then reached [`OnStderr`].
    fn kill(self: Box<Self>);
}

/// Starts a program in place of the shell. Python's adapters fork the test's process with one.
pub trait Launcher: fmt::Debug + Send + Sync {
    /// Starts it with these variables added to its environment.
    ///
    /// # Errors
    /// If it cannot be started.
    fn launch(
        &self,
        variables: &[(&str, String)],
        on_stderr: OnStderr,
    ) -> io::Result<Box<dyn Transport>>;

    /// Whether the user has stopped the run. Each transport then gives [`Silence::Cancelled`].
    fn is_interrupted(&self) -> bool;
}

/// Why no line came.
#[derive(Debug)]
pub enum Silence {
    /// Its output is closed. With no status, it is still running.
    Ended(Option<ExitStatus>),
    /// It took longer than this.
    Overdue(Duration),
    /// The line is past this many bytes.
    Endless(usize),
    /// The transport gave up, for a reason that is no fault of the program.
    Cancelled(String),
}

impl fmt::Display for Silence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended(Some(status)) => write!(f, "it ended with {status}"),
            Self::Ended(None) => f.write_str("it closed its standard output"),
            Self::Overdue(timeout) => write!(f, "no answer within {timeout:.1?}"),
            Self::Endless(limit) => write!(f, "its line had not ended after {limit} bytes"),
            Self::Cancelled(reason) => f.write_str(reason),
        }
    }
}

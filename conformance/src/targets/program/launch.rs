//! How a program is started, and how lines get to it and back. It is a child process, unless a
//! [`Launcher`] starts it.

use std::ffi::OsString;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::model::case::Placement;
use crate::model::escape::Secrets;
use crate::op::registry::Registry;

/// How to start a program.
#[derive(Debug)]
pub struct Launch {
    pub command_line: Vec<OsString>,
    /// With one, the command line is not run.
    pub launcher: Option<Arc<dyn Launcher>>,
    /// The flag that names this target to `jagcheck`, and its value as reports may show it.
    pub flag: [OsString; 2],
    pub secrets: Secrets,
    pub start_timeout: Duration,
    /// Whether what it writes to standard error also goes to ours.
    pub shows_stderr: bool,
    /// Whether it lends its buffers as [`Traps`] say.
    pub lays_traps: bool,
    /// Variables to add to its environment.
    pub environment: Vec<(&'static str, String)>,
    /// The ops that it may say it has.
    pub registry: Registry,
}

impl Launch {
    pub fn of_command(command: &str, start_timeout: Duration, registry: Registry) -> Self {
        let (shown, secrets) = Secrets::take_from(command);
        Self {
            command_line: ["sh", "-c", command].map(Into::into).into(),
            launcher: None,
            flag: ["--command".into(), shown.into()],
            secrets,
            start_timeout,
            shows_stderr: false,
            lays_traps: false,
            environment: Vec::new(),
            registry,
        }
    }
}

/// How the worker that holds a library is to lend the buffers of one case.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Traps {
    pub placement: Placement,
    pub poison: u8,
}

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

/// Any line may be this long. An answer may also be [`TEXT_PER_BYTE`] times its case and result.
pub const FREE_LINE_BYTES: usize = 1 << 20;
/// Several times what the longest spelling of any element needs.
pub const TEXT_PER_BYTE: usize = 64;

/// The start of a line that a program printed.
pub fn excerpt(line: &[u8]) -> String {
    const SHOWN: usize = 120;
    let ellipsis = if line.len() > SHOWN { "…" } else { "" };
    format!("{}{ellipsis}", String::from_utf8_lossy(&line[..line.len().min(SHOWN)]).trim_end())
}

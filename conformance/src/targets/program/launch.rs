//! How a program is started.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::case::Placement;
use crate::model::secrets::Secrets;
use crate::spec::registry::Registry;
use crate::targets::program::transport::Launcher;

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

//! What every command gets, and what it gives back.

use std::error::Error;
use std::ffi::OsString;
use std::sync::Arc;

use jagcheck_types::Limits;

use crate::op::registry::Registry;
use crate::report::summary::Verdict;
use crate::targets::program::launch::Launcher;

pub type Status<T = Verdict> = Result<T, Box<dyn Error + Send + Sync>>;

pub struct Context {
    /// A way to run this program again, as the worker for a library.
    pub executable: OsString,
    /// What a printed command calls this program.
    pub command: OsString,
    pub registry: Registry,
    pub limits: Limits,
    /// Starts the target of `--command`, if the run is inside a test's process.
    pub launcher: Option<Arc<dyn Launcher>>,
}

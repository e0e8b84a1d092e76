//! What every command gets, and what it gives back.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use jagcheck_types::Limits;

use crate::report::summary::Verdict;
use crate::spec::registry::Registry;
use crate::targets::program::transport::Launcher;
use crate::traps::mutex::lock;

pub type Status = Result<Verdict, Box<dyn Error + Send + Sync>>;

pub struct Context {
    /// A way to run this program again, as the worker for a library.
    pub executable: OsString,
    /// What a printed command calls this program.
    pub command: OsString,
    pub registry: Registry,
    pub limits: Limits,
    /// Starts the target of `--command`, if the run is a guest in a test's process.
    pub launcher: Option<Arc<dyn Launcher>>,
    pub console: Console,
}

/// Where a run prints.
#[derive(Clone)]
pub enum Console {
    Standard,
    Captured(Arc<Mutex<String>>),
}

impl Console {
    pub fn print(&self, text: &str) -> io::Result<()> {
        match self {
            Self::Standard => io::stdout().write_all(text.as_bytes())?,
            Self::Captured(all) => lock(all).push_str(text),
        }
        Ok(())
    }

    /// If nobody reads it, the run still has files to write.
    pub fn announce(&self, line: &str) {
        let _ = self.print(&format!("{line}\n"));
    }

    pub fn warn(&self, line: &str) {
        match self {
            Self::Standard => eprintln!("{line}"),
            Self::Captured(_) => self.announce(line),
        }
    }
}

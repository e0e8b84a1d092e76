//! What gets checked.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::answer::Answer;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::finding::Finding;
use crate::spec::entry::Entry;
use crate::traps::memory::Memory;

/// Anything that answers cases. For kernels in Rust, [`Implementation`](crate::Implementation) is
/// the shorter way to be one.
pub trait Target {
    /// What reports call it.
    fn name(&self) -> &str;

    /// Runs `case.call`. Buffers taken from `memory` have traps around them.
    fn answer(&mut self, case: &Case, memory: &Memory) -> Answer;

    /// The cases that it is to get.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// The flags that name it to `jagcheck replay`, if any do.
    #[doc(hidden)]
    fn flags(&self) -> Vec<OsString> {
        Vec::new()
    }

    /// The user's ops that it was made with, which a run adds to its own.
    #[doc(hidden)]
    fn known_ops(&self) -> &[Arc<Entry>] {
        &[]
    }

    /// Its process, if it has one of its own.
    #[doc(hidden)]
    fn isolated(&mut self) -> Option<&mut dyn Isolated> {
        None
    }

    /// Whether its caller wants the run to end at once.
    #[doc(hidden)]
    fn is_halted(&self) -> bool {
        false
    }

    /// The reference cannot be compared with itself, so it is judged by laws instead.
    #[doc(hidden)]
    fn is_reference(&self) -> bool {
        false
    }
}

/// A target in a process of its own. It keeps its own time and survives its own crashes.
pub trait Isolated {
    /// Sets the terms of the next answers.
    fn expect(&mut self, terms: Terms);

    /// Whether it lends its buffers with the harness's traps around them.
    fn lays_traps(&self) -> bool;

    /// Whether the next case would be the first that its process sees.
    fn is_fresh(&self) -> bool;

    /// Kills the process, unless it is fresh. The next case starts another.
    fn refresh(&mut self);

    /// Closes the process's input, and waits this long for it to end.
    fn finish(&mut self, wait: Duration) -> Exit;

    fn timing(&self) -> Timing;

    /// Why it could not be started again, if it could not.
    fn loss(&self) -> Option<&str>;

    /// What looks like a mistake in the way that it describes itself.
    fn warnings(&self) -> Vec<String>;

    /// What its processes that have ended wrote to standard error.
    fn take_stderr(&mut self) -> String;
}

/// What to wait for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// A later answer is a hang.
    pub timeout: Option<Duration>,
    /// No wait goes past this. A case that it cuts short is not judged.
    pub deadline: Option<Instant>,
    /// The size of the right answer.
    pub answer_bytes: usize,
}

/// How long a target has taken over things so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub slowest_answer: Duration,
    pub quickest_start: Duration,
    /// All restarts, and all waits that ended in a breakdown.
    pub lost: Duration,
}

/// How a process ended once its input was closed.
#[derive(Debug)]
pub enum Exit {
    Clean,
    Bad(Finding),
    /// It was still running.
    Killed,
}

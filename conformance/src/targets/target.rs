//! What gets checked.

use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::memory::slices::Memory;
use crate::model::answer::Answer;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::model::finding::Finding;
use crate::op::entry::Entry;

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

    /// Where it runs: by default, in this process. A target that wraps another should pass this on.
    fn runtime(&mut self) -> Runtime<'_> {
        Runtime::default()
    }
}

/// What a run must know of where a [`Target`] runs, such as the process of a
/// [`Program`](crate::Program).
#[derive(Default)]
pub struct Runtime<'a> {
    pub(crate) process: Option<&'a mut dyn Isolated>,
    /// The user's ops that it was made with, which a run adds to its own.
    pub(crate) own_ops: Vec<Arc<Entry>>,
    pub(crate) replay: Replay,
    /// The reference cannot be compared with itself, so it is judged by laws instead.
    pub(crate) is_reference: bool,
    /// Its caller wants the run to end at once.
    pub(crate) is_halted: bool,
}

/// How its author runs a failure again.
#[derive(Clone, Default)]
pub enum Replay {
    /// With a test in Rust.
    #[default]
    Test,
    /// With `jagcheck replay`, and these flags to name the target.
    Command(Arc<[OsString]>),
    /// With a script in the kernel's own language.
    Script,
}

impl fmt::Debug for Runtime<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").finish_non_exhaustive()
    }
}

/// A target in a process of its own. It keeps its own time and survives its own crashes.
pub trait Isolated {
    /// Sets the terms of the next answers.
    fn expect(&mut self, terms: AnswerLimits);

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
pub struct AnswerLimits {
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

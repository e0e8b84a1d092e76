//! What the harness needs from the other language.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use jagcheck_types::AnyTensor;
use serde::{Deserialize, Serialize};

use crate::embed::simulation::Observation;
use crate::memory::allocator::GuardedAllocator;
use crate::memory::buffer::Buffer;
use crate::model::finding::Finding;
use crate::rowwise::acceptance::Acceptance;

/// JSON, in which each tensor has the number of its buffer.
#[derive(Debug)]
pub struct Payload {
    /// The text.
    pub json: String,
    /// The buffers.
    pub buffers: Vec<Buffer>,
}

/// What came of one call.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// The results, and then the gradients.
    Results(Vec<AnyTensor>),
    /// It raised an error. The first line says which, and the rest where.
    Refused(String),
    /// It does not cover this input.
    Declined(String),
    /// It went wrong in this way.
    Failed(Finding),
    /// The test is at fault, and not the kernel.
    Misuse(String),
    /// It asked to end the process, with this status.
    Exit(i32),
    /// It has left the device unable to serve this process again.
    DeviceLost(String),
    /// It computed in bfloat16 where that goes wrong through no fault of its own, for this reason.
    Bfloat16(String),
    /// No answer of this kernel can be judged here, for this reason.
    NoVerdict(String),
}

/// The kernel and the reference, and the process that they are in.
pub trait Host: Send + Sync {
    /// Calls the kernel, which takes any new memory from `allocator`.
    fn call(
        &self,
        launch: Payload,
        allocator: Arc<Mutex<GuardedAllocator>>,
    ) -> (Reply, Observation);

    /// Calls the reference for one row. The op's options and sizes are JSON, and so is the rounding. It
    /// gives `None` if that asks for shaken steps, and it has none to shake.
    ///
    /// # Errors
    /// With what it did instead, as the end of a sentence.
    fn reference(
        &self,
        row: &[AnyTensor],
        plain_values: &str,
        rounding: &str,
    ) -> Result<Option<Vec<AnyTensor>>, String>;

    /// Calls the op's `accepts` on one row's arguments and results.
    fn accepts(&self, row: &[AnyTensor], plain_values: &str) -> Acceptance;

    /// Starts a worker, in which [`Harness::serve`](crate::embed::Harness::serve) gets each request.
    ///
    /// # Errors
    /// With the reason why it cannot.
    fn start_worker(&self) -> Result<(), String>;

    /// The worker's answer.
    ///
    /// # Errors
    /// If it crashed, or took longer than `wait`. It has then been stopped.
    fn ask_worker(&self, request: &str, wait: Option<Duration>) -> Result<String, Finding>;

    /// Ends the worker.
    fn stop_worker(&self);

    /// The text of a script that shows a failure.
    ///
    /// # Errors
    /// With the reason why it cannot.
    fn script(&self, reproducer: Payload) -> Result<String, String>;

    /// Shows text at once, past any capture. It must work while another thread has crashed.
    fn tell(&self, text: &str);

    /// Whether a part of a run still needs the case of this number. Another may have failed before it.
    fn needs(&self, number: u64) -> bool;

    /// Whether a debugger is attached. It is asked from another thread, while the kernel runs.
    fn is_debugged(&self) -> bool;

    /// Whether the run is to end at once, as after an interrupt.
    fn is_halted(&self) -> bool;
}

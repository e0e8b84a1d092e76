//! A kernel in another language, and one call of it inside the traps.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::embed::binding::Binding;
use crate::embed::coverage::Asked;
use crate::embed::host::{Host, Reply};
use crate::embed::launch::{Packer, Update};
use crate::embed::simulation::{Observation, Question};
use crate::engine::judge::SECOND_POISON;
use crate::memory::allocator::{Fence, GuardedAllocator};
use crate::memory::panics::lock;
use crate::model::capabilities::Capabilities;
use crate::model::finding::{Finding, Symptom};
use crate::rowwise::batch::Batch;
use crate::rowwise::op::RowOp;

#[derive(Clone)]
pub struct BoundKernel {
    pub name: String,
    pub op: RowOp,
    pub binding: Binding,
    pub capabilities: Capabilities,
    pub asked: Asked,
    pub is_on_device: bool,
    pub host: Arc<dyn Host>,
}

/// One call to make.
#[derive(Serialize, Deserialize)]
pub struct CallRequest<'a> {
    pub batch: Cow<'a, Batch>,
    pub is_guard_before: bool,
    pub poison: u8,
    pub question: Option<Question>,
}

#[derive(Serialize, Deserialize)]
pub struct CallResponse {
    pub reply: Reply,
    pub observation: Observation,
    pub has_lacked_guards: bool,
}

impl CallResponse {
    pub fn declined(reason: String) -> Self {
        let (observation, has_lacked_guards) = Default::default();
        Self { reply: Reply::Declined(reason), observation, has_lacked_guards }
    }
}

/// The gap of a pool in which the cost of a far one shows, in cells.
const TRIAL_GAP: usize = 1 << 22;
/// What a kernel may allocate for a gap of that size. For a far one it is then 200 MB.
const TRIAL_BYTES: usize = 1 << 18;

/// What a call has cost.
#[derive(Default)]
struct Usage {
    is_gap_touched: bool,
    requested_bytes: usize,
}

impl BoundKernel {
    /// Calls it here, inside the traps.
    pub fn call(&self, order: &CallRequest) -> CallResponse {
        if order.batch.is_far() && !self.is_on_device && self.works_on_whole_pools(order) {
            let reason = "it reads or copies a whole pool, and one with far pages has gigabytes";
            return CallResponse::declined(reason.into());
        }
        self.call_once(order).0
    }

    /// Whether its cost grows with the gap before far pages. Two calls with small gaps show that.
    fn works_on_whole_pools(&self, order: &CallRequest) -> bool {
        let [near, further] = [0, TRIAL_GAP].map(|gap| {
            let mut batch = Batch::clone(&order.batch);
            let gaps = batch.pools.iter_mut().map(|pool| &mut pool.arrangement.gap);
            gaps.for_each(|own| *own = gap.min(*own));
            let (batch, question) = (Cow::Owned(batch), Some(Question::Usage));
            self.call_once(&CallRequest { batch, question, ..*order }).1
        });
        further.is_gap_touched || further.requested_bytes > near.requested_bytes + TRIAL_BYTES
    }

    fn call_once(&self, order: &CallRequest) -> (CallResponse, Usage) {
        let fence = match (self.is_on_device, order.is_guard_before) {
            (true, _) => Fence::Canaries,
            (false, true) => Fence::GuardBefore,
            (false, false) => Fence::GuardAfter,
        };
        let mut allocator = GuardedAllocator::new(fence, order.poison);
        let mut packer = Packer::new(&mut allocator);
        let launch = packer.launch(&self.op, &self.binding, &order.batch);
        let Some(mut launch) = launch else {
            let response = CallResponse::declined("there was no memory for its tensors".into());
            return (response, Usage::default());
        };
        launch["question"] = json!(order.question);
        // Bits that are said to repeat must do so in another order, as on a GPU.
        if self.capabilities.repeatable && order.poison == SECOND_POISON {
            launch["schedule"] = json!(order.batch.schedule.reordered());
        }
        let (updates, launch) = (std::mem::take(&mut packer.updates), packer.seal(&launch));
        let allocator = Arc::new(Mutex::new(allocator));
        let (mut reply, observation) = self.host.call(launch, allocator.clone());
        let new_values: Vec<_> = updates.into_iter().map(Update::take).collect();
        if let Reply::Results(results) = &mut reply {
            let new_value = |name| Some(new_values.iter().find(|(own, _)| own == name)?.1.clone());
            let at = self.op.signature.returned().len().min(results.len());
            results.splice(at..at, self.op.signature.updated().filter_map(new_value));
        }
        let mut allocator = lock(&allocator);
        let (is_gap_touched, requested_bytes) =
            (allocator.is_gap_touched(), allocator.requested_bytes());
        let reply = match (reply, allocator.settle(), &observation.site) {
            // The simulator's finding says more than a trap can.
            (reply @ Reply::Failed(_), ..) if observation.is_simulated => reply,
            // A grid over all the pages can be more than the simulator runs.
            (Reply::NoVerdict(reason), ..) if order.batch.is_far() => Reply::Declined(reason),
            (reply @ Reply::DeviceLost(_), ..) | (reply, None, _) => reply,
            (_, Some(trap), Some(site)) if trap.symptom == Symptom::InputChanged => {
                Reply::Failed(Finding { detail: format!("{}\n  in {site}", trap.detail), ..trap })
            }
            (_, Some(trap), _) => Reply::Failed(trap),
        };
        let response =
            CallResponse { reply, observation, has_lacked_guards: allocator.has_lacked_guards() };
        (response, Usage { is_gap_touched, requested_bytes })
    }
}

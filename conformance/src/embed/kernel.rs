//! A kernel in another language, and one call of it inside the traps.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::embed::binding::Binding;
use crate::embed::coverage::Asked;
use crate::embed::host::{Host, Reply};
use crate::embed::launch::Packer;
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

impl BoundKernel {
    /// Calls it here, inside the traps.
    pub fn call(&self, order: &CallRequest) -> CallResponse {
        let fence = match (self.is_on_device, order.is_guard_before) {
            (true, _) => Fence::Canaries,
            (false, true) => Fence::GuardBefore,
            (false, false) => Fence::GuardAfter,
        };
        let mut allocator = GuardedAllocator::new(fence, order.poison);
        let mut packer = Packer::new(&mut allocator);
        let launch = packer.launch(&self.op, &self.binding, &order.batch);
        let Some(mut launch) = launch else {
            return CallResponse::declined("there was no memory for its tensors".into());
        };
        launch["question"] = json!(order.question);
        // Bits that are said to repeat must do so in another order, as on a GPU.
        if self.capabilities.repeatable && order.poison == SECOND_POISON {
            launch["schedule"] = json!(order.batch.schedule.reordered());
        }
        let launch = packer.seal(&launch);
        let allocator = Arc::new(Mutex::new(allocator));
        let (reply, observation) = self.host.call(launch, allocator.clone());
        let mut allocator = lock(&allocator);
        let reply = match (reply, allocator.settle(), &observation.site) {
            // The simulator's finding says more than a trap can.
            (reply @ Reply::Failed(_), ..) if observation.is_simulated => reply,
            (reply @ Reply::DeviceLost(_), ..) | (reply, None, _) => reply,
            (_, Some(trap), Some(site)) if trap.symptom == Symptom::InputChanged => {
                Reply::Failed(Finding { detail: format!("{}\n  in {site}", trap.detail), ..trap })
            }
            (_, Some(trap), _) => Reply::Failed(trap),
        };
        CallResponse { reply, observation, has_lacked_guards: allocator.has_lacked_guards() }
    }
}

//! A kernel in another language, and one call of it inside the traps.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::embed::binding::Binding;
use crate::embed::coverage::Asked;
use crate::embed::host::{Host, Reply};
use crate::embed::launch::Packer;
use crate::memory::allocator::{Fence, GuardedAllocator};
use crate::memory::panics::lock;
use crate::model::capabilities::Capabilities;
use crate::model::finding::Finding;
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
}

#[derive(Serialize, Deserialize)]
pub struct CallResponse {
    pub reply: Reply,
    pub has_lacked_guards: bool,
}

impl CallResponse {
    pub fn declined(reason: String) -> Self {
        Self { reply: Reply::Declined(reason), has_lacked_guards: false }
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
        let Some(launch) = launch.map(|it| packer.seal(&it)) else {
            return CallResponse::declined("there was no memory for its tensors".into());
        };
        let allocator = Arc::new(Mutex::new(allocator));
        let (reply, site) = self.host.call(launch, allocator.clone());
        let mut allocator = lock(&allocator);
        let reply = match (reply, allocator.settle()) {
            (reply @ Reply::DeviceLost(_), _) | (reply, None) => reply,
            (_, Some(trap)) => {
                let site = site.map(|it| format!(", in {it}")).unwrap_or_default();
                Reply::Trapped(Finding { detail: trap.detail + &site, ..trap })
            }
        };
        CallResponse { reply, has_lacked_guards: allocator.has_lacked_guards() }
    }
}

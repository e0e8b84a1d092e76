//! Handing out the cases of a run to its jobs, and letting failures in by the order of their cases.
//!
//! What becomes of a failure depends on those before it. So with this order a run finds the same
//! whatever the number of jobs.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex};

use crate::traps::mutex::lock;

#[derive(Default)]
pub struct Turns {
    queue: Mutex<Queue>,
    has_moved: Condvar,
}

#[derive(Default)]
struct Queue {
    next: u64,
    held: BTreeSet<u64>,
    /// Waking nobody would still cost each case a system call.
    waiting: usize,
}

/// A place in the order, which is held until this is dropped.
pub struct Turn {
    turns: Arc<Turns>,
    pub number: u64,
}

impl Turns {
    pub fn take(self: &Arc<Self>) -> Turn {
        let mut queue = lock(&self.queue);
        let number = queue.next;
        queue.next += 1;
        queue.held.insert(number);
        Turn { turns: self.clone(), number }
    }
}

impl Turn {
    pub fn wait_for_earlier_ones(&self) {
        let mut queue = lock(&self.turns.queue);
        queue.waiting += 1;
        let is_behind = |queue: &mut Queue| queue.held.first() != Some(&self.number);
        let queue = self.turns.has_moved.wait_while(queue, is_behind);
        queue.unwrap_or_else(|poisoned| poisoned.into_inner()).waiting -= 1;
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut queue = lock(&self.turns.queue);
        queue.held.remove(&self.number);
        if queue.waiting > 0 {
            self.turns.has_moved.notify_all();
        }
    }
}

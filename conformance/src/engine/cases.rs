//! The cases of a run, and the queue that hands them to its jobs.
//!
//! What becomes of a failure depends on those before it. So a job that meets one waits for all earlier
//! cases, and a run finds the same whatever the number of jobs.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Condvar, Mutex};

use crate::engine::config::Check;
use crate::engine::plan::Plan;
use crate::memory::panics::lock;
use crate::model::case::Case;
use crate::op::entry::Entry;
use crate::op::truth::Truth;

pub enum CaseList<'a> {
    /// Ops take turns, so that a run that is out of time has tried each.
    Generated {
        check: &'a Check,
        plans: Vec<Plan<'a>>,
    },
    Stored {
        check: &'a Check,
        cases: &'a [Case],
        items: Vec<CaseRef>,
    },
}

/// A case that has not been drawn yet.
#[derive(Clone, Copy)]
pub struct CaseRef {
    pub op: &'static str,
    /// What finds the case again. It is the same in a shard as in the whole run.
    pub position: u64,
    /// Its number among the cases of its op in the whole run.
    pub number: u64,
    /// How many cases of its op this part of the run has had, with this one.
    pub count: u64,
}

impl<'a> CaseList<'a> {
    /// Those of `cases` whose op is among `entries`.
    pub fn of_stored(check: &'a Check, cases: &'a [Case], entries: &[Arc<Entry>]) -> Self {
        let mut counts: HashMap<_, _> = entries.iter().map(|entry| (entry.name, 0)).collect();
        let items = cases.iter().zip(0..).filter_map(|(case, position)| {
            let (op, count) = (case.call.op(), counts.get_mut(case.call.op())?);
            *count += 1;
            Some(CaseRef { op, position, number: *count - 1, count: *count })
        });
        Self::Stored { check, cases, items: items.collect() }
    }

    /// `None` past the end.
    pub fn item(&self, turn: u64) -> Option<CaseRef> {
        match self {
            Self::Stored { items, .. } => items.get(usize::try_from(turn).ok()?).copied(),
            Self::Generated { check, plans } => {
                let ops = plans.len() as u64;
                let (round, op) = (turn.checked_div(ops)?, turn % ops);
                let number =
                    Some(check.shard.number(round)).filter(|&it| it < check.cases_per_op())?;
                let position = number.checked_mul(ops)?.checked_add(op)?;
                Some(CaseRef {
                    op: plans[op as usize].entry.name,
                    position,
                    number,
                    count: round + 1,
                })
            }
        }
    }

    /// The share of the cases that come before `item`.
    pub fn share_before(&self, item: CaseRef) -> f64 {
        match self {
            Self::Generated { check, .. } => item.number as f64 / check.cases_per_op() as f64,
            Self::Stored { cases, .. } => item.position as f64 / cases.len() as f64,
        }
    }

    /// Cases that failed in earlier runs go first, but have the last positions, so as to move no other.
    pub fn saved(&self) -> impl Iterator<Item = CaseRef> {
        let (Self::Generated { check, .. } | Self::Stored { check, .. }) = self;
        let cases = check.saved_cases.iter().zip((0..=u64::MAX).rev());
        cases.map(|(case, position)| CaseRef { op: case.call.op(), position, number: 0, count: 1 })
    }

    pub fn case(&self, position: u64) -> (Case, Truth) {
        let (case, check) = match self {
            Self::Stored { check, cases, .. } => (&cases[position as usize], check),
            Self::Generated { check, plans } => {
                let Some(case) = check.saved_cases.get((u64::MAX - position) as usize) else {
                    let ops = plans.len() as u64;
                    return plans[(position % ops) as usize].case(position / ops);
                };
                (case, check)
            }
        };
        (case.clone(), Truth::of(case, &check.limits))
    }
}

#[derive(Default)]
pub struct CaseQueue {
    state: Mutex<QueueState>,
    has_moved: Condvar,
}

#[derive(Default)]
struct QueueState {
    next: u64,
    held: BTreeSet<u64>,
    /// Waking nobody would still cost each case a system call.
    waiting: usize,
}

/// A place in the order, which is held until this is dropped.
pub struct Ticket {
    queue: Arc<CaseQueue>,
    pub number: u64,
}

impl CaseQueue {
    pub fn take(self: &Arc<Self>) -> Ticket {
        let mut state = lock(&self.state);
        let number = state.next;
        state.next += 1;
        state.held.insert(number);
        Ticket { queue: self.clone(), number }
    }
}

impl Ticket {
    pub fn wait_for_earlier_ones(&self) {
        let mut state = lock(&self.queue.state);
        state.waiting += 1;
        let is_behind = |state: &mut QueueState| state.held.first() != Some(&self.number);
        let state = self.queue.has_moved.wait_while(state, is_behind);
        state.unwrap_or_else(|poisoned| poisoned.into_inner()).waiting -= 1;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut state = lock(&self.queue.state);
        state.held.remove(&self.number);
        if state.waiting > 0 {
            self.queue.has_moved.notify_all();
        }
    }
}

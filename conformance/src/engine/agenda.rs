//! The cases of a run, in order.

use std::collections::HashMap;
use std::sync::Arc;

use crate::engine::plan::Plan;
use crate::engine::settings::Check;
use crate::model::case::Case;
use crate::spec::entry::Entry;
use crate::spec::truth::Truth;

pub enum Agenda<'a> {
    /// Ops take turns, so that a run that is out of time has tried each.
    Generated {
        check: &'a Check,
        plans: Vec<Plan<'a>>,
    },
    Stored {
        check: &'a Check,
        cases: &'a [Case],
        items: Vec<Item>,
    },
}

/// A case that has not been drawn yet.
#[derive(Clone, Copy)]
pub struct Item {
    pub op: &'static str,
    /// What finds the case again. It is the same in a shard as in the whole run.
    pub position: u64,
    /// Its number among the cases of its op in the whole run.
    pub number: u64,
    /// How many cases of its op this part of the run has had, with this one.
    pub count: u64,
}

impl<'a> Agenda<'a> {
    /// Those of `cases` whose op is among `entries`.
    pub fn of_stored(check: &'a Check, cases: &'a [Case], entries: &[Arc<Entry>]) -> Self {
        let mut counts: HashMap<_, _> = entries.iter().map(|entry| (entry.name, 0)).collect();
        let items = cases.iter().zip(0..).filter_map(|(case, position)| {
            let (op, count) = (case.call.op(), counts.get_mut(case.call.op())?);
            *count += 1;
            Some(Item { op, position, number: *count - 1, count: *count })
        });
        Self::Stored { check, cases, items: items.collect() }
    }

    /// `None` past the end.
    pub fn item(&self, turn: u64) -> Option<Item> {
        match self {
            Self::Stored { items, .. } => items.get(usize::try_from(turn).ok()?).copied(),
            Self::Generated { check, plans } => {
                let ops = plans.len() as u64;
                let (round, op) = (turn.checked_div(ops)?, turn % ops);
                let number =
                    Some(check.shard.number(round)).filter(|&it| it < check.cases_per_op())?;
                let position = number.checked_mul(ops)?.checked_add(op)?;
                Some(Item { op: plans[op as usize].entry.name, position, number, count: round + 1 })
            }
        }
    }

    /// The share of the cases that come before `item`.
    pub fn share_before(&self, item: Item) -> f64 {
        match self {
            Self::Generated { check, .. } => item.number as f64 / check.cases_per_op() as f64,
            Self::Stored { cases, .. } => item.position as f64 / cases.len() as f64,
        }
    }

    /// Cases that failed in earlier runs go first, but have the last positions, so as to move no other.
    pub fn saved(&self) -> impl Iterator<Item = Item> {
        let (Self::Generated { check, .. } | Self::Stored { check, .. }) = self;
        let cases = check.embedding.iter().flat_map(|it| &it.saved).zip((0..=u64::MAX).rev());
        cases.map(|(case, position)| Item { op: case.call.op(), position, number: 0, count: 1 })
    }

    pub fn case(&self, position: u64) -> (Case, Truth) {
        let (case, check) = match self {
            Self::Stored { check, cases, .. } => (&cases[position as usize], check),
            Self::Generated { check, plans } => {
                let saved = check.embedding.as_ref().map_or(&[][..], |it| &it.saved);
                let Some(case) = saved.get((u64::MAX - position) as usize) else {
                    let ops = plans.len() as u64;
                    return plans[(position % ops) as usize].case(position / ops);
                };
                (case, check)
            }
        };
        (case.clone(), Truth::of(case, &check.limits))
    }
}

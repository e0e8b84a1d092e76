//! What a run was meant to judge. Falling short of most of it keeps the run from passing.
//!
//! It is data, so that the parts of a run can be held to it together.

use std::iter::zip;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dues {
    /// The ops were asked for by name.
    pub is_named: bool,
    /// Each op that a target has was to get a generated case.
    pub has_turns: bool,
    pub min_judged: f64,
    pub ops: Vec<OpDue>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpDue {
    pub op: String,
    /// A target has it.
    pub is_had: bool,
    pub targets: Vec<Due>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Due {
    /// Those of which the target must answer a share, if it says that it has the op.
    pub cases: u64,
    pub is_claimed: bool,
}

/// How many cases of an op were judged on any target, and on each.
pub struct Judged {
    pub on_any: u64,
    pub on_each: Vec<u64>,
}

/// A sentence for each way in which a run fell short.
#[derive(Default)]
pub struct Gaps {
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

impl Dues {
    /// Adds those of another part of the same run.
    pub fn add(&mut self, other: &Self) {
        self.has_turns |= other.has_turns;
        for (op, other) in zip(&mut self.ops, &other.ops) {
            op.is_had |= other.is_had;
            for (due, other) in zip(&mut op.targets, &other.targets) {
                due.cases = due.cases.saturating_add(other.cases);
                due.is_claimed |= other.is_claimed;
            }
        }
    }

    /// `judged` gives `None` for an op that had no case.
    pub fn gaps(&self, targets: &[String], judged: impl Fn(&str) -> Option<Judged>) -> Gaps {
        let Self { is_named, has_turns, min_judged, .. } = *self;
        let (Gaps { mut errors, mut warnings }, mut unreached) = (Gaps::default(), Vec::new());
        for OpDue { op, is_had, targets: dues } in &self.ops {
            let errors_before = errors.len();
            match judged(op) {
                _ if is_named && !is_had => {
                    errors.push(format!("{op} was asked for, but no target has it."))
                }
                None if *is_had && has_turns => unreached.push(&**op),
                // In a replay, the names only choose among the stored cases.
                None if is_named => {
                    warnings.push(format!("{op} was asked for, but it had no case"))
                }
                None => {}
                Some(Judged { on_any, on_each }) => {
                    for (target, (judged, due)) in zip(targets, zip(on_each, dues)) {
                        if due.is_claimed && (judged as f64 / due.cases as f64) < min_judged {
                            errors.push(format!(
                                "Only {judged} of {} cases of {op} were judged on {target}, and --min-judged is {min_judged}.",
                                due.cases
                            ));
                        }
                    }
                    if is_named && on_any == 0 && errors.len() == errors_before {
                        errors.push(format!("{op} was asked for, but no case of it was judged."));
                    }
                }
            }
        }
        if !unreached.is_empty() {
            errors.push(format!("The run ended before the turn of {}.", unreached.join(", ")));
        }
        Gaps { errors, warnings }
    }
}

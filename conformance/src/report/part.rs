//! What a run was meant to judge, and what it did. It is data, so that the parts of a run add up and
//! are held to it together.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use serde::{Deserialize, Serialize};
use serde_with::{As, DisplayFromStr};

use crate::model::shard::Shard;
use crate::report::lines::Lines;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    #[serde(with = "As::<DisplayFromStr>")]
    pub shard: Shard,
    /// All that decides the cases and their verdicts, by name. The parts of one run have the same.
    pub settings: BTreeMap<String, String>,
    /// `None` if the run was cut short.
    pub required: Option<RequiredCoverage>,
    /// What was judged, in a test in another language.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    pub cases: u64,
    /// The sum, over those cases, of the share of each one's cells that were judged and right.
    pub evidence: f64,
    /// What came of the cases that had each goal.
    pub goals: BTreeMap<String, Attempts>,
    /// The goals that were still to be judged when time ran out.
    pub unfinished: BTreeSet<String>,
    /// The most that each size has been, where it was judged.
    pub reach: BTreeMap<String, usize>,
    /// Each configuration of an autotuner that was met, and whether it got a case.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub configurations: BTreeMap<String, bool>,
    /// Those of the kernels that ran in the simulator.
    #[serde(default, skip_serializing_if = "Lines::is_empty")]
    pub lines: Lines,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Attempts {
    pub judged: u64,
    /// Cases that were declined, or that failed and were excused.
    pub refused: u64,
    /// Cases that passed, but in which any answer would have.
    pub blank: u64,
}

impl Coverage {
    pub fn add(&mut self, other: Self) {
        self.cases = self.cases.saturating_add(other.cases);
        self.evidence += other.evidence;
        for (goal, Attempts { judged, refused, blank }) in other.goals {
            let own = self.goals.entry(goal).or_default();
            own.judged = own.judged.saturating_add(judged);
            own.refused = own.refused.saturating_add(refused);
            own.blank = own.blank.saturating_add(blank);
        }
        self.unfinished.extend(other.unfinished);
        for (name, was_tried) in other.configurations {
            *self.configurations.entry(name).or_default() |= was_tried;
        }
        self.lines.add(&other.lines);
        other.reach.iter().for_each(|(name, &size)| self.note_size(name, size));
    }

    pub fn note_size(&mut self, name: &str, size: usize) {
        match self.reach.get_mut(name) {
            Some(most) => *most = size.max(*most),
            None => _ = self.reach.insert(name.into(), size),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequiredCoverage {
    /// The ops were asked for by name.
    pub is_named: bool,
    /// Each op that a target has was to get a generated case.
    pub has_turns: bool,
    pub min_judged: f64,
    pub ops: Vec<OpRequirement>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpRequirement {
    pub op: String,
    /// A target has it.
    pub is_had: bool,
    pub targets: Vec<Requirement>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Requirement {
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
pub struct Shortfalls {
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

impl RequiredCoverage {
    /// Adds those of another part of the same run.
    pub fn add(&mut self, other: &Self) {
        self.has_turns |= other.has_turns;
        for (op, other) in zip(&mut self.ops, &other.ops) {
            op.is_had |= other.is_had;
            for (requirement, other) in zip(&mut op.targets, &other.targets) {
                requirement.cases = requirement.cases.saturating_add(other.cases);
                requirement.is_claimed |= other.is_claimed;
            }
        }
    }

    /// `judged` gives `None` for an op that had no case.
    pub fn gaps(&self, targets: &[String], judged: impl Fn(&str) -> Option<Judged>) -> Shortfalls {
        let Self { is_named, has_turns, min_judged, .. } = *self;
        let (Shortfalls { mut errors, mut warnings }, mut unreached) =
            (Shortfalls::default(), Vec::new());
        for OpRequirement { op, is_had, targets: requirements } in &self.ops {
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
                    for (target, (judged, requirement)) in zip(targets, zip(on_each, requirements))
                    {
                        if requirement.is_claimed
                            && (judged as f64 / requirement.cases as f64) < min_judged
                        {
                            errors.push(format!(
                                "Only {judged} of {} cases of {op} were judged on {target}, and --min-judged is {min_judged}.",
                                requirement.cases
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
        Shortfalls { errors, warnings }
    }
}

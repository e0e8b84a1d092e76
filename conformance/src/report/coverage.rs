//! What a test in another language has judged. It is data, so that the parts of a run add up.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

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
        other.reach.iter().for_each(|(name, &size)| self.note_size(name, size));
    }

    pub fn note_size(&mut self, name: &str, size: usize) {
        match self.reach.get_mut(name) {
            Some(most) => *most = size.max(*most),
            None => _ = self.reach.insert(name.into(), size),
        }
    }
}

//! Keeping a program's known crashes and hangs from taking up the whole run.

use std::time::Duration;

use crate::Symptom;
use crate::classes::Classes;

/// Once one setback has cost this much in waits and restarts, cases like it are skipped.
const BUDGET: Duration = Duration::from_secs(30);

/// The inputs on which one target has broken down, and the time that each kind has cost.
#[derive(Default)]
pub struct Setbacks(Vec<Setback>);

struct Setback {
    op: &'static str,
    /// It covers the inputs that are in all of these.
    classes: Vec<String>,
    is_hang: bool,
    cost: Duration,
    skipped: u64,
}

impl Setback {
    fn covers(&self, op: &str, classes: &Classes) -> bool {
        self.op == op && classes.has_all(&self.classes)
    }
}

impl Setbacks {
    /// Remembers a failure on inputs in these classes, if it was a breakdown.
    pub fn note(&mut self, op: &'static str, classes: Vec<String>, symptom: Symptom) {
        let is_hang = symptom == Symptom::Timeout;
        let is_known = |it: &Setback| (it.op, &it.classes, it.is_hang) == (op, &classes, is_hang);
        if symptom.is_breakdown() && !self.0.iter().any(is_known) {
            self.0.push(Setback { op, classes, is_hang, cost: Duration::ZERO, skipped: 0 });
        }
    }

    /// Counts the time of a breakdown against the setback that it is like.
    pub fn charge(&mut self, op: &str, classes: &Classes, cost: Duration) {
        self.0
            .iter_mut()
            .filter(|it| it.covers(op, classes))
            .take(1)
            .for_each(|it| it.cost += cost);
    }

    pub fn expects_hang(&self, op: &str, classes: &Classes) -> bool {
        self.0.iter().any(|it| it.is_hang && it.covers(op, classes))
    }

    /// Whether a case is to be skipped, in which case it is counted.
    pub fn skips(&mut self, op: &str, classes: &Classes) -> bool {
        let spent = self.0.iter_mut().find(|it| it.cost > BUDGET && it.covers(op, classes));
        spent.map(|it| it.skipped += 1).is_some()
    }

    pub fn untested(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|it| it.skipped > 0).map(|Setback { op, classes, skipped, .. }| {
            format!("{skipped} more {op} cases in {classes:?}, after {BUDGET:?} lost on their like")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cases_like_a_costly_setback_are_skipped() {
        let [like, unlike] =
            [["rest", "valid"], ["cut", "valid"]].map(|it| Classes(it.map(Into::into).into()));
        let mut setbacks = Setbacks::default();
        setbacks.note("split_v", vec!["rest".into()], Symptom::Crash);
        setbacks.charge("split_v", &like, BUDGET);
        setbacks.charge("split_v", &unlike, BUDGET);
        assert!(!setbacks.skips("split_v", &like) && !setbacks.expects_hang("split_v", &like));

        setbacks.charge("split_v", &like, BUDGET);
        assert!(setbacks.skips("split_v", &like));
        assert!(!setbacks.skips("split_v", &unlike) && !setbacks.skips("frame", &like));
        assert!(setbacks.untested().next().unwrap().starts_with("1 more split_v cases"));
    }
}

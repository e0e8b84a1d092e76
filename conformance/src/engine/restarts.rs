//! Keeping a target's crashes and hangs from taking up the whole run.

use std::time::Duration;

use crate::model::classes::Classes;
use crate::model::finding::Symptom;
use crate::report::summary::Omission;
use crate::targets::target::Timing;

/// What a whole run may lose on breakdowns like those that it already knows.
const REPEATS_BUDGET: Duration = Duration::from_secs(20);

/// The inputs on which one target has broken down, and the time that this has cost.
#[derive(Default)]
pub struct Restarts {
    known: Vec<Breakdown>,
    lost_on_repeats: Duration,
    /// Ops that have failed, and on which no more time can be spent.
    abandoned: Vec<&'static str>,
}

struct Breakdown {
    op: &'static str,
    /// It covers the inputs that are in all of these.
    classes: Vec<String>,
    is_hang: bool,
    is_excused: bool,
    skipped: u64,
}

impl Breakdown {
    fn covers(&self, op: &str, classes: &Classes) -> bool {
        self.op == op && classes.has_all(&self.classes)
    }
}

impl Restarts {
    /// Remembers a failure on inputs in these classes, if it was a breakdown.
    pub fn note(
        &mut self,
        op: &'static str,
        classes: Vec<String>,
        symptom: Symptom,
        is_excused: bool,
    ) {
        let is_hang = symptom == Symptom::Timeout;
        let is_same = |it: &Breakdown| (it.op, &it.classes, it.is_hang) == (op, &classes, is_hang);
        if symptom.is_breakdown() && !self.known.iter().any(is_same) {
            self.known.push(Breakdown { op, classes, is_hang, is_excused, skipped: 0 });
        }
    }

    /// Counts the time of a breakdown, if it is like a known one.
    pub fn charge(&mut self, op: &str, classes: &Classes, cost: Duration) {
        if self.known.iter().any(|it| it.covers(op, classes)) {
            self.lost_on_repeats += cost;
        }
    }

    /// The [`Timing::lost`] at which nothing is left for shrinking new breakdowns.
    ///
    /// There is room to wait out one hang twice, and for some steps of a target that starts slowly.
    pub fn limit(&self, timing: Timing, timeout: Option<Duration>) -> Duration {
        let waits = timeout.unwrap_or_default().saturating_mul(2);
        waits.saturating_add(
            Duration::from_secs(30) + 10 * timing.quickest_start + self.lost_on_repeats,
        )
    }

    pub fn abandon(&mut self, op: &'static str) {
        self.abandoned.push(op);
    }

    pub fn is_abandoned(&self, op: &str) -> bool {
        self.abandoned.contains(&op)
    }

    pub fn expects_hang(&self, op: &str, classes: &Classes) -> bool {
        self.known.iter().any(|it| it.is_hang && it.covers(op, classes))
    }

    /// Whether a case is to be skipped, in which case it is counted.
    pub fn skips(&mut self, op: &str, classes: &Classes) -> bool {
        if self.is_abandoned(op) {
            return true;
        }
        let is_spent = self.lost_on_repeats > REPEATS_BUDGET;
        match self.known.iter_mut().find(|it| is_spent && it.covers(op, classes)) {
            // Every case would be skipped, so none need be drawn.
            Some(like) if like.classes.is_empty() && !like.is_excused => {
                self.abandoned.push(like.op)
            }
            Some(like) => like.skipped += 1,
            None => return false,
        }
        true
    }

    pub fn untested(&self) -> impl Iterator<Item = Omission> {
        let skipped = self.known.iter().filter(|it| it.skipped > 0).map(|it| {
            let Breakdown { op, classes, skipped, .. } = it;
            let kind = if classes.is_empty() { String::new() } else { format!(" in {classes:?}") };
            let topic = format!("{op} cases{kind}, since their like broke down too often");
            Omission { topic, count: Some(*skipped), example: None }
        });
        let abandoned = |op| format!("the rest of {op}, since restarts had taken too long").into();
        skipped.chain(self.abandoned.iter().map(abandoned))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_breakdowns_share_one_budget_and_only_their_like_is_skipped() {
        let [like, unlike] =
            [["rest", "valid"], ["cut", "valid"]].map(|it| Classes(it.map(Into::into).into()));
        let mut restarts = Restarts::default();
        restarts.note("split_v", vec!["rest".into()], Symptom::Crash, false);
        restarts.note("split_v_shape", vec!["rest".into()], Symptom::Crash, false);
        restarts.charge("split_v", &like, REPEATS_BUDGET);
        restarts.charge("split_v", &unlike, REPEATS_BUDGET);
        assert!(!restarts.skips("split_v", &like) && !restarts.expects_hang("split_v", &like));

        restarts.charge("split_v_shape", &like, Duration::from_secs(1));
        assert!(restarts.skips("split_v", &like));
        assert!(!restarts.skips("split_v", &unlike) && !restarts.skips("frame", &like));
        assert!(
            restarts.untested().next().unwrap().to_string().starts_with("1 more split_v cases")
        );
    }

    #[test]
    fn an_op_that_fails_on_any_input_is_abandoned_unless_that_is_excused() {
        let (mut restarts, any) = (Restarts::default(), Classes::default());
        restarts.note("frame", Vec::new(), Symptom::Timeout, false);
        restarts.note("split_v", Vec::new(), Symptom::Timeout, true);
        restarts.charge("frame", &any, 2 * REPEATS_BUDGET);
        assert!(restarts.skips("frame", &any) && restarts.skips("split_v", &any));
        assert!(restarts.is_abandoned("frame") && !restarts.is_abandoned("split_v"));
    }
}

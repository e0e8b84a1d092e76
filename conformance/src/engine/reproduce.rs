//! From a case that failed to a failure that can be trusted: shrunk, and seen to repeat.
//!
//! A kernel can fail one case because of another, as when it damages the heap. So what is
//! reported has failed again in a new process, alone or after the cases that it needs.

use crate::engine::shrink::{ShrinkBudget, TrialProcess, Trials};
use crate::engine::under_test::{CaseAt, History};
use crate::model::case::Case;
use crate::model::finding::Symptom;
use crate::op::truth::Truth;
use crate::report::failure::{Failure, Repeats};

pub struct Investigation<'a, 't> {
    pub trials: Trials<'a, 't>,
    pub case_at: CaseAt<'a>,
    /// Whether a failure that has been reported explains this one.
    pub is_known: &'a dyn Fn(&Failure) -> bool,
    /// Whether a failure with the same signs has been seen not to repeat alone.
    pub is_recurring: bool,
    /// A case of the same op that the target got right.
    pub passed: Option<Case>,
    /// Stored cases are reported as they are.
    pub may_shrink: bool,
}

impl Investigation<'_, '_> {
    pub fn run(mut self, failure: Failure) -> Failure {
        let history = self.trials.target.history.clone();
        let found = match failure.symptom {
            Symptom::BadExit => self.after_other_cases(&failure, &history),
            _ => self
                .alone(&failure, &history)
                .or_else(|| self.after_other_cases(&failure, &history)),
        };
        let repeats = if self.is_cut_short() { Repeats::Untried } else { Repeats::NotAlways };
        let found_after = failure.found_after;
        Failure { found_after, ..found.unwrap_or(Failure { repeats, ..failure }) }
    }

    /// The failure, shrunk, unless it needs other cases.
    fn alone(&mut self, failure: &Failure, history: &History) -> Option<Failure> {
        if !self.may_shrink {
            return match history.len() {
                1 => Some(Failure { repeats: Repeats::Alone, ..failure.clone() }),
                _ => self.confirm(failure),
            };
        }
        // Shrinking what may not repeat at all would be a waste.
        let is_doubtful =
            self.is_recurring || (failure.symptom.is_breakdown() && history.len() > 1);
        if is_doubtful {
            self.trials.target.has_short_timeout = true;
            self.again(failure)?;
        }
        let shrunk = self.trials.shrink(failure.clone(), TrialProcess::Same);
        if (self.is_known)(&shrunk) || (self.is_cut_short() && !failure.symptom.is_breakdown()) {
            return Some(shrunk);
        }
        self.confirm(&shrunk).or_else(|| {
            let whole = self.confirm(failure)?;
            if whole.repeats != Repeats::Alone {
                return Some(whole);
            }
            Some(Failure {
                repeats: Repeats::Alone,
                ..self.trials.shrink(whole, TrialProcess::Fresh)
            })
        })
    }

    /// The failure as it comes again, with the whole timeout.
    fn confirm(&mut self, failure: &Failure) -> Option<Failure> {
        self.trials.target.has_short_timeout = false;
        let again = self.again(failure)?;
        let is_fresh = self.trials.target.is_isolated();
        Some(Failure { repeats: if is_fresh { Repeats::Alone } else { Repeats::Untried }, ..again })
    }

    fn again(&mut self, failure: &Failure) -> Option<Failure> {
        let Self { trials, passed, .. } = self;
        if trials.target.is_out_of_time() {
            return None;
        }
        trials.target.refresh();
        let is_isolated = trials.target.is_isolated();
        let mut failure_on =
            |case: &Case| trials.failure_on(case, &Truth::of(case, &trials.check.limits));
        // This process cannot be made new, but a case that no longer passes shows that it changed.
        if !is_isolated
            && passed.as_ref().and_then(&mut failure_on).is_some_and(|it| it.is_like(failure))
        {
            return None;
        }
        failure_on(&failure.case).filter(|again| again.is_like(failure))
    }

    /// The failure with the cases that lead up to it, if any do.
    fn after_other_cases(&mut self, failure: &Failure, history: &History) -> Option<Failure> {
        let Self { trials, case_at, is_known, .. } = self;
        if self.is_recurring {
            return None;
        }
        let search = Search { wanted: failure, is_known, budget: trials.budget(true) };
        trials.target.has_short_timeout = true;
        let found = search.in_history(trials, history, case_at)?;
        let shortened = self.may_shrink.then(|| search.shorten(trials, found.clone()));

        // A failure that comes by chance can have been shortened by chance.
        trials.target.has_short_timeout = false;
        let again = |it: &Failure| search.run(trials, &it.cases().cloned().collect::<Vec<_>>());
        let confirmed = shortened.iter().chain([&found]).find_map(again);
        Some(match confirmed {
            Some(it) if it.preceded_by.is_empty() => Failure { repeats: Repeats::Alone, ..it },
            Some(it) => Failure { repeats: Repeats::InSequence, ..it },
            None => Failure { repeats: Repeats::NotAlways, ..found },
        })
    }

    fn is_cut_short(&mut self) -> bool {
        self.trials.target.is_out_of_time() || self.trials.target.loss().is_some()
    }
}

/// In a longer sequence, the cases are left as they are.
const MAX_CASES_SIMPLIFIED: usize = 8;

/// A search for the cases that lead a new process to fail as `wanted` did.
pub struct Search<'s> {
    pub wanted: &'s Failure,
    /// Whether a failure has been reported already, and so is not the one that is wanted.
    pub is_known: &'s dyn Fn(&Failure) -> bool,
    pub budget: ShrinkBudget,
}

impl Search<'_> {
    /// Runs `cases` in a new process. The failure, if it comes, has the cases that led up to it.
    pub fn run(&self, trials: &mut Trials, cases: &[Case]) -> Option<Failure> {
        trials.target.refresh();
        for (at, case) in cases.iter().enumerate() {
            if trials.target.is_out_of_time() {
                break;
            }
            let (truth, is_last) = (Truth::of(case, &trials.check.limits), at + 1 == cases.len());
            let mut failure = trials.failure_on(case, &truth);
            let has_ended = failure.as_ref().is_some_and(|it| it.symptom.is_breakdown());
            if is_last && !has_ended && self.wanted.symptom == Symptom::BadExit {
                failure = trials.failure_at_exit(case, &truth);
            }
            let is_wanted = |it: &Failure| {
                let is_another =
                    || (self.is_known)(it) || trials.is_excused(case, &truth, it.symptom);
                // Only its case can say whether a bad exit is excused, and that is being sought.
                it.has_signs_of(self.wanted) && (it.symptom == Symptom::BadExit || !is_another())
            };
            match failure {
                Some(failure) if is_wanted(&failure) => {
                    return Some(Failure { preceded_by: cases[..at].into(), ..failure });
                }
                _ if has_ended => break,
                _ => {}
            }
        }
        None
    }

    /// Tries ever more of the latest cases, since the cause is most often close behind.
    pub fn in_history(
        &self,
        trials: &mut Trials,
        history: &History,
        case_at: CaseAt,
    ) -> Option<Failure> {
        let mut count = 1;
        while count < 2 * history.len() && trials.has_time(&self.budget) {
            if let Some(failure) = self.run(trials, &history.last(count, case_at)) {
                return Some(failure);
            }
            count *= 2;
        }
        None
    }

    /// As few cases as will do, each as simple as can be.
    pub fn shorten(&self, trials: &mut Trials, mut best: Failure) -> Failure {
        if best.preceded_by.len() > 1 && self.only_count_matters(trials, &mut best) {
            return best;
        }
        self.remove_cases(trials, &mut best);
        let count = best.preceded_by.len() + 1;
        for at in (0..count).filter(|_| count <= MAX_CASES_SIMPLIFIED) {
            self.simplify(trials, &mut best, at, |cases, case| cases[at] = case.clone());
        }
        best
    }

    /// Whether one case over and over fails too, in which case that is kept.
    fn only_count_matters(&self, trials: &mut Trials, best: &mut Failure) -> bool {
        let last = best.case.clone();
        if !self.attempt(trials, best, |cases| cases.fill(last)) {
            return false;
        }
        self.simplify(trials, best, 0, |cases, case| cases.fill(case.clone()));
        let mut surplus = best.preceded_by.len();
        while surplus > 0 {
            self.attempt(trials, best, |cases| drop(cases.drain(..surplus)));
            surplus = (surplus / 2).min(best.preceded_by.len());
        }
        true
    }

    /// Takes out each run of cases that is not needed, from halves down to single ones.
    fn remove_cases(&self, trials: &mut Trials, best: &mut Failure) {
        let mut size = best.preceded_by.len().div_ceil(2);
        while size > 0 {
            let mut start = 0;
            while start + size <= best.preceded_by.len() + 1 && size <= best.preceded_by.len() {
                if !self.attempt(trials, best, |cases| drop(cases.drain(start..start + size))) {
                    start += size;
                }
            }
            size /= 2;
        }
    }

    /// Simplifies case number `at`, which `place` puts into the sequence.
    fn simplify(
        &self,
        trials: &mut Trials,
        best: &mut Failure,
        at: usize,
        place: impl Fn(&mut [Case], &Case),
    ) {
        let Some(case) = best.cases().nth(at).cloned() else { return };
        trials.simplify(case, self.wanted.symptom, &self.budget, |trials, case, _| {
            at <= best.preceded_by.len() && self.attempt(trials, best, |cases| place(cases, case))
        });
    }

    /// Keeps a change to the sequence if it still fails.
    fn attempt(
        &self,
        trials: &mut Trials,
        best: &mut Failure,
        change: impl FnOnce(&mut Vec<Case>),
    ) -> bool {
        if !trials.has_time(&self.budget) {
            return false;
        }
        let mut cases: Vec<_> = best.cases().cloned().collect();
        change(&mut cases);
        self.run(trials, &cases).map(|failure| *best = failure).is_some()
    }
}

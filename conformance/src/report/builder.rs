//! The report of a run in progress, with each failure on disk from the moment that it is found.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Instant;

use crate::model::classes::Classes;
use crate::report::failure::Failure;
use crate::report::save::{Outputs, file_name, write_atomically};
use crate::report::summary::{Report, Tally};

pub struct ReportBuilder {
    pub report: Report,
    /// The failure that is being shrunk, as it was found.
    pending: Option<Failure>,
    outputs: Outputs,
    /// The ops, in the order in which they are listed.
    op_order: Vec<&'static str>,
    /// The files that were not there before this run, and so are its to remove.
    created: HashSet<PathBuf>,
    started: Instant,
}

impl ReportBuilder {
    pub fn new(report: Report, outputs: Outputs, op_order: Vec<&'static str>) -> Self {
        Self {
            report,
            pending: None,
            outputs,
            op_order,
            created: HashSet::new(),
            started: Instant::now(),
        }
    }

    /// Keeps a failure safe until [`Self::add`] or [`Self::group`] gets what has become of it.
    pub fn hold(&mut self, failure: Failure) {
        // A run beside this one may keep the same case for good, so this file has another name.
        let is_saved = self.file_for(&failure, "").is_some_and(|file| file.exists());
        self.pending = Some(self.saved_as(failure, if is_saved { "" } else { "unshrunk" }));
    }

    /// Whether a failure with the same signs has been seen not to repeat alone.
    pub fn recurs(&self, failure: &Failure) -> bool {
        self.report.failures.iter().any(|it| it.needs_history() && it.has_signs_of(failure))
    }

    /// Reports a failure by itself.
    pub fn add(&mut self, failure: Failure) {
        let failure = self.saved(failure);
        self.report.failures.push(failure);
        self.release_pending();
    }

    /// Reports a failure with those that likely have its cause, under the simplest of them.
    pub fn group(&mut self, mut failure: Failure, is_shrunk: bool) {
        let groups = &mut self.report.failures;
        let explaining = groups.iter().position(|it| it.explains(&failure));
        let is_simpler = |it: &Failure| failure.explains(it);
        let twin =
            || groups.iter().position(|it| is_shrunk && it.is_twin_of(&failure) && !is_simpler(it));
        if let Some(position) = explaining.or_else(twin) {
            groups[position].absorb(failure);
            return self.release_pending();
        }
        let replaced: Vec<_> = groups.extract_if(.., |it| is_simpler(it)).collect();
        let files: Vec<_> = replaced.iter().filter_map(|it| it.saved.clone()).collect();
        replaced.into_iter().for_each(|it| failure.absorb(it));
        self.add(failure);
        files.into_iter().for_each(|file| self.discard(file));
    }

    /// Reports a failure whose case the run has not counted.
    pub fn add_uncounted(&mut self, failure: Failure) {
        let report = &mut self.report;
        let target =
            report.targets.iter().position(|it| *it == failure.target).unwrap_or_else(|| {
                report.targets.push(failure.target.clone());
                report.ops.iter_mut().for_each(|op| op.tallies.push(Tally::default()));
                report.targets.len() - 1
            });
        let classes = Classes(failure.classes.iter().cloned().map(Into::into).collect());
        report.count_case(failure.case.call.op(), &classes, true);
        let op = report.op_mut(failure.case.call.op());
        op.tallies[target].failed += 1;
        let found_after = op.cases;
        self.add(Failure { found_after, ..failure });
    }

    /// Ends a run that cannot go on. `suspects` were in flight, but may have had no part in it.
    pub fn interrupt(
        &mut self,
        reason: &str,
        culprit: Option<Failure>,
        suspects: Vec<Failure>,
    ) -> Report {
        self.report.failures.extend(self.pending.take());
        culprit.into_iter().for_each(|failure| self.add_uncounted(failure));
        let mut error = format!("The run was interrupted by {reason}.");
        for suspect in suspects {
            let Failure { target, case, saved, .. } = self.saved(suspect);
            let place = saved.map_or_else(|| case.to_string(), |path| path.display().to_string());
            error +=
                &format!("\nIf that was a thread of {target}, the cause may be this case: {place}");
        }
        self.report.errors.push(error);
        self.report.interrupted = true;
        self.close()
    }

    /// Puts the report in order, and writes it. A signal may still come, and need it again.
    pub fn close(&mut self) -> Report {
        let mut report = self.report.clone();
        report.ops.sort_by_key(|it| self.op_order.iter().position(|&name| name == it.op));
        report.excused.sort_by_cached_key(|it| it.entry.to_string());
        if report.seed.is_some() {
            report.put_unlike_failures_first();
        }
        report.seconds += self.started.elapsed().as_secs_f64();
        report.write(&self.outputs);
        report
    }

    fn saved(&mut self, failure: Failure) -> Failure {
        self.saved_as(failure, "")
    }

    /// Its name comes of its content and of `salt`.
    fn file_for(&self, failure: &Failure, salt: &str) -> Option<PathBuf> {
        let folder = self.outputs.failures.as_ref()?;
        Some(folder.join(file_name(failure.case.call.op(), &(lines_of(failure) + salt), "jsonl")))
    }

    fn saved_as(&mut self, failure: Failure, salt: &str) -> Failure {
        let Some(path) = self.file_for(&failure, salt) else {
            return Failure { saved: None, ..failure };
        };
        if !path.exists() {
            self.created.insert(path.clone());
        }
        let is_written =
            self.report.note_unless_written(&path, write_atomically(&path, &lines_of(&failure)));
        Failure { saved: is_written.then_some(path), ..failure }
    }

    /// Forgets the failure that was held.
    pub fn release_pending(&mut self) {
        self.pending.take().and_then(|it| it.saved).into_iter().for_each(|file| self.discard(file));
    }

    /// Removes the file of a failure that a simpler one now stands for.
    fn discard(&mut self, file: PathBuf) {
        let is_used = self.report.failures.iter().rev().any(|it| it.saved.as_ref() == Some(&file));
        if !is_used && self.created.remove(&file) {
            // It is a real failure, so no harm is done if it stays.
            let _ = std::fs::remove_file(file);
        }
    }
}

fn lines_of(failure: &Failure) -> String {
    failure.cases().map(|case| format!("{case}\n")).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use jagcheck_types::Limits;

    use super::*;
    use crate::model::finding::Symptom::{self, Crash, WrongValue};
    use crate::op::registry::Registry;
    use crate::report::failure::Identity;

    /// The classes and the count of each group that these shrunk failures come to.
    fn groups(failures: &[(Symptom, &str)]) -> Vec<(String, u64)> {
        let line = r#"{"op":"shape_concat","args":{"a":[2],"b":[3]}}"#;
        let case = Registry::default().parse_case(line, &Limits::DEFAULT).unwrap();
        let target = Arc::new(Identity {
            name: "mine".into(),
            replay: Vec::new(),
            is_isolated: false,
            has_scripts: false,
        });
        let mut builder =
            ReportBuilder::new(Report::new(Vec::new(), None), Outputs::default(), Vec::new());
        for (symptom, classes) in failures {
            let failure = Failure::unshrunk(&target, case.clone(), symptom.with(""));
            builder.group(
                Failure { classes: classes.split(' ').map(Into::into).collect(), ..failure },
                true,
            );
        }
        builder.report.failures.iter().map(|group| (group.classes.join(" "), group.count)).collect()
    }

    #[test]
    fn the_failure_with_the_fewest_classes_stands_for_its_group_in_either_order() {
        let [simple, complex] = ["cut", "cut inner-axes"].map(|classes| (WrongValue, classes));
        assert_eq!(groups(&[simple, complex]), [("cut".into(), 2)]);
        assert_eq!(groups(&[complex, simple]), [("cut".into(), 2)]);
    }

    #[test]
    fn another_symptom_or_another_class_is_another_group_but_another_dtype_is_not() {
        assert_eq!(
            groups(&[(WrongValue, "cut"), (Crash, "cut"), (WrongValue, "inner-axes")]).len(),
            3
        );
        let twins = [(WrongValue, "cut dtype:int8"), (WrongValue, "cut dtype:int16")];
        assert_eq!(groups(&twins), [("cut dtype:int8".into(), 2)]);
    }
}

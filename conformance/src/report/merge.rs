//! Joining the reports of the parts of a run. Only one is in memory at a time.

use std::collections::{BTreeMap, HashMap};
use std::iter::zip;
use std::path::{Path, PathBuf};

use jagcheck_types::Limits;

use crate::model::error::HarnessError;
use crate::model::shard::Shard;
use crate::report::dues::Dues;
use crate::report::failure::Failure;
use crate::report::ledger::Ledger;
use crate::report::part::Part;
use crate::report::roster::{Roster, shards_named};
use crate::report::save::Outputs;
use crate::report::summary::{OpReport, Report, Untested, Verdict};
use crate::spec::registry::Registry;

/// A whole run's report, which is still to be closed.
pub struct Merged {
    pub ledger: Ledger,
    is_whole: bool,
}

impl Merged {
    /// With a shard missing there is no verdict, whatever the others have found.
    pub fn verdict_of(&self, closed: &Report) -> Verdict {
        if self.is_whole { closed.verdict() } else { Verdict::CouldNotRun }
    }
}

/// Each failure is saved anew in `outputs`, since its own file may be on another machine.
pub fn merge(
    files: &[PathBuf],
    (registry, limits): (&Registry, &Limits),
    outputs: Outputs,
    most_failures: usize,
) -> Result<Merged, HarnessError> {
    let roster = Roster::call(files)?;
    let mut sum = Sum::default();
    for file in roster.files() {
        sum.add(Report::read(file, registry, limits)?, file)?;
    }
    let (mut report, failures) = sum.finish(roster.is_whole(), registry);
    report.errors.extend(roster.absences());
    let is_generated = report.seed.is_some();
    let mut ledger = Ledger::new(report, outputs, registry.names().collect());
    for failure in failures.into_iter().take(most_failures) {
        if is_generated { ledger.group(failure, true) } else { ledger.add(failure) }
    }
    Ok(Merged { ledger, is_whole: roster.is_whole() })
}

#[derive(Default)]
struct Sum {
    /// Without the failures and the errors.
    report: Option<Report>,
    /// Most parts shrink a bug to the same case, which is then kept once.
    failures: HashMap<String, Failure>,
    /// The shards that had each error.
    errors: BTreeMap<String, Vec<u64>>,
}

impl Sum {
    fn add(&mut self, mut part: Report, file: &Path) -> Result<(), HarnessError> {
        // A part may fall short alone and not with the others, so only the sum is held to its dues.
        let (gaps, shard) = (part.gaps(), part.part.as_ref().map_or(Shard::WHOLE, |it| it.shard));
        part.warnings.retain(|it| !gaps.warnings.contains(it));
        for error in part.errors.drain(..).filter(|it| !gaps.errors.contains(it)) {
            self.errors.entry(error).or_default().push(shard.place());
        }
        for (mut failure, place) in zip(std::mem::take(&mut part.failures), 0..) {
            failure.found_after =
                shard.number(failure.found_after.saturating_sub(1)).saturating_add(1);
            // Stored cases that fail alike are still reported one by one.
            let key = if part.seed.is_some() { sameness(&failure) } else { format!("{place:020}") };
            if let Some(mut other) = self.failures.remove(&key) {
                if other.found_after <= failure.found_after {
                    std::mem::swap(&mut failure, &mut other);
                }
                failure.absorb(other);
            }
            self.failures.insert(key, failure);
        }
        match &mut self.report {
            None => self.report = Some(part),
            Some(report) if report.targets == part.targets => report.add(part),
            Some(_) => {
                return Err(HarnessError::Malformed(format!(
                    "{} has other targets",
                    file.display()
                )));
            }
        }
        Ok(())
    }

    /// The failures come in the order in which one process would have met them.
    fn finish(self, is_whole: bool, registry: &Registry) -> (Report, Vec<Failure>) {
        let mut report = self.report.unwrap_or_else(|| Report::of_errors(Vec::new()));
        let mut failures: Vec<_> = self.failures.into_iter().collect();
        failures.sort_by_cached_key(|(key, it)| {
            let op = registry.names().position(|name| name == it.case.call.op());
            let target = report.targets.iter().position(|name| *name == it.target);
            (report.seed.map(|_| (it.found_after, op, target)), key.clone())
        });
        let was_split = report.part.as_ref().is_some_and(|it| it.shard != Shard::WHOLE);
        report.errors.extend(self.errors.into_iter().map(|(error, shards)| match was_split {
            true => format!("In {}: {error}", shards_named(shards.into_iter().map(|it| it..=it))),
            false => error,
        }));
        let stale = std::mem::take(&mut report.stale_expectations);
        report.note_stale(if is_whole { stale } else { Vec::new() });
        let dues = report.part.as_mut().and_then(|part| {
            part.shard = Shard::WHOLE;
            part.dues.take()
        });
        dues.into_iter().filter(|_| is_whole).for_each(|dues| report.hold_to(dues));
        (report, failures.into_iter().map(|(_, failure)| failure).collect())
    }
}

fn sameness(failure: &Failure) -> String {
    let Failure { target, symptom, detail, case, .. } = failure;
    format!("{target:?} {symptom} {detail:?} {} {}", case.call.op(), case.call.0.to_json())
}

impl Report {
    /// Adds all of another part but its failures and errors.
    fn add(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.interrupted |= other.interrupted;
        other.ops.into_iter().for_each(|op| self.op_mut(op.op).add(op));
        for excused in other.excused {
            for (symptom, count) in excused.symptoms {
                self.count_excused(&excused.entry, symptom, count);
            }
        }
        extend_without_repeats(&mut self.stale_expectations, other.stale_expectations);
        extend_without_repeats(&mut self.warnings, other.warnings);
        for Untested { target, what } in other.untested {
            match self.untested.iter_mut().find(|it| it.target == target) {
                Some(own) => what.into_iter().for_each(|it| add_untested(&mut own.what, it)),
                None => self.untested.push(Untested { target, what }),
            }
        }
        for (target, scrutiny) in other.scrutiny {
            self.scrutiny.entry(target).or_default().add(scrutiny);
        }
        for (target, text) in other.stderr {
            self.stderr.entry(target).or_insert(text);
        }
        if let Some((own, other)) = self.part.as_mut().zip(other.part) {
            own.add(other);
        }
    }
}

impl Part {
    fn add(&mut self, other: Self) {
        let sum = |(mut own, other): (Dues, Dues)| {
            own.add(&other);
            own
        };
        self.dues = self.dues.take().zip(other.dues).map(sum);
        if let Some(coverage) = other.coverage {
            self.coverage.get_or_insert_default().add(coverage);
        }
    }
}

impl OpReport {
    fn add(&mut self, other: Self) {
        let add = |own: &mut u64, other: u64| *own = own.saturating_add(other);
        add(&mut self.cases, other.cases);
        add(&mut self.judged, other.judged);
        for (own, other) in
            [(&mut self.classes, other.classes), (&mut self.unjudged, other.unjudged)]
        {
            other.into_iter().for_each(|(class, count)| add(own.entry(class).or_default(), count));
        }
        for (own, other) in zip(&mut self.tallies, other.tallies) {
            add(&mut own.passed, other.passed);
            add(&mut own.failed, other.failed);
            add(&mut own.excused, other.excused);
            add(&mut own.unsupported, other.unsupported);
        }
    }
}

fn extend_without_repeats<T: PartialEq>(all: &mut Vec<T>, mut more: Vec<T>) {
    more.retain(|it| !all.contains(it));
    all.extend(more);
}

/// Phrases that differ only in how many "more" cases they count, or in their example, are about the same thing.
fn add_untested(all: &mut Vec<String>, phrase: String) {
    fn parts(phrase: &str) -> (Option<u64>, &str) {
        let counted =
            phrase.split_once(" more ").and_then(|(it, rest)| Some((it.parse().ok()?, rest)));
        let topic = phrase.split(Untested::EXAMPLE).next().unwrap_or_default();
        counted.map_or((None, topic), |(count, rest)| (Some(count), rest))
    }
    let (count, topic) = parts(&phrase);
    let Some(own) = all.iter_mut().find(|it| parts(it).1 == topic) else { return all.push(phrase) };
    if let Some((a, b)) = parts(own).0.zip(count) {
        *own = format!("{} more {topic}", a.saturating_add(b));
    }
}

//! Joining the reports of the parts of a run, and finding those that are missing. Only one is in
//! memory at a time.

use std::collections::{BTreeMap, HashMap};
use std::iter::zip;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use jagcheck_types::Limits;

use crate::model::error::HarnessError;
use crate::model::shard::Shard;
use crate::op::registry::Registry;
use crate::report::builder::ReportBuilder;
use crate::report::failure::Failure;
use crate::report::part::{Part, RequiredCoverage};
use crate::report::read::Heading;
use crate::report::save::Outputs;
use crate::report::summary::{OpReport, Report, Verdict};

/// A whole run's report, which is still to be closed.
pub struct Merged {
    pub builder: ReportBuilder,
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
    let shards = ShardSet::call(files)?;
    let mut sum = Sum::default();
    for file in shards.files() {
        sum.add(Report::read(file, registry, limits)?, file)?;
    }
    let (mut report, failures) = sum.finish(shards.is_whole(), registry);
    report.errors.extend(shards.absences());
    let is_generated = report.seed.is_some();
    let mut builder = ReportBuilder::new(report, outputs, registry.names().collect());
    for failure in failures.into_iter().take(most_failures) {
        if is_generated { builder.group(failure, true) } else { builder.add(failure) }
    }
    Ok(Merged { builder, is_whole: shards.is_whole() })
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
        // A part may fall short alone and not with the others, so only the sum is held to what is required.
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
        let required = report.part.as_mut().and_then(|part| {
            part.shard = Shard::WHOLE;
            part.required.take()
        });
        required.into_iter().filter(|_| is_whole).for_each(|required| report.hold_to(required));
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
        for untested in other.untested {
            match self.untested.iter_mut().find(|own| own.target == untested.target) {
                Some(own) => own.add(untested),
                None => self.untested.push(untested),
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
        let sum = |(mut own, other): (RequiredCoverage, RequiredCoverage)| {
            own.add(&other);
            own
        };
        self.required = self.required.take().zip(other.required).map(sum);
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

/// Of more runs of missing shards, only the number is given.
const MAX_RANGES_NAMED: usize = 20;

#[derive(Default)]
pub struct ShardSet<'a> {
    /// The report of each shard, by its place from 1.
    present: BTreeMap<u64, &'a Path>,
    count: u64,
    /// Why each of the other reports is no part.
    excuses: Vec<String>,
}

impl<'a> ShardSet<'a> {
    /// Refuses parts of different runs, and a part that is given twice.
    pub fn call(files: &'a [PathBuf]) -> Result<Self, HarnessError> {
        let (mut shards, mut first) = (Self::default(), None::<(Part, &Path)>);
        let refuse = |message| Err(HarnessError::Malformed(message));
        for file in files {
            let (Heading { part, errors }, name) = (Heading::read(file)?, file.display());
            let Some(part) = part else {
                if errors.is_empty() {
                    return refuse(format!(
                        "{name} is from a jagcheck too old to merge its reports"
                    ));
                }
                shards.excuses.push(format!("{name} holds no run: {}", errors.join(" ")));
                continue;
            };
            let (first, first_file) = first.get_or_insert_with(|| (part.clone(), file));
            if let Some(difference) = difference(first, &part) {
                let first = first_file.display();
                return refuse(format!("{first} and {name} are of different runs: {difference}"));
            }
            shards.count = part.shard.count();
            if let Some(other) = shards.present.insert(part.shard.place(), file) {
                return refuse(format!(
                    "{} and {name} are both shard {}",
                    other.display(),
                    part.shard
                ));
            }
        }
        Ok(shards)
    }

    /// In the order of their shards.
    pub fn files(&self) -> impl Iterator<Item = &'a Path> {
        self.present.values().copied()
    }

    pub fn is_whole(&self) -> bool {
        self.count > 0 && self.absences().is_empty()
    }

    /// A sentence for each thing that keeps the run from being whole.
    pub fn absences(&self) -> Vec<String> {
        let afters = [0].into_iter().chain(self.present.keys().copied());
        let lasts = self.present.keys().map(|place| place - 1).chain([self.count]);
        let gaps = afters.zip(lasts).filter(|(after, last)| after < last);
        let mut gaps = gaps.map(|(after, last)| after + 1..=last).peekable();
        let missing = gaps.peek().is_some().then(|| shards_named(gaps));
        let missing = missing.map(|it| format!("There is no report of {it}, of {}.", self.count));
        self.excuses.iter().cloned().chain(missing).collect()
    }
}

fn difference(a: &Part, b: &Part) -> Option<String> {
    let counts = [a, b].map(|it| it.shard.count());
    if counts[0] != counts[1] {
        return Some(format!("one has {} shards, and the other {}", counts[0], counts[1]));
    }
    let mut names = a.settings.keys().chain(b.settings.keys());
    let name = names.find(|&name| a.settings.get(name) != b.settings.get(name))?;
    let [a, b] = [a, b].map(|it| it.settings.get(name).map_or("none", String::as_str));
    Some(format!("they differ in {name}, with {a:?} and {b:?}"))
}

/// As "shard 2" or "shards 2, 5 to 9". The ranges rise.
pub fn shards_named(places: impl Iterator<Item = RangeInclusive<u64>>) -> String {
    let mut ranges: Vec<[u64; 2]> = Vec::new();
    for (first, last) in places.map(RangeInclusive::into_inner) {
        match ranges.last_mut() {
            Some([_, end]) if *end >= first - 1 => *end = last,
            _ => ranges.push([first, last]),
        }
    }
    let name = |&[first, last]: &[u64; 2]| match first == last {
        true => first.to_string(),
        false => format!("{first} to {last}"),
    };
    let (named, rest) = ranges.split_at(ranges.len().min(MAX_RANGES_NAMED));
    let list = named.iter().map(name).collect::<Vec<_>>().join(", ");
    match (named, rest.iter().map(|[first, last]| last - first + 1).sum::<u64>()) {
        ([[first, last]], _) if first == last => format!("shard {list}"),
        (_, 0) => format!("shards {list}"),
        (_, more) => format!("shards {list} and {more} more"),
    }
}

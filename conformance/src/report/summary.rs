//! What a run found.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::caller::CellCounts;
use crate::model::classes::Classes;
use crate::model::finding::{ExpectedFailure, Symptom};
use crate::report::failure::Failure;
use crate::report::part::{Judged, Part, RequiredCoverage, Shortfalls};

/// The result of a run. It prints as the command line shows it, and serializes as `--json` does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[must_use = "a run that found failures still returns a report"]
pub struct Report {
    /// The seed, if the cases were generated.
    pub seed: Option<u64>,
    /// How long the run took.
    pub seconds: f64,
    /// The names of the targets.
    pub targets: Vec<String>,
    /// Each op that had a case.
    pub ops: Vec<OpReport>,
    /// One case for each group of like failures.
    pub failures: Vec<Failure>,
    /// What each expected failure excused, if anything.
    pub excused: Vec<Excused>,
    /// Expected failures whose op ran, but which excused nothing.
    pub stale_expectations: Vec<ExpectedFailure>,
    /// What was left out, for each target that did not get everything.
    pub untested: Vec<Untested>,
    /// How closely the float arithmetic of each target was judged, by its name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub scrutiny: BTreeMap<String, Scrutiny>,
    /// What each program wrote to standard error, by its name; of a long text, both ends.
    pub stderr: BTreeMap<String, String>,
    /// What looks like a mistake in a target's capabilities or the expected failures.
    pub warnings: Vec<String>,
    /// Why the run is incomplete: too little was judged, a program could not go on, the run was
    /// interrupted, or one of the [`Outputs`](crate::Outputs) could not be written.
    pub errors: Vec<String>,
    /// Whether a signal, or a crash or a hang in this process, ended the run.
    pub interrupted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) part: Option<Part>,
}

/// The failures that one entry excused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Excused {
    /// The entry.
    pub entry: ExpectedFailure,
    /// How many of each symptom.
    pub symptoms: BTreeMap<Symptom, u64>,
}

/// What a run says nothing about, for one target.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Untested {
    /// The name of the target.
    pub target: String,
    /// A phrase for each thing that was left out.
    pub what: Vec<String>,
    pub(crate) omissions: Vec<Omission>,
}

/// One of those phrases, in a form that the parts of a run can add up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Omission {
    pub topic: String,
    /// How many cases were skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub example: Option<String>,
}

/// The counts of one op.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpReport {
    /// Its name.
    pub op: &'static str,
    /// How many cases it had.
    pub cases: u64,
    /// How many of them at least one target answered, rightly or wrongly.
    pub judged: u64,
    /// How many cases were in each input class.
    pub classes: BTreeMap<String, u64>,
    /// How each target did, in the order of [`Report::targets`].
    pub tallies: Vec<Tally>,
    /// How many of the cases in each class no target judged.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) unjudged: BTreeMap<String, u64>,
}

/// How one target did on one op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// Cases that it got right.
    pub passed: u64,
    /// Cases that it got wrong.
    pub failed: u64,
    /// Cases that it got wrong, as an [`ExpectedFailure`] said it would.
    pub excused: u64,
    /// Cases that it does not cover.
    pub unsupported: u64,
}

/// A run in one word. Its number is the command's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Cases ran, and none failed unexpectedly.
    Conformed = 0,
    /// A case failed.
    Failed = 1,
    /// No case was judged, or the report has [errors](Report::errors).
    CouldNotRun = 2,
}

impl Report {
    /// Sums the run up.
    pub fn verdict(&self) -> Verdict {
        if !self.failures.is_empty() {
            Verdict::Failed
        } else if self.judged() == 0 || !self.errors.is_empty() {
            Verdict::CouldNotRun
        } else {
            Verdict::Conformed
        }
    }

    /// For the end of a test.
    ///
    /// # Panics
    /// With the report, unless the verdict is [`Verdict::Conformed`].
    #[track_caller]
    pub fn assert_conformed(&self) {
        assert!(self.verdict() == Verdict::Conformed, "\n{self}");
    }

    pub(crate) fn new(targets: Vec<String>, seed: Option<u64>) -> Self {
        let (ops, failures, excused, stale_expectations, untested) = Default::default();
        let (scrutiny, stderr, warnings, errors) = Default::default();
        Self {
            seed,
            seconds: 0.0,
            targets,
            ops,
            failures,
            excused,
            stale_expectations,
            untested,
            scrutiny,
            stderr,
            warnings,
            errors,
            interrupted: false,
            part: None,
        }
    }

    /// The report of a run that did not get as far as a case.
    pub(crate) fn of_errors(errors: Vec<String>) -> Self {
        Self { errors, ..Self::new(Vec::new(), None) }
    }

    /// Counts a case of `op` in these classes.
    pub(crate) fn count_case(&mut self, op: &'static str, classes: &Classes, is_judged: bool) {
        let op = self.op_mut(op);
        for class in classes.0.iter().filter(|_| !is_judged) {
            *op.unjudged.entry(class.to_string()).or_default() += 1;
        }
        op.cases += 1;
        op.judged += u64::from(is_judged);
        for class in &classes.0 {
            match op.classes.get_mut(&**class) {
                Some(count) => *count += 1,
                None => drop(op.classes.insert(class.to_string(), 1)),
            }
        }
    }

    pub(crate) fn count_excused(&mut self, entry: &ExpectedFailure, symptom: Symptom, count: u64) {
        let position = self.excused.iter().position(|it| it.entry == *entry).unwrap_or_else(|| {
            self.excused.push(Excused { entry: entry.clone(), symptoms: BTreeMap::new() });
            self.excused.len() - 1
        });
        *self.excused[position].symptoms.entry(symptom).or_default() += count;
    }

    /// Lists those of `entries` whose op ran, and which excused nothing.
    pub(crate) fn note_stale(&mut self, mut entries: Vec<ExpectedFailure>) {
        entries.retain(|entry| {
            !self.excused.iter().any(|it| it.entry == *entry)
                && self.ops.iter().any(|it| it.op == entry.op)
        });
        self.stale_expectations = entries;
    }

    /// Adds an error or a warning for each way in which the run fell short of `required`.
    pub(crate) fn hold_to(&mut self, required: RequiredCoverage) {
        self.part.iter_mut().for_each(|part| part.required = Some(required.clone()));
        let Shortfalls { errors, warnings } = self.gaps();
        self.errors.extend(errors);
        self.warnings.extend(warnings);
    }

    pub(super) fn gaps(&self) -> Shortfalls {
        let judged = |op: &str| {
            let op = self.ops.iter().find(|it| it.op == op)?;
            Some(Judged {
                on_any: op.judged,
                on_each: op.tallies.iter().map(Tally::judged).collect(),
            })
        };
        let required = self.part.as_ref().and_then(|part| part.required.as_ref());
        required.map(|it| it.gaps(&self.targets, judged)).unwrap_or_default()
    }

    pub(crate) fn op_mut(&mut self, op: &'static str) -> &mut OpReport {
        let position = self.ops.iter().position(|it| it.op == op).unwrap_or_else(|| {
            let tallies = vec![Tally::default(); self.targets.len()];
            self.ops.push(OpReport {
                op,
                cases: 0,
                judged: 0,
                classes: BTreeMap::new(),
                tallies,
                unjudged: BTreeMap::new(),
            });
            self.ops.len() - 1
        });
        &mut self.ops[position]
    }

    /// Only so many are shown in full, and those should not all be one op's.
    pub(crate) fn put_unlike_failures_first(&mut self) {
        let all = std::mem::take(&mut self.failures);
        let mut repeats = Vec::new();
        for failure in all {
            let is_repeat = self.failures.iter().any(|it| it.is_like(&failure));
            if is_repeat { &mut repeats } else { &mut self.failures }.push(failure);
        }
        self.failures.extend(repeats);
    }

    /// How many input classes had a case that was judged.
    pub(super) fn judged_classes(&self) -> usize {
        let judged = self.ops.iter().flat_map(|op| {
            op.classes.iter().filter(|(class, count)| op.unjudged.get(class.as_str()) < Some(count))
        });
        judged.map(|(class, _)| class).collect::<BTreeSet<_>>().len()
    }

    pub(super) fn judged(&self) -> u64 {
        self.ops.iter().map(|op| op.judged).sum()
    }
}

impl Untested {
    pub(crate) fn new(
        target: &str,
        omissions: impl IntoIterator<Item = impl Into<Omission>>,
    ) -> Self {
        let omissions: Vec<_> = omissions.into_iter().map(Into::into).collect();
        Self {
            target: target.into(),
            what: omissions.iter().map(ToString::to_string).collect(),
            omissions,
        }
    }

    /// Adds what another part of the run has left out.
    pub(crate) fn add(&mut self, other: Self) {
        let mut all = std::mem::take(&mut self.omissions);
        for omission in other.omissions {
            match all.iter_mut().find(|own| own.topic == omission.topic) {
                Some(own) => {
                    own.count = own.count.zip(omission.count).map(|(a, b)| a.saturating_add(b))
                }
                None => all.push(omission),
            }
        }
        *self = Self::new(&self.target, all);
    }
}

impl From<String> for Omission {
    fn from(topic: String) -> Self {
        Self { topic, count: None, example: None }
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.count.iter().try_for_each(|count| write!(f, "{count} more "))?;
        f.write_str(&self.topic)?;
        self.example.iter().try_for_each(|example| write!(f, ", first with {example:?}"))
    }
}

impl Tally {
    pub(crate) fn judged(&self) -> u64 {
        self.passed + self.failed + self.excused
    }
}

/// How the cells of a target's arithmetic were judged, and whether its bits repeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scrutiny {
    /// Cells that had one right answer.
    pub exact: u64,
    /// Cells that had a range of them.
    pub bounded: u64,
    /// Cells in which any answer was right, as in a row that holds NaN.
    pub unjudged: u64,
    /// Cases that it got right twice, with the same bits.
    pub repeated: u64,
    /// Cases that it got right, and then answered with other bits.
    pub varied: u64,
}

impl Scrutiny {
    pub(crate) fn count_cells(
        &mut self,
        &CellCounts { exact, bounded, unjudged, .. }: &CellCounts,
    ) {
        self.add(Self { exact, bounded, unjudged, ..Self::default() });
    }

    pub(crate) fn count_second_run(&mut self, has_same_bits: bool) {
        *if has_same_bits { &mut self.repeated } else { &mut self.varied } += 1;
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.exact += other.exact;
        self.bounded += other.bounded;
        self.unjudged += other.unjudged;
        self.repeated += other.repeated;
        self.varied += other.varied;
    }

    pub(crate) fn cells(&self) -> u64 {
        self.exact + self.bounded + self.unjudged
    }
}

impl fmt::Display for Scrutiny {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [exact, bounded, unjudged] = [self.exact, self.bounded, self.unjudged]
            .map(|count| 100.0 * count as f64 / self.cells() as f64);
        write!(f, "{exact:.0}% of cells judged exactly, {bounded:.0}% within a bound, ")?;
        write!(f, "{unjudged:.0}% not at all.")?;
        match (self.repeated, self.varied) {
            (0, 0) => Ok(()),
            (_, 0) => write!(f, " Its bits repeat."),
            (same, other) => write!(f, " Its bits changed in {other} of {} reruns.", same + other),
        }
    }
}

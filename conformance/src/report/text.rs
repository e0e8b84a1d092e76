//! The report for a terminal: the failures, then a table of op by target.

use std::fmt;

use crate::model::escape::printable;
use crate::report::failure_text::write_log;
use crate::report::summary::{Excused, Report, Tally, Verdict};

/// `--json` and the saved files have all of them.
pub const MAX_FAILURES_SHOWN: usize = 40;

/// How many lines of a program's standard error are shown from the top, and from the end.
const STDERR_LINES: [usize; 2] = [3, 3];

pub const NO_CASE: &str = "No case ran to an answer, so nothing was checked.";

impl fmt::Display for Report {
    /// The alternate form, `{:#}`, also lists each op's input classes.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failures
            .iter()
            .take(MAX_FAILURES_SHOWN)
            .try_for_each(|failure| writeln!(f, "{failure}"))?;
        for failure in self.failures.iter().skip(MAX_FAILURES_SHOWN) {
            writeln!(
                f,
                "FAILED {}, in case {}, of classes {}",
                failure.title(),
                printable(&failure.case.id.to_string()),
                printable(&failure.classes.join(" "))
            )?;
        }
        for op in self.ops.iter().filter(|_| f.alternate()).collect::<Vec<_>>() {
            writeln!(f, "{}", op.op)?;
            op.classes
                .iter()
                .try_for_each(|(class, count)| writeln!(f, "{count:>10}  {}", printable(class)))?;
        }
        if !self.ops.is_empty() {
            self.write_table(f)?;
        }
        self.write_remarks(f)?;
        self.write_summary(f)
    }
}

impl Report {
    /// All that stands between the table and the last line.
    pub(super) fn write_remarks(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Excused { entry, symptoms } in &self.excused {
            let counts: Vec<_> =
                symptoms.iter().map(|(it, count)| format!("{it} ({count})")).collect();
            writeln!(f, "Excused by {} on {:?}: {}", entry.op, entry.classes, counts.join(", "))?;
        }
        for entry in &self.stale_expectations {
            writeln!(f, "Expected to fail, but no case did: {entry}")?;
        }
        for (target, scrutiny) in &self.scrutiny {
            writeln!(f, "Arithmetic on {}: {scrutiny}", printable(target))?;
        }
        for alike in self.untested.chunk_by(|a, b| a.what == b.what) {
            let targets: Vec<_> = alike.iter().map(|it| &it.target[..]).collect();
            writeln!(f, "Not tested on {}:", printable(&targets.join(", ")))?;
            alike[0].what.iter().try_for_each(|item| writeln!(f, "  {}", printable(item)))?;
        }
        for (target, text) in &self.stderr {
            // A failure has its own part of the text.
            if !self.failures.iter().any(|it| it.target == *target && !it.stderr.is_empty()) {
                writeln!(f, "Written by {} (--show-stderr has it all):", printable(target))?;
                write_log(f, "stderr", text, STDERR_LINES)?;
            }
        }
        self.warnings.iter().try_for_each(|it| writeln!(f, "Warning: {}", printable(it)))?;
        self.errors
            .iter()
            .flat_map(|it| it.lines())
            .try_for_each(|it| writeln!(f, "{}", printable(it)))
    }

    fn write_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = ["op".into(), "cases".into()]
            .into_iter()
            .chain(self.targets.iter().map(|it| printable(it)));
        let mut rows = vec![header.collect::<Vec<String>>()];
        for op in &self.ops {
            rows.push(
                [op.op.into(), op.cases.to_string()]
                    .into_iter()
                    .chain(op.tallies.iter().map(Tally::to_string))
                    .collect(),
            );
        }
        let width =
            |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for row in &rows {
            write!(f, "{:<1$}", row[0], width(0))?;
            (1..row.len())
                .try_for_each(|column| write!(f, "  {:>1$}", row[column], width(column)))?;
            writeln!(f)?;
        }
        writeln!(f)
    }

    pub(super) fn write_summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.judged() == 0 {
            return writeln!(f, "{NO_CASE}");
        }
        write!(f, "{} in {} input classes", counted(self.judged(), "case"), self.judged_classes())?;
        let skipped = self.ops.iter().map(|op| op.cases - op.judged).sum();
        let excused = self.ops.iter().flat_map(|op| &op.tallies).map(|it| it.excused).sum();
        write_notes(f, [(excused, "excused"), (skipped, "more not judged")])?;
        self.seed.map_or(Ok(()), |seed| write!(f, ", seed {seed}"))?;
        let failures = counted(self.failures.len() as u64, "failure");
        match self.verdict() {
            Verdict::Failed if self.interrupted => {
                writeln!(f, ": {failures}, and then interrupted.")
            }
            Verdict::Failed => writeln!(f, ": {failures}."),
            Verdict::Conformed => writeln!(f, ": all conformed."),
            Verdict::CouldNotRun => writeln!(f, ": no failure, but the run is incomplete."),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { failed: failed @ 1.., .. } => write!(f, "{failed} FAILED")?,
            Self { passed: 0, excused: 0, .. } => return f.write_str("not run"),
            _ => f.write_str("ok")?,
        }
        write_notes(f, [(self.excused, "excused"), (self.unsupported, "skipped")])
    }
}

fn write_notes(f: &mut fmt::Formatter<'_>, notes: [(u64, &str); 2]) -> fmt::Result {
    let mut notes = notes.iter().filter(|(count, _)| *count > 0);
    notes.try_for_each(|(count, note)| write!(f, ", {count} {note}"))
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

//! The report for a terminal: each failure with all that is needed to act on it, and then a table of
//! op by target.

use std::fmt;
use std::iter::zip;
use std::path::Path;

use jagcheck_reference::arithmetic::read_floats;

use crate::model::answer::{Answer, Value};
use crate::model::case::{Case, Setup};
use crate::model::escape::{printable, shell_word, string_literal};
use crate::model::shown::Shown;
use crate::op::compare::InputNames;
use crate::op::tensors::elements;
use crate::report::abridge::{LINE_CHARS, abridged, extent_of_differences, window};
use crate::report::failure::{Failure, Repeats};
use crate::report::summary::{Excused, Report, Tally, Verdict};

/// `--json` and the saved files have all of them.
pub const MAX_FAILURES_SHOWN: usize = 40;

/// How many lines of a program's standard error are shown from the top, and from the end.
const QUIET_STDERR_LINES: [usize; 2] = [3, 3];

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
                write_log(f, "stderr", text, QUIET_STDERR_LINES)?;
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

/// How many lines are shown from the top, and from the end. The JSON report has more.
const STDERR_LINES: [usize; 2] = [20, 8];
const MESSAGE_LINES: [usize; 2] = [20, 20];

/// What starts the account of a crash, in Python, the sanitizers, Rust and glog.
const CRASH_HEADINGS: [&str; 6] = [
    "Fatal Python error",
    "Traceback (",
    "==ERROR: ",
    "runtime error: ",
    "panicked at",
    "Check failed",
];

/// Of a longer sequence, only the file has the earlier cases.
const MAX_EARLIER_CASES_SHOWN: usize = 3;

/// A longer case is not worth pasting into a test, which then reads the saved file.
const MAX_INLINE_BYTES: usize = 2000;

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let others = if self.count > 1 {
            format!(" (and {} like it)", self.count - 1)
        } else {
            String::new()
        };
        writeln!(f, "FAILED {}{others}", self.title())?;
        self.detail.lines().try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
        self.remarks().try_for_each(|remark| writeln!(f, "  {remark}"))?;
        writeln!(f)?;
        if (1..=MAX_EARLIER_CASES_SHOWN).contains(&self.preceded_by.len()) {
            for (case, number) in zip(self.cases(), 1..) {
                line(f, &format!("call {number}"), case.call.op())?;
                self.write_arguments(f, case)?;
                writeln!(f)?;
            }
        } else {
            self.write_arguments(f, &self.case)?;
            writeln!(f)?;
        }
        self.write_answers(f)?;
        write_log(f, "stderr", from_crash_heading(&self.stderr), STDERR_LINES)?;
        if !self.identity.has_scripts || self.actual.is_some() || !self.stderr.is_empty() {
            writeln!(f)?;
        }
        line(f, "case", &self.case.id.to_string())?;
        line(f, "classes", &self.classes.join(" "))?;
        if !self.also_in.is_empty() {
            line(f, "also in", &self.also_in.join(", "))?;
        }
        self.saved.as_ref().map_or(Ok(()), |path| self.write_replay(f, path))?;
        self.notes.iter().try_for_each(|(label, text)| line(f, label, text))?;
        if self.identity.has_scripts { Ok(()) } else { self.write_test(f) }
    }
}

impl Failure {
    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        self.explanation().into_iter().chain(self.caveat())
    }

    /// What would make a wrong answer of arithmetic right, in words.
    fn explanation(&self) -> Option<String> {
        let dtype = self.corrected.as_ref().filter(|_| !self.would_pass_with.is_empty())?.dtype();
        let changes = self.would_pass_with.iter().map(|(&key, value)| {
            let cause = match (key, value.as_str()) {
                ("grade", "mixed") => format!("terms rounded to {dtype}"),
                ("grade", "tf32") => "a product in TF32".into(),
                ("grade", _) if self.has_overflowed() => {
                    format!("a step that leaves the range of {dtype}")
                }
                ("grade", _) => format!("a {dtype} accumulator"),
                ("causal_alignment", side) => format!("a mask aligned at the {side}"),
                ("no_key", _) => "another convention for a query that sees no key".into(),
                ("nan_in_max", _) => "another convention for NaN".into(),
                _ => "another convention for an empty row".into(),
            };
            (cause, format!("{key}={value:?}"))
        });
        let (causes, settings): (Vec<_>, Vec<_>) = changes.unzip();
        let (causes, settings) = (causes.join(" and "), settings.join(" and "));
        Some(format!("This looks like {causes}. If that is meant, declare {settings}."))
    }

    /// Whether a wrong cell is NaN or infinite.
    fn has_overflowed(&self) -> bool {
        let (Some(right), Some(Answer::Ok(Value::Tensor(actual)))) =
            (&self.corrected, &self.actual)
        else {
            return false;
        };
        zip(read_floats(right), read_floats(actual))
            .any(|(a, b)| !a.is_nan() && a != b && !b.is_finite())
    }

    /// What a reader must know if the case is not the whole story.
    fn caveat(&self) -> Option<String> {
        Some(match (self.repeats, self.preceded_by.len()) {
            (Repeats::Alone, _) => return None,
            (Repeats::InSequence, 1) => {
                "It does not repeat alone, but it does after 1 earlier case, which may be the cause.".into()
            }
            (Repeats::InSequence, count) => {
                format!("It does not repeat alone, but it does after {count} earlier cases.")
            }
            (Repeats::NotAlways, 0) => {
                "It does not repeat alone, so it comes of earlier cases or of chance.".into()
            }
            (Repeats::NotAlways, count) => format!(
                "It does not repeat alone, and only sometimes after {count} earlier cases."
            ),
            _ if self.identity.is_isolated || self.symptom.is_breakdown() => {
                "It was not tried again in a new process, so an earlier case may be the cause.".into()
            }
            _ => return None,
        })
    }

    fn write_arguments(&self, f: &mut fmt::Formatter<'_>, case: &Case) -> fmt::Result {
        for (name, text) in case.call.0.describe() {
            line(f, &name, &excerpt(&abridged(&text), 0))?;
        }
        if case.setup == Setup::default() || self.identity.has_scripts {
            return Ok(());
        }
        line(f, "setup", &serde_json::to_string(&case.setup).map_err(|_| fmt::Error)?)
    }

    /// The expected answer and the actual one, and whether both are results.
    pub(super) fn answers(&self) -> ([Option<Shown>; 2], bool) {
        let names = InputNames::of(&self.case.call.0.shapes());
        let shown = |answer: &Answer| match answer {
            Answer::Ok(value) => Shown::value(names.name_unknowns(value.clone())),
            other => Shown::answer(other),
        };
        // Cells that are within their range should not look like differences.
        let corrected = self.corrected.clone().map(|it| Answer::Ok(it.into()));
        let expected = corrected.as_ref().or(self.case.expect.as_ref());
        let answers = [expected, self.actual.as_ref()];
        let are_results = matches!(answers, [Some(Answer::Ok(_)), Some(Answer::Ok(_))]);
        (answers.map(|it| it.map(shown)), are_results)
    }

    fn write_answers(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (answers, are_results) = self.answers();
        let mut texts = answers.each_ref().map(|answer| answer.as_ref().map(Shown::to_string));
        let is_long = texts.iter().flatten().any(|text| text.chars().count() > LINE_CHARS);
        let mut extent = None;
        match (&self.corrected, &self.actual) {
            (Some(right), Some(Answer::Ok(Value::Tensor(actual))))
                if is_long && right.shape() == actual.shape() =>
            {
                let first = zip(elements(right), elements(actual)).position(|(a, b)| a != b);
                let position = self.cell.as_ref().map(|cell| cell.position).or(first);
                texts = [right, actual].map(|tensor| Some(window(tensor, position?)));
                extent = extent_of_differences([right, actual]);
            }
            _ if !are_results => {
                texts = answers.each_ref().map(|answer| answer.as_ref().map(abridged))
            }
            _ => {}
        }
        let [expected, actual] = texts;
        let difference =
            expected.as_ref().zip(actual.as_ref()).filter(|(a, b)| are_results && a != b);
        let difference =
            difference.map(|(a, b)| zip(a.chars(), b.chars()).take_while(|(a, b)| a == b).count());
        let start =
            difference.filter(|&at| at > LINE_CHARS - 20).map_or(0, |at| at - LINE_CHARS / 2);
        for (label, text) in [("expected", expected), ("actual", actual)] {
            text.map_or(Ok(()), |text| line(f, label, &excerpt(&text, start)))?;
        }
        difference.map_or(Ok(()), |at| line(f, "", &format!("{:>1$}", "^", at - start + 1)))?;
        extent.map_or(Ok(()), |extent| line(f, "wrong cells", &extent))?;
        match &self.actual {
            Some(Answer::Error { message, .. }) => {
                write_log(f, "", message.split_once('\n').unwrap_or_default().1, MESSAGE_LINES)
            }
            _ => Ok(()),
        }
    }

    fn write_replay(&self, f: &mut fmt::Formatter<'_>, path: &Path) -> fmt::Result {
        line(f, "saved", &path.to_string_lossy())?;
        if self.identity.replay.is_empty() {
            return Ok(());
        }
        let is_like_a_flag = path.to_string_lossy().starts_with('-');
        let path = if is_like_a_flag { &Path::new(".").join(path) } else { path };
        let words =
            self.identity.replay.iter().map(|it| &**it).chain([path.as_os_str()]).map(shell_word);
        line(f, "replay", &words.collect::<Vec<_>>().join(" "))
    }

    fn write_test(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = self.case.to_string();
        let case = match &self.saved {
            _ if json.len() <= MAX_INLINE_BYTES => string_literal(&json),
            Some(path) => format!("&std::fs::read_to_string({path:?}).unwrap()"),
            None => return Ok(()),
        };
        let target = match &self.identity.replay[..] {
            [] => "your_target()".into(),
            // Its author need not write Rust.
            _ if self.identity.is_isolated => return Ok(()),
            _ => format!("jagcheck::Backend::named({:?}).unwrap()", self.target),
        };
        line(f, "test", "#[test]")?;
        line(
            f,
            "",
            &format!(
                "fn {}_{}() {{",
                self.case.call.op(),
                self.symptom.to_string().replace(' ', "_")
            ),
        )?;
        line(f, "", &format!("    let case = {case};"))?;
        line(f, "", &format!("    jagcheck::assert_conforms(&mut {target}, case);"))?;
        line(f, "", "}")
    }
}

/// A long text without the logging that came before a crash.
fn from_crash_heading(text: &str) -> &str {
    let heading = CRASH_HEADINGS.iter().filter_map(|heading| text.find(heading)).min();
    let is_long = text.lines().count() > STDERR_LINES.iter().sum();
    let before = heading.filter(|_| is_long).and_then(|at| text[..at].rfind('\n'));
    &text[before.unwrap_or(0)..]
}

/// Both ends of a text, since a stack trace may have the faulting line at either.
pub fn write_log(
    f: &mut fmt::Formatter<'_>,
    label: &str,
    text: &str,
    [top, end]: [usize; 2],
) -> fmt::Result {
    let mut lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let gap = format!("… {} more lines …", lines.len().saturating_sub(top + end));
    if lines.len() > top + end + 1 {
        lines.splice(top..lines.len() - end, [&*gap]);
    }
    zip(lines, 0..).try_for_each(|(text, at)| {
        line(f, if at == 0 { label } else { "" }, &shortened(&text.replace('\t', "    ")))
    })
}

/// A long line without its middle, since a path ends with the file and the line number.
fn shortened(text: &str) -> String {
    let letters: Vec<_> = text.chars().collect();
    match letters.len().checked_sub(LINE_CHARS).filter(|&end| end > LINE_CHARS) {
        Some(end) => {
            [&letters[..LINE_CHARS], &['…'], &letters[end..]].concat().into_iter().collect()
        }
        None => text.into(),
    }
}

fn line(f: &mut fmt::Formatter<'_>, label: &str, text: &str) -> fmt::Result {
    writeln!(f, "  {label:<12} {}", printable(text))
}

/// A line's worth of `text` from character `start`, with a mark wherever it is cut.
fn excerpt(text: &str, start: usize) -> String {
    let mut rest = text.chars().skip(start + usize::from(start > 0));
    let shown: String = rest.by_ref().take(LINE_CHARS).collect();
    format!(
        "{}{shown}{}",
        if start > 0 { "…" } else { "" },
        if rest.next().is_some() { "…" } else { "" }
    )
}

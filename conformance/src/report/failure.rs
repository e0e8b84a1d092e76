//! One failure, and how it is shown.

use std::fmt;
use std::iter::zip;
use std::path::PathBuf;

use serde::Serialize;

use crate::classes::{self, Classes};
use crate::compare::Finding;
use crate::judge::Truth;
use crate::names::InputNames;
use crate::{Answer, Backend, Case, Setup, Symptom, render};

/// Longer values are shown in part.
const LINE_CHARS: usize = 160;

/// The JSON report has more.
const STDERR_LINES: usize = 12;

/// A longer case is not worth pasting into a test, which then reads the saved file.
const MAX_INLINE_BYTES: usize = 2000;

/// A case that a target got wrong. It prints with all that is needed to act on it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The name of the target.
    pub target: String,
    /// What kind of failure it is.
    pub symptom: Symptom,
    /// The first thing that is wrong.
    pub detail: String,
    /// The case, with the right answer in `expect` if that is known.
    pub case: Case,
    /// What the target answered, if it did.
    pub actual: Option<Answer>,
    /// The input classes of the case, by which an [`ExpectedFailure`](crate::ExpectedFailure) can name it.
    pub classes: Vec<String>,
    /// How many cases failed like this.
    pub count: u64,
    /// How many cases of this op had run when the first did.
    pub found_after: u64,
    /// The file that holds the case, if it was saved.
    pub saved: Option<PathBuf>,
    /// The end of what a program wrote to standard error, if it broke down.
    pub stderr: String,
    /// The flag that names the target to `jagcheck`, and its value.
    #[serde(skip)]
    pub(crate) flag: Option<[String; 2]>,
}

impl Failure {
    pub(crate) fn new(
        target: &str,
        case: Case,
        finding: Finding,
        actual: Option<Box<Answer>>,
        truth: &Truth,
    ) -> Self {
        // A broken law puts the reference's own answer in doubt.
        let expect = (finding.symptom != Symptom::BrokenLaw).then(|| truth.expected.clone());
        let actual = actual.map(|answer| *answer);
        let classes = truth.classes.0.iter().map(ToString::to_string).collect();
        Self { actual, classes, ..Self::unshrunk(target, Case { expect, ..case }, finding) }
    }

    /// A failure for which the reference cannot be run, or need not be.
    pub(crate) fn unshrunk(
        target: &str,
        case: Case,
        Finding { symptom, detail, stderr }: Finding,
    ) -> Self {
        let mut classes = Classes::default();
        case.call.0.classify(&mut classes);
        let classes = classes.0.iter().map(ToString::to_string).collect();
        Self {
            target: target.into(),
            symptom,
            detail,
            case,
            actual: None,
            classes,
            count: 1,
            found_after: 1,
            saved: None,
            stderr,
            flag: Backend::NAMES.contains(&target).then(|| ["--backend", target].map(Into::into)),
        }
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (&self.target, self.case.call.op(), self.symptom)
            == (&other.target, other.case.call.op(), other.symptom)
    }

    /// Whether `other` has all that is special about this case, and so likely has its cause.
    pub(crate) fn explains(&self, other: &Self) -> bool {
        self.is_like(other) && self.unusual_classes().all(|it| other.classes.contains(it))
    }

    pub(crate) fn unusual_classes(&self) -> impl Iterator<Item = &String> {
        self.classes.iter().filter(|it| !classes::is_plain(it))
    }

    /// The first line of the report.
    pub(crate) fn title(&self) -> String {
        format!("{} on {}: {}", self.case.call.op(), self.target.escape_debug(), self.symptom)
    }

    fn write_answers(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = InputNames::of(&self.case.call.0.shapes());
        let shown = |answer: &Answer| match answer {
            Answer::Ok(value) => render::value(&names.name_unknowns(value.clone())),
            other => render::answer(other),
        };
        let [expected, actual] = [&self.case.expect, &self.actual].map(|it| it.as_ref().map(shown));
        let are_results =
            matches!((&self.case.expect, &self.actual), (Some(Answer::Ok(_)), Some(Answer::Ok(_))));
        let difference =
            expected.as_ref().zip(actual.as_ref()).filter(|(a, b)| are_results && a != b);
        let difference =
            difference.map(|(a, b)| zip(a.chars(), b.chars()).take_while(|(a, b)| a == b).count());
        let start =
            difference.filter(|&at| at > LINE_CHARS - 20).map_or(0, |at| at - LINE_CHARS / 2);
        for (label, text) in [("expected", expected), ("actual", actual)] {
            text.map_or(Ok(()), |text| line(f, label, &excerpt(&text, start)))?;
        }
        difference.map_or(Ok(()), |at| line(f, "", &format!("{:>1$}", "^", at - start + 1)))
    }

    fn write_test(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = self.case.to_string();
        let case = match &self.saved {
            _ if json.len() <= MAX_INLINE_BYTES => string_literal(&json),
            Some(path) => format!("&std::fs::read_to_string({path:?}).unwrap()"),
            None => return Ok(()),
        };
        let target = match &self.flag {
            Some([flag, name]) if flag == "--backend" => {
                format!("jagcheck::Backend::named({name:?}).unwrap()")
            }
            // Its author need not write Rust.
            Some(_) => return Ok(()),
            None => "your_target()".into(),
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

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let others = if self.count > 1 {
            format!(" (and {} like it)", self.count - 1)
        } else {
            String::new()
        };
        writeln!(f, "FAILED {}{others}\n  {}\n", self.title(), printable(&self.detail))?;
        for (name, text) in render::arguments(&self.case.call) {
            line(f, &name, &excerpt(&text, 0))?;
        }
        if self.case.setup != Setup::default() {
            line(f, "setup", &serde_json::to_string(&self.case.setup).map_err(|_| fmt::Error)?)?;
        }
        writeln!(f)?;
        self.write_answers(f)?;
        let lines: Vec<_> = self.stderr.lines().filter(|line| !line.trim().is_empty()).collect();
        for (at, text) in lines[lines.len().saturating_sub(STDERR_LINES)..].iter().enumerate() {
            line(f, if at == 0 { "stderr" } else { "" }, &excerpt(text, 0))?;
        }
        writeln!(f)?;
        line(f, "case", &self.case.id.to_string())?;
        line(f, "classes", &self.classes.join(" "))?;
        if let Some(path) = self.saved.as_ref().map(|path| path.to_string_lossy()) {
            line(f, "saved", &path)?;
            let path = if path.starts_with('-') { format!("./{path}").into() } else { path };
            if let Some([flag, value]) = &self.flag
                && let Ok(words) = shlex::try_join([&**flag, value, &path])
            {
                line(f, "replay", &format!("jagcheck replay {words}"))?;
            }
        }
        self.write_test(f)
    }
}

fn line(f: &mut fmt::Formatter<'_>, label: &str, text: &str) -> fmt::Result {
    writeln!(f, "  {label:<12} {}", printable(text))
}

/// Text from a case or a target must not move a terminal's cursor or reorder its line.
pub fn printable(text: &str) -> String {
    let shown = |letter: char| match letter {
        '"' | '\'' | '\\' => letter.to_string(),
        _ => letter.escape_debug().to_string(),
    };
    text.chars().map(shown).collect()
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

/// A raw string if one can hold `text` as it is, since JSON is full of quotes.
fn string_literal(text: &str) -> String {
    let hashes =
        ["#", "##", "###"].into_iter().find(|hashes| !text.contains(&format!("\"{hashes}")));
    match hashes.filter(|_| printable(text) == text) {
        Some(hashes) => format!("r{hashes}\"{text}\"{hashes}"),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_end_a_literal_early() {
        assert_eq!(string_literal(r#"["n"]"#), r##"r#"["n"]"#"##);
        assert_eq!(string_literal(r##"["#0"]"##), r###"r##"["#0"]"##"###);
        assert_eq!(string_literal("\"\u{202e}"), r#""\"\u{202e}""#);
    }
}

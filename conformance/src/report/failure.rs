//! One failure, and which others likely have its cause.
//!
//! One bug can fail thousands of cases, so failures are grouped. Shrinking removes whatever a failure
//! does not need, so the unusual input classes that are left, such as `empty-row`, describe its cause.
//! A shrunk failure *explains* any other with the same op, symptom and wording that has all those
//! classes, and absorbs it. If a later failure shrinks to fewer classes, it takes the group over. Two
//! that differ only in their dtype are *twins*, and are one group too.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use jagcheck_types::AnyTensor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::answer::Answer;
use crate::model::caller::WrongCell;
use crate::model::case::Case;
use crate::model::classes::{Classes, is_plain};
use crate::model::escape::printable;
use crate::model::finding::{Cause, Finding, Symptom};
use crate::op::truth::Truth;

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
    /// The file that holds the case, after any that precede it, if it was saved.
    #[serde(serialize_with = "as_text")]
    pub saved: Option<PathBuf>,
    /// What a program wrote to standard error, if it broke down; of a long text, both ends.
    pub stderr: String,
    /// Whether it came again in a new process.
    pub repeats: Repeats,
    /// The cases that must run before this one for it to fail.
    pub preceded_by: Vec<Case>,
    /// The classes of other dtypes, such as `dtype:int8`, in which it fails in the same way.
    pub also_in: Vec<String>,
    /// For arithmetic, the looser grade or other conventions under which the answer is right, as
    /// the capabilities to declare.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub would_pass_with: BTreeMap<&'static str, String>,
    /// For arithmetic, the target's answer with its wrong cells put right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) corrected: Option<AnyTensor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) script: Option<Script>,
    /// What to declare, if the kernel was never meant to take its case.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) hints: Vec<String>,
    #[serde(skip)]
    pub(crate) cell: Option<Box<WrongCell>>,
    #[serde(skip)]
    pub(crate) cause: Option<Cause>,
    /// More lines for the end of its text, each with its label.
    #[serde(skip)]
    pub(crate) notes: Vec<(String, String)>,
    pub(crate) identity: Arc<Identity>,
}

/// A program in another language that shows a failure.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Script {
    /// It has not been written yet.
    Text(String),
    File(PathBuf),
    /// There is none, for this reason.
    Lacking(String),
}

/// What came of trying a failure again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Repeats {
    /// The case fails as the first of a new process.
    Alone,
    /// It fails in a new process only after the cases in [`Failure::preceded_by`].
    InSequence,
    /// It did not fail again, or not each time.
    NotAlways,
    /// No new process was tried: the target has none of its own, or the run had to end.
    Untried,
}

impl Failure {
    pub(crate) fn new(target: &Arc<Identity>, case: Case, finding: Finding, truth: &Truth) -> Self {
        // A broken law puts the reference's own answer in doubt.
        let expect = truth.expected().filter(|_| finding.symptom != Symptom::BrokenLaw).cloned();
        let classes = truth.classes.0.iter().map(ToString::to_string).collect();
        Self { classes, ..Self::unshrunk(target, Case { expect, ..case }, finding) }
    }

    /// A failure for which the reference cannot be run, or need not be.
    pub(crate) fn unshrunk(
        target: &Arc<Identity>,
        case: Case,
        Finding { symptom, detail, stderr, cause }: Finding,
    ) -> Self {
        let mut classes = Classes::default();
        case.call.0.classify(&mut classes);
        let classes = classes.0.iter().map(ToString::to_string).collect();
        Self {
            target: target.name.clone(),
            symptom,
            detail,
            case,
            actual: None,
            classes,
            count: 1,
            found_after: 1,
            saved: None,
            stderr,
            repeats: Repeats::Untried,
            preceded_by: Vec::new(),
            also_in: Vec::new(),
            would_pass_with: BTreeMap::new(),
            corrected: None,
            script: None,
            hints: Vec::new(),
            cell: None,
            cause,
            notes: Vec::new(),
            identity: target.clone(),
        }
    }

    /// Every case that it takes, in order.
    pub(crate) fn cases(&self) -> impl Iterator<Item = &Case> {
        self.preceded_by.iter().chain([&self.case])
    }

    /// Whether the target and the symptom are the same, and the wording of any message.
    pub(crate) fn has_signs_of(&self, other: &Self) -> bool {
        (&self.target, self.symptom) == (&other.target, other.symptom)
            && self.message().map(wording) == other.message().map(wording)
    }

    /// Whether this could be a simpler form of `other`. A loose grade can hide any fault in a large
    /// case, and plain values tie by chance. So a simpler one may lose such an excuse, but not gain it.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.case.call.op() == other.case.call.op()
            && self.has_signs_of(other)
            && (self.cause != Some(Cause::Tie) || other.cause == self.cause)
            && self
                .would_pass_with
                .iter()
                .all(|(key, it)| other.would_pass_with.get(key) == Some(it))
    }

    /// Whether its case is not enough to bring it about, so that its classes mean little.
    pub(crate) fn needs_history(&self) -> bool {
        matches!(self.repeats, Repeats::InSequence | Repeats::NotAlways)
    }

    /// Whether `other` has all that is special about this case, and so likely has its cause.
    pub(crate) fn explains(&self, other: &Self) -> bool {
        if self.needs_history() || other.needs_history() {
            return self.needs_history() && other.needs_history() && self.has_signs_of(other);
        }
        let is_in = |class: &String| other.classes.contains(class);
        let is_shared = |class| is_in(class) || (is_dtype(class) && self.also_in.iter().any(is_in));
        // Lost precision shrinks to many forms, and a grade or a convention names its cause better.
        let has_same_advice =
            !self.would_pass_with.is_empty() && self.would_pass_with == other.would_pass_with;
        (has_same_advice || self.unusual_classes().all(is_shared)) && self.is_like(other)
    }

    /// Whether two shrunk cases differ in nothing unusual but their dtype.
    pub(crate) fn is_twin_of(&self, other: &Self) -> bool {
        let rest = |it: &Self| {
            it.unusual_classes().filter(|it| !is_dtype(it)).cloned().collect::<Vec<_>>()
        };
        !self.needs_history()
            && !other.needs_history()
            && rest(self) == rest(other)
            && self.is_like(other)
    }

    /// Counts `other` as more of the same.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.found_after = self.found_after.min(other.found_after);
        if !self.needs_history() && self.unusual_classes().any(|class| is_dtype(class)) {
            let dtypes = other.classes.into_iter().chain(other.also_in).filter(|it| is_dtype(it));
            self.also_in.extend(dtypes.filter(|it| !self.classes.contains(it)));
            self.also_in.sort_unstable();
            self.also_in.dedup();
        }
    }

    pub(crate) fn unusual_classes(&self) -> impl Iterator<Item = &String> {
        self.classes.iter().filter(|it| !is_plain(it, self.case.call.0.profile()))
    }

    /// The first line of the report.
    pub(crate) fn title(&self) -> String {
        format!("{} on {}: {}", self.case.call.op(), printable(&self.target), self.symptom)
    }

    /// What the target itself said was wrong.
    fn message(&self) -> Option<&str> {
        match (self.symptom, &self.actual) {
            (Symptom::Refused, Some(Answer::Error { message, .. })) => Some(message),
            (Symptom::Panic, _) => Some(&self.detail),
            _ => None,
        }
    }
}

fn is_dtype(class: &str) -> bool {
    class.starts_with("dtype:")
}

/// A path need not be UTF-8, and that must not cost the report.
fn as_text<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(serializer)
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Identity {
    #[serde(skip)]
    pub name: String,
    /// The command that runs a saved case on it, but for the file. Empty if there is none.
    #[serde(serialize_with = "as_words", deserialize_with = "from_words")]
    pub replay: Vec<OsString>,
    pub is_isolated: bool,
    /// Its failures come with a script in its own language, in place of a test in Rust.
    pub has_scripts: bool,
}

fn as_words<S: Serializer>(words: &[OsString], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(words.iter().map(|word| word.to_string_lossy()))
}

fn from_words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<OsString>, D::Error> {
    Ok(Vec::<String>::deserialize(deserializer)?.into_iter().map(Into::into).collect())
}

/// Words that name a type or a value, and so change with the input.
const DATA_WORDS: &str = "bool string str bytes object void byte char short int long half float \
    double complex complexfloat complexdouble dtype true false none null nan inf e j b";

/// The words of a message's first line, without the numbers, lists and dtypes in it.
///
/// A place such as `kernel.py:12` is kept whole, since two bare assertions differ in nothing else.
pub fn wording(message: &str) -> String {
    let mut depth = 0_usize;
    let outside_lists = |&letter: &char| {
        depth += usize::from(letter == '[');
        let is_outside = depth == 0;
        depth = depth.saturating_sub(usize::from(letter == ']'));
        is_outside
    };
    let line: String =
        message.lines().next().unwrap_or_default().chars().filter(outside_lists).collect();
    let words = line.split_whitespace().flat_map(|token| match is_place(token) {
        true => vec![token],
        false => token.split(|it: char| !it.is_alphanumeric()).filter(|it| is_word(it)).collect(),
    });
    words.collect::<Vec<_>>().join(" ")
}

fn is_place(token: &str) -> bool {
    token.split_once(':').is_some_and(|(file, line)| {
        let extension = file.rsplit_once('.').map_or("", |(_, extension)| extension);
        extension.starts_with(char::is_alphabetic) && line.starts_with(char::is_numeric)
    })
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text.chars().all(char::is_alphabetic)
        && !DATA_WORDS.split_whitespace().any(|word| word.eq_ignore_ascii_case(text))
}

#[cfg(test)]
mod tests {
    use super::wording;

    #[test]
    fn data_makes_no_difference_but_words_and_places_do() {
        let alike = [
            "ValueError: cannot put shape (2,) of float32 into [['a'], -1.5e+30] (pad.py:7)\n  more",
            "ValueError: cannot put shape (30, 4) of 'Bool' into nan (pad.py:7)",
        ];
        assert_eq!(alike.map(wording), ["ValueError cannot put shape of into (pad.py:7)"; 2]);
        assert_ne!(wording("AssertionError: (pad.py:7)"), wording("AssertionError: (pad.py:9)"));
        assert_ne!(wording("no rows"), wording("no width"));
    }
}

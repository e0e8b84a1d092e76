//! One failure, and which others likely have its cause.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use jagcheck_types::AnyTensor;
use serde::{Deserialize, Serialize, Serializer};

use crate::model::answer::Answer;
use crate::model::case::Case;
use crate::model::classes::{Classes, is_plain};
use crate::model::escape::printable;
use crate::model::examination::Evidence;
use crate::model::finding::{Finding, Symptom};
use crate::report::identity::Identity;
use crate::report::wording::wording;
use crate::spec::truth::Truth;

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
    pub(crate) evidence: Option<Box<Evidence>>,
    /// More lines for the end of its text, each with its label.
    #[serde(skip)]
    pub(crate) notes: Vec<(String, String)>,
    #[serde(serialize_with = "unshared")]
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
    pub(crate) fn new(
        target: &Arc<Identity>,
        case: Case,
        finding: Finding,
        actual: Option<Answer>,
        truth: &Truth,
    ) -> Self {
        // A broken law puts the reference's own answer in doubt.
        let expect = (finding.symptom != Symptom::BrokenLaw).then(|| truth.expected.clone());
        let classes = truth.classes.0.iter().map(ToString::to_string).collect();
        Self { actual, classes, ..Self::unshrunk(target, Case { expect, ..case }, finding) }
    }

    /// A failure that an op's own examination has found. Its case has no one right answer.
    pub(crate) fn examined(
        target: &Arc<Identity>,
        case: Case,
        finding: Finding,
        actual: Option<Answer>,
        evidence: Option<Box<Evidence>>,
    ) -> Self {
        let classes = Classes::of(&case, None).0.iter().map(ToString::to_string).collect();
        let shown = evidence.as_ref().map(|it| (it.corrected.clone(), it.would_pass_with.clone()));
        let (corrected, would_pass_with) = shown.unwrap_or_default();
        let bare = Self::unshrunk(target, case, finding);
        Self { actual, classes, corrected, would_pass_with, evidence, ..bare }
    }

    /// A failure for which the reference cannot be run, or need not be.
    pub(crate) fn unshrunk(
        target: &Arc<Identity>,
        case: Case,
        Finding { symptom, detail, stderr }: Finding,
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
            evidence: None,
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
    /// case, so a simpler one may lose what it would pass with, but not gain it.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.case.call.op() == other.case.call.op()
            && self.has_signs_of(other)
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

fn unshared<S: Serializer>(identity: &Arc<Identity>, serializer: S) -> Result<S::Ok, S::Error> {
    Identity::serialize(identity, serializer)
}

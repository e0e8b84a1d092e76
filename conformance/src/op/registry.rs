//! A set of ops by name, which alone can make sense of a file or an input class that names one.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jagcheck_types::Limits;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::answer::{Answer, ErrorForm};
use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Line};
use crate::model::classes::CAUSES;
use crate::model::error::HarnessError;
use crate::model::finding::ExpectedFailure;
use crate::model::json::{check_depth, files_at, for_each_line, has_extension, parse_line};
use crate::op::entry::Entry;
use crate::op::interface::Op;

/// The ops that a run knows. The default has the built-in ones, and you can add your own.
///
/// A [`Kernel`](crate::Kernel) brings its op along, so a registry is needed only to read saved
/// cases of your op, to check a [`Program`](crate::Program) on it, or for a command of your own.
#[derive(Clone, Debug)]
pub struct Registry {
    entries: Vec<Arc<Entry>>,
    /// How many of them it began with and still has. Those come first.
    built_in: usize,
    aliases: &'static [Alias],
}

/// An op that only `check()` in Python runs. Elsewhere, its cases are read as another op's.
#[derive(Debug)]
pub struct Alias {
    pub name: &'static str,
    pub parse: fn(&str) -> serde_json::Result<Case>,
}

// Ops are only ever borrowed immutably, so a panic leaves none half changed.
impl UnwindSafe for Registry {}
impl RefUnwindSafe for Registry {}

impl Registry {
    /// Adds an op, after those that it has. It replaces a built-in op of its name, so that a new
    /// release never takes a name from you.
    ///
    /// # Errors
    /// If another op of yours has its name, or that is not [of the right form](Op::name).
    pub fn add(&mut self, op: impl Op) -> Result<(), HarnessError> {
        self.insert(Entry::new(op).into())
    }

    /// The name of every op.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.entries.iter().map(|entry| entry.name)
    }

    pub(crate) fn of(entries: impl IntoIterator<Item = Entry>, aliases: &'static [Alias]) -> Self {
        let entries: Vec<_> = entries.into_iter().map(Arc::new).collect();
        Self { built_in: entries.len(), entries, aliases }
    }

    pub(crate) fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    /// The ops that were added to it.
    pub(crate) fn own_entries(&self) -> &[Arc<Entry>] {
        &self.entries[self.built_in..]
    }

    pub(crate) fn find(&self, name: &str) -> Result<&Arc<Entry>, HarnessError> {
        let found = self.entries.iter().find(|entry| entry.name == name);
        found.ok_or_else(|| HarnessError::unknown("op", name, self.names()))
    }

    /// A case of the op of this name, with these `args` and nothing else yet.
    pub(crate) fn parse_args(&self, name: &str, args: &str) -> Result<Case, HarnessError> {
        match (self.find(name), self.aliases.iter().find(|alias| alias.name == name)) {
            (Err(_), Some(alias)) => Ok((alias.parse)(args)?),
            (entry, _) => Ok(entry?.op.parse(args)?),
        }
    }

    /// Whether it can read the cases of an op.
    pub(crate) fn can_parse(&self, name: &str) -> bool {
        self.names().chain(self.aliases.iter().map(|alias| alias.name)).any(|own| own == name)
    }

    /// Adds those of `entries` that it does not have yet.
    pub(crate) fn merge(&mut self, entries: &[Arc<Entry>]) -> Result<(), HarnessError> {
        for entry in entries {
            if !self.has(entry) {
                self.insert(entry.clone())?;
            }
        }
        Ok(())
    }

    /// Whether it has this very op, and not only one of its name.
    fn has(&self, entry: &Entry) -> bool {
        self.entries.iter().any(|it| (it.name, it.type_id) == (entry.name, entry.type_id))
    }

    /// Refuses capabilities within which nothing can be drawn, or that name an unknown op.
    pub(crate) fn validate(&self, capabilities: &Capabilities) -> Result<(), HarnessError> {
        capabilities.ops.iter().try_for_each(|name| self.find(name).map(drop))?;
        capabilities.validate()
    }

    fn insert(&mut self, entry: Arc<Entry>) -> Result<(), HarnessError> {
        // A name becomes part of file names and of a test function's.
        let name = entry.name;
        let is_plain = name.starts_with(|it: char| it.is_ascii_lowercase())
            && name.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '_'));
        if let Some(position) = self.entries[..self.built_in].iter().position(|it| it.name == name)
        {
            self.entries.remove(position);
            self.built_in -= 1;
        }
        let flaw = match (is_plain, self.find(name)) {
            (false, _) => "must be lowercase letters, digits and _, and start with a letter",
            (true, Ok(_)) => "is taken",
            (true, Err(_)) => {
                self.entries.push(entry);
                return Ok(());
            }
        };
        Err(HarnessError::Malformed(format!("the op name {name:?} {flaw}")))
    }
}

/// Those that the kit gives. Each op lists its own in its profile.
const SHARED: &str = "
    cells>2^31 cut cut-left default:infinity default:integer-extreme default:integer>2^53
    default:nan default:negative-zero default:subnormal depth>32 dict dtype:bfloat16 dtype:bool
    dtype:complex128 dtype:complex64 dtype:float16 dtype:float32 dtype:float64
    dtype:float8_e4m3fn dtype:float8_e5m2 dtype:int16 dtype:int32 dtype:int64 dtype:int8
    dtype:string dtype:uint16 dtype:uint32 dtype:uint64 dtype:uint8
    empty-container empty-outer-row empty-piece empty-row extended full-rank-default
    index:int32 index:int64 infinity inner-axes integer-extreme integer>2^53 invalid length>1024
    length>32 length>65535 list low-rank-default misaligned named-size nan negative-axis
    negative-zero no-leaves no-rows no-values only-rest other-row-count outer-axes pad-left
    padding-options partition:FIRST_DIM_SIZE partition:ROW_LENGTHS partition:ROW_LIMITS
    partition:ROW_SPLITS partition:ROW_STARTS partition:VALUE_ROWIDS pieces>1024 pieces>32
    pieces>65535 ragged-rank:0 ragged-rank:1 ragged-rank:2 ragged-rank:3 ragged-rank:4
    ragged-rank:5 ragged-rank:6 ragged-rank>6 rank>8 rest rows>1024 rows>32 rows>65535 scalar
    size>int32 skewed subnormal tensor-default threads tuple unknown-rank unknown-size
    unsorted-keys valid wide-offsets zero-size
";

impl Registry {
    fn class_names(&self) -> impl Iterator<Item = &'static str> {
        let own = self.entries().iter().flat_map(|entry| entry.profile.classes);
        SHARED.split_whitespace().chain(CAUSES.iter().chain(own).copied())
    }

    /// If `name` is no class, says so, with the class that is most like it.
    pub(crate) fn complaint_about(&self, name: &str) -> Option<String> {
        let likeness = |known: &&str| strsim::jaro_winkler(name, known);
        let nearest = self.class_names().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
        (nearest != name)
            .then(|| format!("{name:?}, which is no input class (the nearest is {nearest:?})"))
    }

    /// Makes `without` say what it does. It loses what is no class, which is returned as complaints.
    ///
    /// An input is only in the class with the highest bound that it passes, so with one such as
    /// `rows>32` it gains those above.
    pub(crate) fn resolve_without(&self, capabilities: &mut Capabilities) -> Vec<String> {
        let mut complaints = Vec::new();
        for asked in std::mem::take(&mut capabilities.without) {
            if let Some(complaint) = self.complaint_about(&asked) {
                complaints.push(complaint);
                continue;
            }
            for class in
                self.class_names().filter(|&class| class == asked || is_above(class, &asked))
            {
                if capabilities.takes_class(class) {
                    capabilities.without.push(class.into());
                }
            }
        }
        complaints
    }
}

fn is_above(class: &str, other: &str) -> bool {
    fn bound(class: &str) -> Option<(&str, u64)> {
        class.split_once('>').and_then(|(what, bound)| Some((what, bound.parse().ok()?)))
    }
    bound(class).zip(bound(other)).is_some_and(|(a, b)| a.0 == b.0 && a.1 > b.1)
}

/// The name of any op that a test in Python describes. Only that test can read its cases.
pub const PYTHON_OP: &str = "own_op";

/// That of the cases which `check()` saved at version 1.
pub const FIRST_CHECK_EXTENSION: &str = "ndjson";

/// The op that the name of a saved failure starts with.
pub fn saved_op(file: &Path) -> Option<&str> {
    Some(file.file_stem()?.to_str()?.split_once('-')?.0)
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Expect<'a> {
    Ok(#[serde(borrow)] &'a RawValue),
    Error(ErrorForm),
}

impl Registry {
    /// Reads one line of JSON.
    ///
    /// # Errors
    /// If it is not a case of a known operation. Arguments that the operation must refuse are
    /// no error here.
    pub fn parse_case(&self, line: &str, limits: &Limits) -> Result<Case, HarnessError> {
        check_depth(line, limits)?;
        let Line::<Expect> { id, op, args, setup, expect } = parse_line(line)?;
        let case = self.parse_args(&op, args.get())?;
        let expect = match expect {
            None => None,
            Some(Expect::Ok(value)) => Some(Answer::Ok(case.call.0.read_answer(value.get())?)),
            Some(Expect::Error(error)) => Some(error.into()),
        };
        Ok(Case { id, setup: setup.unwrap_or_default(), expect, ..case })
    }

    /// Reads a file of JSON Lines, or every file of cases in a folder and below it, in the order
    /// of their names. A case with no id is named by its file and line.
    ///
    /// # Errors
    /// If the file cannot be read, or at its first line that is not a case.
    pub fn read_cases(&self, path: &Path, limits: &Limits) -> Result<Vec<Case>, HarnessError> {
        let mut cases = Vec::new();
        for file in self.case_files(path)? {
            for_each_line(&file, |number, line| {
                let mut case = self.parse_case(line, limits)?;
                if case.id.is_null() {
                    case.id = format!("{}:{number}", file.display()).into();
                }
                cases.push(case);
                Ok(())
            })?;
        }
        Ok(cases)
    }

    /// `path` itself, or the files of cases in that folder and below it.
    pub(crate) fn case_files(&self, path: &Path) -> Result<Vec<PathBuf>, HarnessError> {
        files_at(path, "jsonl", |file| {
            let op = saved_op(file).unwrap_or_default();
            match has_extension(file, "jsonl") {
                true => op != PYTHON_OP || self.can_parse(op),
                false => has_extension(file, FIRST_CHECK_EXTENSION) && self.can_parse(op),
            }
        })
    }

    /// Reads a file of expected failures.
    ///
    /// # Errors
    /// If the file cannot be read, or at its first line that is malformed or names no op.
    pub fn read_expected_failures(
        &self,
        path: &Path,
    ) -> Result<Vec<ExpectedFailure>, HarnessError> {
        let mut all = Vec::new();
        for_each_line(path, |_, line| {
            let entry: ExpectedFailure = parse_line(line)?;
            self.find(&entry.op)?;
            all.push(entry);
            Ok(())
        })?;
        Ok(all)
    }
}

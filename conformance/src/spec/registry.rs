//! A set of ops, by name.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::model::capabilities::Capabilities;
use crate::model::error::HarnessError;
use crate::spec::entry::Entry;
use crate::spec::op::Op;

/// The ops that a run knows. The default has the built-in ones, and you can add your own.
///
/// A [`Kernel`](crate::Kernel) brings its op along, so a registry is needed only to read saved
/// cases of your op, to check a [`Program`](crate::Program) on it, or for a command of your own.
#[derive(Clone, Debug)]
pub struct Registry(Vec<Arc<Entry>>);

// Ops are only ever borrowed immutably, so a panic leaves none half changed.
impl UnwindSafe for Registry {}
impl RefUnwindSafe for Registry {}

impl Registry {
    /// Adds an op, after those that it has. It replaces a built-in op of its name that is newer
    /// than jagcheck 0.1.0, so that a new release never takes a name from you.
    ///
    /// # Errors
    /// If its name is taken, or is not [of the right form](Op::name).
    pub fn add(&mut self, op: impl Op) -> Result<(), HarnessError> {
        self.insert(Entry::new(op).into())
    }

    /// The name of every op.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|entry| entry.name)
    }

    pub(crate) fn of(entries: impl IntoIterator<Item = Entry>) -> Self {
        Self(entries.into_iter().map(Arc::new).collect())
    }

    pub(crate) fn entries(&self) -> &[Arc<Entry>] {
        &self.0
    }

    pub(crate) fn find(&self, name: &str) -> Result<&Arc<Entry>, HarnessError> {
        let found = self.0.iter().find(|entry| entry.name == name);
        found.ok_or_else(|| HarnessError::unknown("op", name, self.names()))
    }

    /// Adds those of `entries` that it does not have yet.
    pub(crate) fn merge(&mut self, entries: &[Arc<Entry>]) -> Result<(), HarnessError> {
        for entry in entries {
            let gives_way = entry.profile.yields_its_name && self.find(entry.name).is_ok();
            if !self.has(entry) && !gives_way {
                self.insert(entry.clone())?;
            }
        }
        Ok(())
    }

    /// Whether it has this very op, and not only one of its name.
    pub(crate) fn has(&self, entry: &Entry) -> bool {
        self.0.iter().any(|it| (it.name, it.type_id) == (entry.name, entry.type_id))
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
        self.0.retain(|it| it.name != name || !it.profile.yields_its_name);
        let flaw = match (is_plain, self.find(name)) {
            (false, _) => "must be lowercase letters, digits and _, and start with a letter",
            (true, Ok(_)) => "is taken",
            (true, Err(_)) => {
                self.0.push(entry);
                return Ok(());
            }
        };
        Err(HarnessError::Malformed(format!("the op name {name:?} {flaw}")))
    }
}

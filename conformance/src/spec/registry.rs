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
pub struct Registry {
    entries: Vec<Arc<Entry>>,
    /// How many of them it began with and still has. Those come first.
    built_in: usize,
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

    pub(crate) fn of(entries: impl IntoIterator<Item = Entry>) -> Self {
        let entries: Vec<_> = entries.into_iter().map(Arc::new).collect();
        Self { built_in: entries.len(), entries }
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

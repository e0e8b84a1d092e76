//! The columns of lists that some lines of JSON have.

use std::collections::BTreeSet;

use jiter::{Jiter, JiterError, Peek};

use crate::data::json::batch::parser;

#[derive(Default)]
pub struct Names {
    /// Those that are keys of a line.
    outer: BTreeSet<String>,
    /// Those that are fields of the objects within it, as `outer.field`.
    inner: BTreeSet<String>,
    /// The names of objects, and of lists of them.
    parents: BTreeSet<String>,
}

impl Names {
    pub fn add(&mut self, line: &str) -> Result<(), JiterError> {
        // Skipping refuses a line that nests deeply enough to overflow the stack.
        parser(line.as_bytes()).next_skip()?;
        let mut json = parser(line.as_bytes());
        match json.peek()? {
            Peek::Object => self.visit_fields(&mut json, None, false),
            _ => Ok(()),
        }
    }

    /// Those to choose from when none is named: the keys of the lines, unless only fields hold lists.
    pub fn nearest(&self) -> Vec<&str> {
        let outer = self.leaves(&self.outer);
        if outer.is_empty() { self.leaves(&self.inner) } else { outer }
    }

    pub fn all(&self) -> Vec<&str> {
        [self.leaves(&self.outer), self.leaves(&self.inner)].concat()
    }

    /// Whether there are several, and each has a number in its path, as a row's index is.
    pub fn are_numbered(&self) -> bool {
        let has_number = |name: &&str| name.split('.').any(|key| key.parse::<i64>().is_ok());
        let all = self.all();
        all.len() > 1 && all.iter().all(has_number)
    }

    fn leaves<'a>(&'a self, names: &'a BTreeSet<String>) -> Vec<&'a str> {
        names.difference(&self.parents).map(String::as_str).collect()
    }

    fn visit_fields(
        &mut self,
        json: &mut Jiter,
        parent: Option<&str>,
        is_in_list: bool,
    ) -> Result<(), JiterError> {
        let name_of =
            |key: &str| parent.map_or_else(|| key.into(), |parent| format!("{parent}.{key}"));
        let mut next = json.known_object()?.map(name_of);
        while let Some(name) = next {
            let peek = json.peek()?;
            let is_list = is_in_list || peek == Peek::Array;
            self.visit(json, peek, &name, is_list)?;
            if is_list {
                if parent.is_some() { &mut self.inner } else { &mut self.outer }.insert(name);
            }
            next = json.next_key()?.map(name_of);
        }
        Ok(())
    }

    fn visit(
        &mut self,
        json: &mut Jiter,
        peek: Peek,
        name: &str,
        is_in_list: bool,
    ) -> Result<(), JiterError> {
        match peek {
            Peek::Object => {
                self.parents.insert(name.into());
                self.visit_fields(json, Some(name), is_in_list)
            }
            Peek::Array => {
                let mut next = json.known_array()?;
                while let Some(peek) = next {
                    self.visit(json, peek, name, true)?;
                    next = json.array_step()?;
                }
                Ok(())
            }
            _ => json.known_skip(peek),
        }
    }
}

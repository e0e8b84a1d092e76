//! A column from JSON, where each record is an object or a bare list.

mod batch;
mod records;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiter::{Jiter, JiterError, Peek};

use self::batch::{BadRecord, JsonBatch, parser};
use self::records::{JsonRecord, Text, position_after, records};
use crate::data::parts::{only_column, unknown_column, unreadable};
use crate::data::sample::Sampler;
use crate::model::error::HarnessError;

/// So much of the text is searched for the names of its columns.
const HEAD_BYTES: usize = 16 << 20;
const BATCH_BYTES: usize = 1 << 20;

struct JsonLine<'a> {
    path: &'a Path,
    /// The line and the column at which it starts.
    start: (usize, usize),
    text: Text,
}

/// Gives the rows to `sampler`, and returns the name of the column, unless the lines are bare lists.
pub fn read(
    files: &[PathBuf],
    name: Option<&str>,
    sampler: &mut Sampler,
) -> Result<Option<String>, HarnessError> {
    let line = |JsonRecord { path, line, column, bytes }| JsonLine {
        path,
        start: (line, column),
        text: Text::of(bytes),
    };
    let mut lines = files.iter().flat_map(|path| records(path)).map(|record| record.map(line));
    let (head, names) = head(&mut lines)?;
    if head.len() <= files.len()
        && names.are_numbered()
        && !name.is_some_and(|it| names.all().contains(&it))
    {
        return Err(unreadable(
            &files[0],
            "the file is one object with a key for each row, as pandas' to_json writes by default. Write it with orient=\"records\"",
        ));
    }
    let first = head.iter().map(|line| line.text.json.trim()).find(|&text| text != "null");
    let name = match name {
        None if first.is_some_and(|it| it.starts_with('{')) => {
            Some(only_column(&files[0], &names.nearest())?)
        }
        name => name,
    };
    let (mut batch, mut bytes) = (JsonBatch::new(), 0);
    let mut flush = |batch: &mut JsonBatch| {
        let (rows, null_items) = batch.take();
        sampler.add(rows, null_items);
    };
    for line in head.into_iter().map(Ok).chain(lines) {
        let line = line?;
        if let Some(name) = name.filter(|_| line.text.json.trim_start().starts_with('[')) {
            return Err(line.error(0, format!("the line is a bare list, with no column {name:?}")));
        }
        batch.push(&line.text, name).map_err(|fault| line.refusal(fault, name))?;
        bytes += line.text.json.len();
        if bytes >= BATCH_BYTES {
            flush(&mut batch);
            bytes = 0;
        }
    }
    flush(&mut batch);
    match name {
        Some(name) if sampler.has_rows() && !batch.has_had_column => {
            Err(unknown_column(name, &names.all()))
        }
        _ => Ok(name.map(String::from)),
    }
}

fn head<'a>(
    lines: impl Iterator<Item = Result<JsonLine<'a>, HarnessError>>,
) -> Result<(Vec<JsonLine<'a>>, Names), HarnessError> {
    let (mut head, mut names, mut bytes) = (Vec::new(), Names::default(), 0);
    for line in lines {
        let line = line?;
        names.add(&line.text.json).map_err(|error| line.refusal(error.into(), None))?;
        bytes += line.text.json.len() + size_of::<JsonLine>();
        head.push(line);
        if bytes >= HEAD_BYTES {
            break;
        }
    }
    Ok((head, names))
}

impl JsonLine<'_> {
    fn refusal(&self, fault: BadRecord, name: Option<&str>) -> HarnessError {
        let json = &self.text.json;
        match fault {
            BadRecord::Syntax(error) => {
                let (cause, at) = (error.error_type, json.floor_char_boundary(error.index));
                let near: String = json[at..].chars().take(12).collect();
                let (_, column) = position_after(self.start, &json.as_bytes()[..at]);
                self.error(at, format!("not a line of JSON: {cause} at column {column}, {near:?}"))
            }
            BadRecord::Value(value, problem) => {
                let holder = name.map_or("the line".into(), |name| format!("column {name:?}"));
                self.error(0, format!("{holder} has {value} {problem}"))
            }
        }
    }

    /// On the line of byte `at`, or of the first that is not blank.
    fn error(&self, at: usize, problem: String) -> HarnessError {
        let json = &self.text.json;
        let at = at.max(json.len() - json.trim_start().len());
        let (line, _) = position_after(self.start, &json.as_bytes()[..at]);
        HarnessError::Malformed(problem).at(self.path, line)
    }
}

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

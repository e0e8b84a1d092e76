//! A column from JSON, where each record is an object or a bare list.

mod batch;
mod items;
mod names;
mod records;
mod text;

use std::path::{Path, PathBuf};

use crate::data::errors::{only_column, unknown_column, unreadable};
use crate::data::json::batch::{Batch, Fault};
use crate::data::json::names::Names;
use crate::data::json::records::{Record, position_after, records};
use crate::data::json::text::Text;
use crate::data::sample::Sampler;
use crate::model::error::HarnessError;

/// So much of the text is searched for the names of its columns.
const HEAD_BYTES: usize = 16 << 20;
const BATCH_BYTES: usize = 1 << 20;

struct Line<'a> {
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
    let line = |Record { path, line, column, bytes }| Line {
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
    let (mut batch, mut bytes) = (Batch::new(), 0);
    let mut flush = |batch: &mut Batch| {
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
    lines: impl Iterator<Item = Result<Line<'a>, HarnessError>>,
) -> Result<(Vec<Line<'a>>, Names), HarnessError> {
    let (mut head, mut names, mut bytes) = (Vec::new(), Names::default(), 0);
    for line in lines {
        let line = line?;
        names.add(&line.text.json).map_err(|error| line.refusal(error.into(), None))?;
        bytes += line.text.json.len() + size_of::<Line>();
        head.push(line);
        if bytes >= HEAD_BYTES {
            break;
        }
    }
    Ok((head, names))
}

impl Line<'_> {
    fn refusal(&self, fault: Fault, name: Option<&str>) -> HarnessError {
        let json = &self.text.json;
        match fault {
            Fault::Syntax(error) => {
                let (cause, at) = (error.error_type, json.floor_char_boundary(error.index));
                let near: String = json[at..].chars().take(12).collect();
                let (_, column) = position_after(self.start, &json.as_bytes()[..at]);
                self.error(at, format!("not a line of JSON: {cause} at column {column}, {near:?}"))
            }
            Fault::Value(value, problem) => {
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

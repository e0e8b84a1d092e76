//! A column from JSON Lines, where each line is an object or a bare list.

mod batch;
mod items;
mod lines;
mod names;

use std::path::PathBuf;

use crate::data::errors::only_column;
use crate::data::json::batch::{Batch, Fault};
use crate::data::json::lines::{Line, lines};
use crate::data::json::names::Names;
use crate::data::sample::Sampler;
use crate::model::error::HarnessError;

/// So much of the text is searched for the names of its columns.
const HEAD_BYTES: usize = 16 << 20;
const BATCH_BYTES: usize = 1 << 20;

/// Gives the rows to `sampler`, and returns the name of the column, unless the lines are bare lists.
pub fn read(
    files: &[PathBuf],
    name: Option<&str>,
    sampler: &mut Sampler,
) -> Result<Option<String>, HarnessError> {
    let mut lines = files.iter().flat_map(|path| lines(path));
    let (head, names) = head(&mut lines)?;
    let first = head.iter().map(|line| line.text.trim()).find(|&text| text != "null");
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
        if let Some(name) = name.filter(|_| line.text.trim_start().starts_with('[')) {
            let problem = format!("the line is a bare list, with no column {name:?}");
            return Err(HarnessError::Malformed(problem).at(line.path, line.number));
        }
        batch.push(&line.text, name).map_err(|fault| refusal(fault, &line, name))?;
        bytes += line.text.len();
        if bytes >= BATCH_BYTES {
            flush(&mut batch);
            bytes = 0;
        }
    }
    flush(&mut batch);
    match name {
        Some(name) if sampler.has_rows() && !batch.has_had_column => {
            Err(HarnessError::unknown("column of lists", name, names.all()))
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
        names.add(&line.text).map_err(|error| refusal(error.into(), &line, None))?;
        bytes += line.text.len() + size_of::<Line>();
        head.push(line);
        if bytes >= HEAD_BYTES {
            break;
        }
    }
    Ok((head, names))
}

fn refusal(fault: Fault, line: &Line, name: Option<&str>) -> HarnessError {
    let problem = match fault {
        Fault::Syntax(error) => {
            let (cause, near) =
                (error.error_type, &line.text[line.text.floor_char_boundary(error.index)..]);
            let near: String = near.chars().take(12).collect();
            format!("not a line of JSON: {cause} at column {}, {near:?}", error.index + 1)
        }
        Fault::Value(value, problem) => {
            let holder = name.map_or("the line".into(), |name| format!("column {name:?}"));
            format!("{holder} has {value} {problem}")
        }
    };
    HarnessError::Malformed(problem).at(line.path, line.number)
}

//! The lines of files of JSON Lines, which may be compressed.

use std::io::{Cursor, Read};
use std::path::Path;

use crate::data::errors::unreadable;
use crate::model::error::HarnessError;
use crate::model::jsonl::{lines_in, open};

const MAX_LINE_BYTES: u64 = 64 << 20;

pub struct Line<'a> {
    pub path: &'a Path,
    pub number: usize,
    pub text: String,
}

type Lines<'a> = Box<dyn Iterator<Item = Result<Line<'a>, HarnessError>> + 'a>;

pub fn lines(path: &Path) -> Lines<'_> {
    try_lines(path).unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
}

fn try_lines(path: &Path) -> Result<Lines<'_>, HarnessError> {
    let mut lines = lines_in(decompressed(path)?, path, MAX_LINE_BYTES);
    let first: Vec<_> = lines.by_ref().take(2).collect();
    if is_one_array(&first) {
        return Err(unreadable(
            path,
            "the file is one JSON array, not JSON Lines. If its items are the rows, put each on a line, as `jq -c '.[]'` does. If it is one row, put it in an object",
        ));
    }
    let line = move |(number, text)| Line { path, number, text };
    Ok(Box::new(first.into_iter().chain(lines).map(move |it| it.map(line))))
}

fn decompressed(path: &Path) -> Result<Box<dyn Read>, HarnessError> {
    // niffler refuses a file of less than this, such as `[1]`.
    const SIGNATURE_BYTES: usize = 5;
    let (mut file, mut start) = (open(path)?, Vec::new());
    file.by_ref()
        .take(SIGNATURE_BYTES as u64)
        .read_to_end(&mut start)
        .map_err(HarnessError::io(path))?;
    if start.len() < SIGNATURE_BYTES {
        return Ok(Box::new(Cursor::new(start)));
    }
    let bytes = niffler::get_reader(Box::new(Cursor::new(start).chain(file)));
    Ok(bytes.map_err(|_| unreadable(path, "this build cannot undo the file's compression"))?.0)
}

/// By a file's first two lines: a list that goes on past its line, or the only one, and of rows.
fn is_one_array(first: &[Result<(usize, String), HarnessError>]) -> bool {
    let Some(Ok((_, line))) = first.first() else { return false };
    let Some(inside) = line.trim().strip_prefix('[') else { return false };
    match first.len() {
        1 => inside.split('"').next().is_some_and(|it| it.contains(['[', '{'])),
        _ => inside.is_empty() || inside.ends_with([',', '[', '{', '}']),
    }
}

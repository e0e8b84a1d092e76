//! Reading JSON Lines, and other text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use walkdir::{DirEntry, WalkDir};

use crate::model::error::HarnessError;

/// `path` itself, or if it is a folder, the files in it and below it that have this `extension`.
pub fn files_at(path: &Path, extension: &str) -> Result<Vec<PathBuf>, HarnessError> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    // Hidden files are an editor's or a file system's, such as macOS's `._NAME.jsonl`.
    let is_shown = |it: &DirEntry| it.depth() == 0 || !it.file_name().as_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in entries.filter_entry(is_shown) {
        let entry = entry.map_err(|error| HarnessError::io(path)(error.into()))?;
        let is_wanted =
            entry.path().extension().is_some_and(|it| it.eq_ignore_ascii_case(extension));
        files.extend((is_wanted && entry.file_type().is_file()).then(|| entry.into_path()));
    }
    match files[..] {
        [] => Err(HarnessError::Malformed(format!("{} has no .{extension} file", path.display()))),
        _ => Ok(files),
    }
}

/// The lines of a file that are not blank, each with its number. `-` is standard input.
pub fn lines(
    path: &Path,
) -> Result<impl Iterator<Item = Result<(usize, String), HarnessError>>, HarnessError> {
    let lines = BufReader::new(decoded(open(path)?)).lines();
    Ok(lines.zip(1..).filter_map(move |(line, number)| match line {
        Ok(line) if line.trim().is_empty() => None,
        Ok(line) => Some(Ok((number, line))),
        Err(error) => Some(Err(HarnessError::Malformed(error.to_string()).at(path, number))),
    }))
}

pub fn open(path: &Path) -> Result<Box<dyn Read>, HarnessError> {
    match path == "-" {
        true => Ok(Box::new(std::io::stdin())),
        false => Ok(Box::new(File::open(path).map_err(HarnessError::io(path))?)),
    }
}

/// A whole file.
pub fn read_text(path: &Path) -> Result<String, HarnessError> {
    let text = File::open(path).and_then(|file| io::read_to_string(decoded(file)));
    text.map_err(HarnessError::io(path))
}

/// UTF-8, of text that may be UTF-16 or have a byte order mark.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Calls `read` on each of the [`lines`], and names the line in any error.
pub fn for_each_line(
    path: &Path,
    mut read: impl FnMut(usize, &str) -> Result<(), HarnessError>,
) -> Result<(), HarnessError> {
    lines(path)?.try_for_each(|line| {
        let (number, text) = line?;
        read(number, &text).map_err(|error| error.at(path, number))
    })
}

/// Parses a whole line. If it is not JSON at all, the error quotes the place.
pub fn parse_line<'a, T: Deserialize<'a>>(line: &'a str) -> Result<T, HarnessError> {
    serde_json::from_str(line).map_err(|error| {
        let (is_data, column) = (error.is_data(), error.column());
        let error = HarnessError::from(error);
        if is_data {
            return error;
        }
        let rest = &line[line.floor_char_boundary(column.saturating_sub(1))..];
        let near: String = rest.chars().take(12).collect();
        HarnessError::Malformed(format!("not a line of JSON: {error} at column {column}, {near:?}"))
    })
}

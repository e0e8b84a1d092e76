//! The files that hold a data set, their formats, and what can be wrong with them.

use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use walkdir::{DirEntry, WalkDir};

use crate::model::error::HarnessError;

const EXTENSIONS: [&str; 7] = ["parquet", "pq", "arrow", "feather", "ipc", "jsonl", "ndjson"];

/// `path` itself, or if it is a folder, the parts in it and below it.
pub fn parts_at(path: &Path) -> Result<Vec<PathBuf>, HarnessError> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    // Writers mark their own files so, as in `_SUCCESS` and `.part-0.crc`.
    let is_shown =
        |it: &DirEntry| it.depth() == 0 || !matches!(it.file_name().as_bytes(), [b'.' | b'_', ..]);
    let mut entries = WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown);
    let (mut parts, mut json_files) = (Vec::new(), Vec::new());
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(|error| HarnessError::io(path)(error.into()))?.into_path();
        if let Some(listed) = saved_by_datasets(&entry) {
            parts.extend(listed);
            entries.skip_current_dir();
        } else if !entry.is_file() {
            continue;
        } else if EXTENSIONS.iter().any(|it| has_extension(&entry, it))
            || FileFormat::of(&entry)?.is_some()
        {
            parts.push(entry);
        } else if has_extension(&entry, "json") {
            json_files.push(entry);
        }
    }
    // Beside other parts, these describe the data.
    [parts, json_files]
        .into_iter()
        .find(|it| !it.is_empty())
        .ok_or_else(|| unreadable(path, "the folder has no file of Parquet, Arrow or JSON Lines"))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let compressed =
        [".gz", ".zst", ".zstd", ".bz2", ".xz"].into_iter().find_map(|it| name.strip_suffix(it));
    Path::new(compressed.unwrap_or(&name)).extension().is_some_and(|it| it == extension)
}

/// The parts that `save_to_disk` listed. The folder's other Arrow files are caches.
fn saved_by_datasets(folder: &Path) -> Option<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct State {
        _data_files: Vec<Part>,
    }
    #[derive(Deserialize)]
    struct Part {
        filename: PathBuf,
    }
    let file = BufReader::new(File::open(folder.join("state.json")).ok()?);
    let state: State = serde_json::from_reader(file).ok()?;
    Some(state._data_files.iter().map(|it| folder.join(&it.filename)).collect())
}

#[derive(Clone, Copy)]
pub enum FileFormat {
    Parquet,
    ArrowFile,
    ArrowStream,
}

impl FileFormat {
    /// `None` stands for JSON Lines, which is also all that a pipe can carry.
    pub fn of(path: &Path) -> Result<Option<Self>, HarnessError> {
        let mut start = Vec::new();
        if path.is_file() {
            let read = std::fs::File::open(path).and_then(|it| it.take(6).read_to_end(&mut start));
            read.map_err(HarnessError::io(path))?;
        }
        Ok(Self::starting_with(&start))
    }

    fn starting_with(start: &[u8]) -> Option<Self> {
        let signatures: [(&[u8], _); _] = [
            (b"PAR1", Self::Parquet),
            (b"ARROW1", Self::ArrowFile),
            (&[0xff; 4], Self::ArrowStream),
        ];
        signatures.into_iter().find(|(it, _)| start.starts_with(it)).map(|(_, format)| format)
    }
}

/// Ends a message about a file in another format.
pub const READABLE: &str = if cfg!(feature = "compression") {
    "jagcheck reads Parquet, Arrow IPC, JSON Lines and JSON arrays of objects. JSON may be compressed with gzip or Zstandard"
} else {
    "This build reads no compressed JSON, since it lacks the feature `compression`"
};

/// What a file that should be JSON is, by its `start`. `None` if it may be JSON.
pub fn foreign_format(start: &[u8]) -> Option<&'static str> {
    let signatures: [(&[u8], _); _] = [
        (b"BZh", "compressed with bzip2"),
        (b"\xfd7zXZ", "compressed with xz"),
        (b"\x04\x22\x4d\x18", "compressed with LZ4"),
        (b"PK\x03\x04", "a zip archive, as .npz, .pt and .xlsx files are"),
        (b"\x93NUMPY", "a NumPy array"),
        (b"\x89HDF", "HDF5"),
        (b"\x80", "a Python pickle"),
        (b"version https://git-lfs", "a pointer of Git LFS, whose data was not fetched"),
    ];
    if let Some((_, name)) = signatures.iter().find(|(it, _)| start.starts_with(it)) {
        return Some(name);
    } else if FileFormat::starting_with(start).is_some() {
        return Some("Parquet or Arrow that is compressed as a whole, or comes through a pipe");
    }
    let line = start.trim_ascii_start().split(|&byte| byte == b'\n').next()?.trim_ascii();
    match line {
        [] | [b'[' | b'{', ..] | b"null" | b"NaN" => None,
        _ if start.contains(&0) => Some("in a binary format that is not known"),
        _ if line.iter().any(|byte| b",;\t".contains(byte)) => {
            Some("CSV, or other text that is not JSON")
        }
        _ => Some("CSV of one column, or other text whose first line is no JSON object or list"),
    }
}

/// The one of a file's columns of lists to read, when none is named.
pub fn only_column<'a>(path: &Path, lists: &[&'a str]) -> Result<&'a str, HarnessError> {
    match lists {
        [only] => Ok(only),
        [] => Err(unreadable(path, "no column holds lists")),
        _ => {
            let (names, rest) = abridged(lists);
            Err(unreadable(path, format!("name one of its columns of lists: {names:?}{rest}")))
        }
    }
}

pub fn unknown_column(name: &str, lists: &[&str]) -> HarnessError {
    let (names, rest) = abridged(lists);
    let known = format!("{}{rest}", names.join(", ").escape_debug());
    HarnessError::Unknown { what: "column of lists", name: name.into(), known }
}

/// A file can have any number of names, of any length. This gives the first, and words for the rest.
fn abridged<'a>(names: &[&'a str]) -> (Vec<&'a str>, String) {
    const MOST: usize = 20;
    let shown = names.iter().take(MOST).map(|name| &name[..name.floor_char_boundary(80)]);
    let rest = (names.len() > MOST).then(|| format!(" and {} more", names.len() - MOST));
    (shown.collect(), rest.unwrap_or_default())
}

pub fn unreadable(path: &Path, cause: impl fmt::Display) -> HarnessError {
    HarnessError::Malformed(format!("{}: {cause}", path.display()))
}

pub fn no_rows(path: &Path) -> HarnessError {
    HarnessError::Malformed(format!("{} has no rows", path.display()))
}
